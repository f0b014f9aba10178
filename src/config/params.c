#include "config/params.h"

#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "core/hydra.h"
#include "core/platform.h"

/* Parameters become variables, so these would change how the program runs, or be overwritten. */
static const char *const reserved_names[] = {
    "PATH",        "HOME",       "USER",        "SHELL",      "PWD",        "OLDPWD",
    "IFS",         "ENV",        "CDPATH",      "PS4",        "SHELLOPTS",  "UID",
    "EUID",        "PPID",       "RANDOM",      "SECONDS",    "LINENO",     "OPTIND",
    "SHLVL",       "GROUPS",     "HOSTNAME",    "TMPDIR",     "_",          "BASH*",
    "LD_*",        "STINT_*",    "MASTER_ADDR", "PYTHONPATH", "PYTHONHOME", "CUDA_VISIBLE_DEVICES",
    "RANK",        "LOCAL_RANK", "GROUP_RANK",  "NODE_RANK",  "WORLD_SIZE", "LOCAL_WORLD_SIZE",
    "MASTER_PORT", NULL,
};

static bool signed_scan(const char **cursor, long *value)
{
    bool negative = **cursor == '-';

    *cursor += negative;
    if (!number_scan(cursor, value))
        return false;
    *value = negative ? -*value : *value;
    return true;
}

static json_t *read_range(const char *text)
{
    const char *cursor = text;
    long first;
    long last;

    if (!signed_scan(&cursor, &first) || !text_after(cursor, ".."))
        return NULL;
    int width = *text == '0' ? (int)(cursor - text) : 0;
    cursor += 2;
    if (!signed_scan(&cursor, &last) || *cursor)
        return NULL;
    return json_pack("[IIi]", (json_int_t)first, (json_int_t)last, width > 1 ? width : 0);
}

void params_add_item(json_t *items, const char *text)
{
    json_t *range = read_range(text);

    json_array_append_new(items, range ? range : json_text(text));
}

static void split_values(json_t *items, const char *text)
{
    AUTO_STRBUF item = {0};
    size_t depth = 0;

    for (;; text++) {
        if (!*text || (*text == ',' && !depth)) {
            params_add_item(items, strbuf_text(&item));
            strbuf_set_length(&item, 0);
            if (!*text)
                return;
            continue;
        }
        text += text_after(text, "\\,") != NULL;
        depth += strchr("([{", *text) != NULL;
        depth -= depth && strchr(")]}", *text);
        strbuf_add_char(&item, *text);
    }
}

static int check_name(const struct node *name, struct error *err)
{
    if (!hydra_is_name(name->text))
        return node_error(name, err,
                          "'%s' cannot name a parameter; use letters, digits and _, or a name that "
                          "Hydra takes, and put the "
                          "program's own arguments after --",
                          name->text);
    for (const char *const *pattern = reserved_names; *pattern; pattern++)
        if (fnmatch(*pattern, name->text, 0) == 0 || is_platform_variable(name->text))
            return node_error(name, err,
                              "'%s' means something to the shell or to stint, so it cannot be a "
                              "parameter; rename it, or set it with env",
                              name->text);
    return 0;
}

static int read_values(json_t *items, const struct node *name, const struct node *value,
                       struct error *err)
{
    if (value->kind == NODE_MAP || (value->kind == NODE_LIST && !value->count))
        return node_error(value, err,
                          "'%s' takes a value or a list of values; quote one that holds braces",
                          name->text);
    if (value->quoted)
        json_array_append_new(items, json_text(value->text));
    else if (value->kind != NODE_LIST)
        split_values(items, value->text);
    for (size_t i = 0; i < value->count; i++) {
        const struct node *item = value->children[i];
        if (item->kind == NODE_LIST || item->kind == NODE_MAP)
            return node_error(item, err, "each value of '%s' is plain text; quote this one",
                              name->text);
        json_array_append_new(items, json_text(item->text));
    }
    return 0;
}

json_t *params_read(const struct node *map, struct error *err)
{
    AUTO_JSON *params = json_object();

    if (map->kind != NODE_MAP)
        return node_error(map, err, "params takes names and values, as in {lr: 1e-3}"), NULL;
    for (size_t i = 0; i < map->count; i += 2) {
        const struct node *name = map->children[i];
        AUTO_JSON *items = json_array();
        if (check_name(name, err) < 0 || read_values(items, name, map->children[i + 1], err) < 0)
            return NULL;
        json_object_set(params, name->text, items);
    }
    return TAKE(params);
}
