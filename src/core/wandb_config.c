#include "core/wandb_config.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "os/environment.h"

#define DIGITS "0123456789"
#define VARIABLE_MACRO "${envvar:"

static const double largest_whole = 1e15;

static json_t *number_of(const char *text)
{
    const char *unsigned_part = text + (*text == '-' || *text == '+');
    AUTO_STRBUF plain = {0};
    long whole;
    char *end;

    /* 007 is a label more often than a number. */
    if (!*unsigned_part || !strchr(DIGITS ".", *unsigned_part) ||
        text[strspn(text, DIGITS "+-._eE")] ||
        (*unsigned_part == '0' && strspn(unsigned_part + 1, DIGITS "_")))
        return NULL;
    bool may_group = !strpbrk(text, "eE");
    for (const char *c = unsigned_part; *c; c++)
        strbuf_add(&plain, c, *c != '_' || !may_group);
    if (number_parse(plain.data, &whole))
        return json_integer(*text == '-' ? -whole : whole);
    double number = strtod(plain.data, &end) * (*text == '-' ? -1 : 1);
    if (*end || !isfinite(number) || !strpbrk(text, ".eE"))
        return NULL;
    /* As in `steps: 1e5`, which a program may well read with int(). */
    return !strchr(text, '.') && number == floor(number) && fabs(number) < largest_whole
               ? json_integer((json_int_t)number)
               : json_real(number);
}

json_t *wandb_value_of(const char *text)
{
    int truth = words_find(WORDS("false", "true", "False", "True", "FALSE", "TRUE"), text);

    if (words_find(WORDS("null", "Null", "NULL", "~", "None"), text) >= 0)
        return json_null();
    return truth >= 0 ? json_boolean(truth % 2) : number_of(text) ?: json_text(text);
}

/* The fewest digits that give the same number, placed as Python places them. */
static void write_real(struct strbuf *out, double number, bool as_python)
{
    AUTO_FREE char *text = NULL;
    int decimals = -1;

    do
        string_replace(&text, xformat("%.*e", ++decimals, number));
    while (strtod(text, NULL) != number);
    int exponent = (int)strtol(strchr(text, 'e') + 1, NULL, 10);
    if (exponent >= -4 && exponent < 16)
        strbuf_format(out, "%.*f", MAX(decimals - exponent, 1), number);
    else /* Without a point, YAML 1.1 has a string. */
        strbuf_format(out, "%.*e", MAX(decimals, !as_python), number);
}

static void write_string(struct strbuf *out, const char *text, bool as_python)
{
    char quote = as_python && (!strchr(text, '\'') || strchr(text, '"')) ? '\'' : '"';

    strbuf_add_char(out, quote);
    for (const char *end = strchr(text, '\0'); text < end;) {
        uint32_t code = 0;
        size_t length = utf8_decode(text, (size_t)(end - text), &code);
        if (!length)
            strbuf_add_text(out, "\\ufffd");
        else if (*text == quote || *text == '\\')
            strbuf_format(out, "\\%c", *text);
        else if (*text == '\n' || *text == '\t')
            strbuf_add_text(out, *text == '\n' ? "\\n" : "\\t");
        else if (code < ' ' || (code > '~' && code < 0xa0) || (code | 1) == 0x2029)
            strbuf_format(out, "\\u%04x", code);
        else
            strbuf_add(out, text, length);
        text += MAX(length, 1);
    }
    strbuf_add_char(out, quote);
}

static void write_value(struct strbuf *out, const json_t *value, bool as_python)
{
    const char *separator = "";
    const char *key;
    json_t *member;
    size_t i;

    if (json_is_string(value))
        write_string(out, json_string_value(value), as_python);
    else if (json_is_real(value))
        write_real(out, json_real_value(value), as_python);
    else if (json_is_integer(value))
        strbuf_add_number(out, (long)json_integer_value(value));
    else if (json_is_array(value) || json_is_object(value))
        strbuf_add_char(out, json_is_array(value) ? '[' : '{');
    else
        strbuf_add_text(
            out, WORDS("false", "False", "true", "True", "null",
                       "None")[2 * json_is_true(value) + 4 * json_is_null(value) + as_python]);
    json_array_foreach (value, i, member) {
        strbuf_add_text(out, i ? ", " : "");
        write_value(out, member, as_python);
    }
    json_object_foreach ((json_t *)value, key, member) {
        strbuf_add_text(out, separator);
        write_string(out, key, as_python);
        strbuf_add_text(out, ": ");
        write_value(out, member, as_python);
        separator = ", ";
    }
    if (json_is_array(value) || json_is_object(value))
        strbuf_add_char(out, json_is_array(value) ? ']' : '}');
}

