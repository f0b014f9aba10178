#include "core/forms.h"

#include <string.h>

#include "base/text.h"
#include "core/hydra.h"
#include "core/template.h"

const char *form_named(const json_t *pass_as, const char *name)
{
    return text_equal(name, EVERY_OTHER) && json_is_string(pass_as) ? json_string_value(pass_as)
                                                                    : json_get_text(pass_as, name);
}

json_t *forms_merge(json_t *earlier, json_t *over)
{
    AUTO_JSON *merged = json_object();
    json_t *both[] = {earlier, over};

    for (size_t i = 0; i < COUNT_OF(both); i++) {
        json_object_update(merged, both[i]);
        json_set_text(merged, EVERY_OTHER, json_string_value(both[i]));
    }
    json_t *usual = json_object_get(merged, EVERY_OTHER);
    return json_incref(usual && json_object_size(merged) == 1 ? usual : merged);
}

bool form_is_valid(const char *form)
{
    AUTO_JSON *blanks = json_pack("{ssss}", "name", "", "value", "");
    AUTO_FREE char *rest = template_fill(form, blanks);

    return words_find(WORDS(FORM_NAMES), form) >= 0 ||
           (!text_equal(rest, form) && !strpbrk(rest, "{}"));
}

/* The template is split first, so a value stays one word. */
static void add_template(struct strvec *words, const char *form, const char *name,
                         const char *value)
{
    AUTO_JSON *blanks = json_pack("{soso}", "name", json_text(name), "value", json_text(value));
    AUTO_STRVEC parts = {0};

    strvec_split(&parts, form, ' ');
    for (size_t i = 0; i < parts.count; i++)
        if (*parts.items[i])
            strvec_add_owned(words, template_fill(parts.items[i], blanks));
}

static bool add_switch(struct strvec *words, const char *name, const char *value)
{
    const char *const *answers = WORDS("false", "true", "no", "yes", "off", "on", "0", "1", "");

    for (size_t i = 0; answers[i]; i++) {
        if (strcasecmp(answers[i], value) != 0)
            continue;
        if (i % 2)
            strvec_format(words, "--%s", name);
        return true;
    }
    return false;
}

/* Commas and blanks separate, except in quotes and inner brackets. */
static bool add_items(struct strvec *words, const char *value)
{
    bool is_bracketed = (*value == '[' && text_ends_with(value, "]")) ||
                        (*value == '(' && text_ends_with(value, ")"));
    AUTO_FREE char *list = xstrndup(value + is_bracketed, strlen(value) - 2 * (size_t)is_bracketed);

    for (const char *item = list; *(item += strspn(item, ", \t"));) {
        const char *end = item;
        if (*item == '"' || *item == '\'') {
            if (!(end = strchr(item + 1, *item)))
                return false;
            strvec_add_owned(words, xstrndup(item + 1, (size_t)(end - item - 1)));
            item = end + 1;
            continue;
        }
        for (size_t depth = 0; *end && (depth || !strchr(", \t", *end)); end++) {
            depth += strchr("([{", *end) != NULL;
            depth -= depth && strchr(")]}", *end);
        }
        strvec_add_owned(words, xstrndup(item, (size_t)(end - item)));
        item = end;
    }
    return true;
}

bool form_add_words(struct strvec *words, const char *form, const char *name, const char *value)
{
    if (text_equal(form, "hydra")) {
        AUTO_FREE char *safe = hydra_one_value(value);
        strvec_format(words, *name == '~' && !*value ? "%s%s" : "%s=%s", name, safe);
        return true;
    }
    if (text_equal(value, "null") || words_find(WORDS("none", "wandb"), form) >= 0)
        return true;
    if (text_equal(form, "switch"))
        return add_switch(words, name, value);
    if (text_equal(form, "words")) {
        strvec_format(words, "--%s", name);
        return add_items(words, value);
    }
    /* argparse would take a value such as -1e-3 for an option. */
    if (text_equal(form, "flags"))
        form = *value == '-' ? "--{name}={value}" : "--{name} {value}";
    add_template(words, form, name, value);
    return true;
}
