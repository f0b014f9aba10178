#include "core/template.h"

#include <string.h>

#include "base/text.h"
#include "core/shell_outline.h"
#include "os/environment.h"

/* Literal text, followed by at most one variable. */
struct piece {
    struct strbuf literal;
    char *variable;
    char *fallback;
};

static void piece_free(struct piece *piece)
{
    strbuf_free(&piece->literal);
    string_replace(&piece->variable, NULL);
    string_replace(&piece->fallback, NULL);
}

static bool read_param(const char **cursor, const json_t *params, struct strbuf *out)
{
    if (**cursor != '{')
        return false;
    size_t length = strcspn(*cursor + 1, "{}");
    AUTO_FREE char *name = xstrndup(*cursor + 1, length);
    const char *value = json_get_text(params, name);
    if (!value || (*cursor)[length + 1] != '}')
        return false;
    strbuf_add_text(out, value);
    *cursor += length + 2;
    return true;
}

static bool read_variable(const char **cursor, struct piece *piece)
{
    bool braced = (*cursor)[1] == '{';
    const char *name = *cursor + 1 + braced;
    size_t length = identifier_length(name);
    const char *end = name + length;
    const char *fallback = braced ? text_after(end, ":-") : NULL;

    if (fallback)
        end = strchrnul(fallback, '}');
    if (!length || (braced && *end != '}'))
        return false;
    piece->variable = xstrndup(name, length);
    piece->fallback = fallback ? xstrndup(fallback, (size_t)(end - fallback)) : NULL;
    *cursor = end + braced;
    return true;
}

static void read_piece(const char **cursor, const json_t *params, struct piece *piece)
{
    while (**cursor) {
        if (text_after(*cursor, "$$"))
            ++*cursor;
        else if (**cursor == '$' && read_variable(cursor, piece))
            return;
        if (!read_param(cursor, params, &piece->literal))
            strbuf_add_char(&piece->literal, *(*cursor)++);
    }
}

/* One word, whether or not it stands in double quotes, and never read as code. */
static void add_as_data(struct strbuf *out, struct strbuf *variables, const char *value,
                        enum quoting quoting)
{
    AUTO_FREE char *quoted = shell_join(WORDS(value));
    size_t n = variables->length;

    if (!*value || text_equal(quoted, value) || quoting == VERBATIM) {
        AUTO_FREE char *line = text_printable(value);
        strbuf_add_text(out, line);
        return;
    }
    strbuf_format(variables, "stint_%zu=%s; ", n, quoted);
    if (quoting == EXPANDED)
        strbuf_format(out, "${stint_%zu+\"$stint_%zu\"}", n, n);
    else
        strbuf_format(out, "'\"$stint_%zu\"%s'", n, quoting == DOLLAR_QUOTED ? "$" : "");
}

/* `quoting` is NULL unless the text is a shell's. */
static char *fill(const char *text, const json_t *params, const char *quoting)
{
    AUTO_STRBUF out = {0};
    struct strbuf variables = {0};

    for (const char *at = text; *at;) {
        AUTO_STRBUF value = {0};
        size_t start = (size_t)(at - text);
        if ((start && at[-1] == '$') || !read_param(&at, params, quoting ? &value : &out))
            strbuf_add_char(&out, *at++);
        else if (quoting)
            add_as_data(&out, &variables, strbuf_text(&value), (enum quoting)quoting[start]);
    }
    strbuf_add_text(&variables, strbuf_text(&out));
    return strbuf_take(&variables);
}

char *template_fill(const char *text, const json_t *params)
{
    return fill(text, params, NULL);
}

char *template_fill_script(const char *script, const json_t *params)
{
    AUTO_OUTLINE outline = shell_outline_read(script);

    return fill(script, params, outline.quoting);
}

bool template_places(const char *text, const char *name)
{
    AUTO_FREE char *braced = xformat("{%s}", name);

    for (const char *at = text; (at = strstr(at, braced)); at++)
        if (at == text || at[-1] != '$')
            return true;
    return false;
}

bool starts_variable(const char *text, const char *name)
{
    const char *start = *text == '$' ? text + 1 + (text[1] == '{') : "";

    return identifier_length(start) == strlen(name) && text_after(start, name);
}

char *template_expand(const char *text, const json_t *params, const struct strvec *env,
                      char **unset)
{
    struct strbuf out = {0};

    while (*text) {
        CLEANUP(piece_free) struct piece piece = {0};
        read_piece(&text, params, &piece);
        strbuf_add_text(&out, strbuf_text(&piece.literal));
        if (!piece.variable)
            continue;
        const char *value = env_get(env, piece.variable);
        if (!value || !*value)
            value = piece.fallback;
        if (value)
            strbuf_add_text(&out, value);
        else if (unset && !*unset)
            *unset = TAKE(piece.variable);
    }
    return strbuf_take(&out);
}

char *template_expand_here(const char *text, const char *what, struct error *err)
{
    AUTO_STRVEC env = {0};
    AUTO_FREE char *unset = NULL;

    env_inherit(&env);
    AUTO_FREE char *expanded = template_expand(text, NULL, &env, &unset);
    if (unset)
        error_usage(err, "%s uses $%s, which is not set; export it, or write ${%s:-fallback}", what,
                    unset, unset);
    return unset ? NULL : TAKE(expanded);
}

char *template_to_shell(const char *text, const json_t *params)
{
    struct strbuf out = {0};

    do {
        CLEANUP(piece_free) struct piece piece = {0};
        read_piece(&text, params, &piece);
        shell_quote(&out, strbuf_text(&piece.literal));
        if (!piece.variable)
            continue;
        strbuf_format(&out, "${%s:-", piece.variable);
        shell_quote(&out, piece.fallback ? piece.fallback : "");
        strbuf_add_char(&out, '}');
    } while (*text);
    return strbuf_take(&out);
}
