#include "plugins/data/set.h"

#include <limits.h>
#include <stdlib.h>

#include "base/units.h"
#include "core/template.h"
#include "os/path.h"
#include "os/pattern.h"

static char *fill_path(const char *written, const json_t *params, const char *project)
{
    AUTO_FREE char *filled = written ? template_fill(written, params) : NULL;

    return filled ? path_absolute(project, filled) : NULL;
}

/* A parameter's value is data, so nothing in it may act as a wildcard. */
static json_t *escape_values(const json_t *params)
{
    json_t *escaped = json_object();
    const char *name;
    json_t *value;

    json_object_foreach ((json_t *)params, name, value) {
        AUTO_FREE char *text = pattern_escape(json_get_text_or(params, name, ""));
        json_set_text(escaped, name, text);
    }
    return escaped;
}

struct dataset dataset_new(const char *name, const json_t *written, const json_t *params,
                           const char *project)
{
    const json_t *files = json_object_get(written, "files");
    AUTO_JSON *escaped = escape_values(params);
    struct dataset set = {
        .name = name,
        .written = written,
        .from = fill_path(json_get_text_or(written, "from", ""), params, project),
        .list = fill_path(json_get_text(written, "list"), params, project),
        .wait = !json_is_false(json_object_get(written, "wait")),
        .extract = json_get_bool(written, "extract"),
        .keep = json_get_bool(written, "keep"),
        .stage = !json_is_false(json_object_get(written, "stage")),
    };

    for (size_t i = 0; i < json_array_size(files); i++)
        strvec_add_owned(&set.files, template_fill(json_text_at(files, i), escaped));
    if (!size_parse(json_get_text_or(written, "max", ""), &set.max))
        set.max = LONG_MAX;
    return set;
}

void dataset_free(struct dataset *set)
{
    free(set->from);
    free(set->list);
    strvec_free(&set->files);
    *set = (struct dataset){0};
}

bool dataset_names_files(const struct dataset *set)
{
    return set->files.count || set->list;
}

char *dataset_selection(const struct dataset *set)
{
    AUTO_FREE char *files = strvec_join(&set->files, "\n");

    return xformat("%s\n%s\n%d\n%s", set->from, set->list ? set->list : "", set->extract, files);
}