char *wandb_value_text(const json_t *value)
{
    struct strbuf text = {0};

    if (json_is_string(value))
        return xstrdup(json_string_value(value));
    write_value(&text, value, true);
    return strbuf_take(&text);
}

void wandb_write_json(struct strbuf *out, const json_t *value)
{
    write_value(out, value, false);
}

void wandb_config_add(json_t *config, const json_t *described, const char *name, const char *text)
{
    const json_t *own = json_object_get(described, name);
    const json_t *path = json_object_get(own, "path");
    const char *exact = json_get_text(json_object_get(own, "values"), text);
    json_t *value = exact || *text == '[' || *text == '{'
                        ? json_loads(exact ?: text, JSON_DECODE_ANY, NULL)
                        : NULL;

    for (size_t i = 0; i < json_array_size(path); i++) {
        config = i ? json_ensure_object(config, name) : config;
        name = json_text_at(path, i);
    }
    json_object_set_new(config, name, value ?: wandb_value_of(text));
}

static const struct macro {
    const char *word;
    const char *before_name; /* NULL for all in one word of JSON. */
    bool is_two_words;
    bool has_switches;
} macros[] = {
    {"${args}", .before_name = "--"},
    {"${args_no_hyphens}", .before_name = ""},
    {"${args_append_hydra}", .before_name = "+"},
    {"${args_override_hydra}", .before_name = "++"},
    {"${args_no_equals}", "--", .is_two_words = true},
    {"${args_no_boolean_flags}", "--", .has_switches = true},
    {"${args_json}", .before_name = NULL},
};

static const struct macro *macro_of(const char *word)
{
    for (size_t i = 0; i < COUNT_OF(macros); i++)
        if (text_equal(word, macros[i].word))
            return &macros[i];
    return NULL;
}

bool wandb_is_macro(const char *word)
{
    return macro_of(word) || text_equal(word, WANDB_FILE_MACRO);
}

/* As under the agent, a variable that is not set leaves its name. */
static char *with_variables(const char *word, const struct strvec *env)
{
    struct strbuf filled = {0};

    for (const char *at; env && (at = strstr(word, VARIABLE_MACRO)) && strchr(at, '}');) {
        const char *start = at + strlen(VARIABLE_MACRO);
        AUTO_FREE char *name = xstrndup(start, strcspn(start, "}"));
        strbuf_format(&filled, "%.*s%s", (int)(at - word), word, env_get(env, name) ?: name);
        word = strchr(at, '}') + 1;
    }
    strbuf_add_text(&filled, word);
    return strbuf_take(&filled);
}

void wandb_add_words(struct strvec *words, const char *word, const json_t *config, const char *file,
                     const struct strvec *env)
{
    const struct macro *macro = macro_of(word);
    struct strbuf whole = {0};
    const char *name;
    json_t *value;

    if (!macro) {
        strvec_add_owned(words, file && text_equal(word, WANDB_FILE_MACRO)
                                    ? xstrdup(file)
                                    : with_variables(word, env));
        return;
    }
    if (!macro->before_name) {
        wandb_write_json(&whole, config);
        strvec_add_owned(words, strbuf_take(&whole));
        return;
    }
    json_object_foreach ((json_t *)config, name, value) {
        AUTO_FREE char *text = wandb_value_text(value);
        bool is_switch = macro->has_switches && json_is_boolean(value);
        if (macro->is_two_words || (is_switch && json_is_true(value)))
            strvec_format(words, "%s%s", macro->before_name, name);
        if (macro->is_two_words)
            strvec_add(words, text);
        else if (!is_switch)
            strvec_format(words, "%s%s=%s", macro->before_name, name, text);
    }
}
