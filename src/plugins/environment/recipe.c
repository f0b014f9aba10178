#include "plugins/environment/recipe.h"

#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "config/yaml.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "snapshot/objects.h"

enum {
    MOST_LINKS = 8
};

void recipe_free(struct recipe *recipe)
{
    strvec_free(&recipe->paths);
    strvec_free(&recipe->texts);
    strbuf_free(&recipe->identity);
    string_replace(&recipe->pip_section, NULL);
}

static const char *shown(const struct stage_request *request, const char *path)
{
    const char *inside = path_below(plan_project(request->plan), path);

    return inside && *inside ? inside : path;
}

/* The frozen text. Only what the run itself would reach through a link is read from the disk. */
static int read_frozen(const struct stage_request *request, const char *path, int links_left,
                       struct strbuf *text, struct error *err)
{
    const char *inside = path_below(plan_project(request->plan), path);
    bool frozen = inside && request->code->count;
    const struct item *item = frozen ? manifest_find(request->code, inside) : NULL;

    if (item && item->kind == ITEM_SYMLINK && links_left) {
        AUTO_FREE char *parent = path_parent(path);
        AUTO_FREE char *target = path_absolute(parent, item->target);
        return read_frozen(request, target, links_left - 1, text, err);
    }
    if (item && item_has_content(item)) {
        if (object_read(request->store, &item->hash, text, request->dry_run ? NULL : err) == 0)
            return 0;
        /* A dry run stores no snapshot. */
        strbuf_free(text);
        if (request->dry_run)
            file_read(path, text, NULL);
        return request->dry_run ? 0 : -1;
    }
    if (frozen && !manifest_provides(request->code, inside) && file_exists(path))
        return error_usage(
            err, "%s is not part of the frozen code; commit it, or name another file", inside);
    if (file_read_part(path, 0, SOURCE_MAX_BYTES, text, err) < 0)
        return error_usage(err, "%s; name a file of the project, or create it", err->message);
    return 0;
}

static int read_text(struct recipe *recipe, const struct stage_request *request, const char *path,
                     struct strbuf *text, struct error *err)
{
    if (read_frozen(request, path, MOST_LINKS, text, err) < 0)
        return -1;
    source_normalize(text);
    strbuf_format(&recipe->identity, "file %s\n", hash_text(strbuf_text(text)).hex);
    return 0;
}

static void keep(struct recipe *recipe, const char *path, const char *text)
{
    strvec_add(&recipe->paths, path);
    strvec_add(&recipe->texts, text);
}

int recipe_add_file(struct recipe *recipe, const struct stage_request *request, const char *path,
                    struct error *err)
{
    AUTO_STRBUF text = {0};

    if (read_text(recipe, request, path, &text, err) < 0)
        return -1;
    keep(recipe, path, strbuf_text(&text));
    return 0;
}

/* The value in "-r x", "-rx", "--requirement x" or "--requirement=x"; NULL for another line. */
static const char *option_value(const char *line, const char *letter, const char *name)
{
    const char *value = text_after(line, name);

    value = value && *value && strchr(" \t=", *value) ? value + 1 : text_after(line, letter);
    return value ? value + strspn(value, " \t") : NULL;
}

/* The path that a requirement or an option names on this machine, or NULL. */
static char *local_path(const char *value, const char *base)
{
    const char *url = strstr(value, "file:");
    const char *start = url ? url + strlen("file:") : value;
    bool quoted = *start == '"' || *start == '\'';
    AUTO_FREE char *path =
        xstrndup(start + quoted, strcspn(start + quoted, quoted ? "\"'" : "[;#"));

    if ((!url && strstr(value, "://")) || strstr(value, "+file:") || strstr(path, "${"))
        return NULL;
    return path_absolute(base, text_trim(path));
}

void recipe_identify_live_file(struct recipe *recipe, const char *path)
{
    struct stat info;
    AUTO_STRBUF content = {0};

    if (stat(path, &info) < 0)
        return;
    if (info.st_size <= SOURCE_MAX_BYTES && file_read(path, &content, NULL) == 0)
        strbuf_format(&recipe->identity, "local %s\n",
                      hash_bytes(content.data, content.length).hex);
    else
        strbuf_format(&recipe->identity, "local %s %ld %ld\n", path, (long)info.st_size,
                      (long)info.st_mtime);
}

void recipe_identify_editable(struct recipe *recipe, const char *folder)
{
    strbuf_format(&recipe->identity, "editable %s\n", folder);
    for (const char *const *name = WORDS("pyproject.toml", "setup.py", "setup.cfg"); *name;
         name++) {
        AUTO_FREE char *path = path_join(folder, *name);
        recipe_identify_live_file(recipe, path);
    }
}

static int follow_line(struct recipe *recipe, const struct stage_request *request, const char *line,
                       const char *file, const char *base, struct error *err)
{
    AUTO_FREE char *folder = path_parent(file);
    const char *included = option_value(line, "-r", "--requirement");
    const char *editable = option_value(line, "-e", "--editable");

    included = included ? included : option_value(line, "-c", "--constraint");
    if (included) {
        AUTO_FREE char *path = local_path(included, folder);
        return path ? recipe_add_requirements(recipe, request, path, base, err) : 0;
    }
    bool names_path = *line == '.' || strchr(line, '/') || text_ends_with(line, ".whl");
    AUTO_FREE char *path = editable                     ? local_path(editable, base)
                           : *line != '-' && names_path ? local_path(line, base)
                                                        : NULL;
    if (path && editable)
        recipe_identify_editable(recipe, path);
    else if (path && file_is_folder(path))
        return error_usage(err,
                           "%s: '%s' would install today's code once, and later runs would keep "
                           "using it; write '-e %s', and each run imports its own frozen copy",
                           shown(request, file), line, line);
    else if (path)
        recipe_identify_live_file(recipe, path);
    return 0;
}

static int follow_lines(struct recipe *recipe, const struct stage_request *request,
                        const char *file, const char *text, const char *base, struct error *err)
{
    AUTO_STRVEC lines = {0};

    keep(recipe, file, text);
    strvec_split(&lines, text, '\n');
    for (size_t i = 0; i < lines.count; i++) {
        char *line = lines.items[i];
        for (char *mark = line; (mark = strchr(mark, '#')); mark++)
            if (mark == line || mark[-1] == ' ' || mark[-1] == '\t')
                *mark = '\0';
        if (follow_line(recipe, request, text_trim(line), file, base, err) < 0)
            return -1;
    }
    return 0;
}

int recipe_add_requirements(struct recipe *recipe, const struct stage_request *request,
                            const char *path, const char *base, struct error *err)
{
    AUTO_STRBUF text = {0};

    if (strvec_has(&recipe->paths, path))
        return 0;
    if (read_text(recipe, request, path, &text, err) < 0)
        return -1;
    return follow_lines(recipe, request, path, strbuf_text(&text), base, err);
}

/* The tree as JSON, which is YAML too. Lists under the key `pip` go to `pip` instead. */
static json_t *without_pip(const struct node *node, struct strbuf *pip)
{
    if (node->kind == NODE_NULL || node->kind == NODE_TEXT)
        return json_text(node->kind == NODE_TEXT ? node->text : NULL);
    json_t *copy = node->kind == NODE_LIST ? json_array() : json_object();
    for (size_t i = 0; node->kind == NODE_MAP && i + 1 < node->count; i += 2)
        if (node->children[i]->text)
            json_object_set_new(copy, node->children[i]->text,
                                without_pip(node->children[i + 1], pip));
    for (size_t i = 0; node->kind == NODE_LIST && i < node->count; i++) {
        const struct node *item = node->children[i];
        const struct node *list = item->kind == NODE_MAP ? node_get(item, "pip") : NULL;
        for (size_t j = 0; list && j < list->count; j++)
            if (list->children[j]->kind == NODE_TEXT)
                strbuf_format(pip, "%s\n", list->children[j]->text);
        if (!list)
            json_array_append_new(copy, without_pip(item, pip));
    }
    return copy;
}

int recipe_add_conda_file(struct recipe *recipe, const struct stage_request *request,
                          const char *path, struct error *err)
{
    AUTO_STRBUF text = {0};
    AUTO_STRBUF pip = {0};
    AUTO_JSON *rest = NULL;

    if (read_text(recipe, request, path, &text, err) < 0)
        return -1;
    if (text_ends_with(path, ".yml") || text_ends_with(path, ".yaml")) {
        AUTO_NODE *root = yaml_read(shown(request, path), 1, strbuf_text(&text), text.length, err);
        if (!root)
            return -1;
        rest = without_pip(root, &pip);
    }
    if (!pip.length) {
        keep(recipe, path, strbuf_text(&text));
        return 0;
    }
    /* conda would run pip beside our copy of the file, where `-e .` finds no project. */
    AUTO_FREE char *folder = path_parent(path);
    strbuf_free(&text);
    json_write_public(&text, rest);
    keep(recipe, path, text.data);
    recipe->pip_section = xformat("%s (pip)", path);
    return follow_lines(recipe, request, recipe->pip_section, pip.data, folder, err);
}

char *recipe_copy_path(const char *folder, const char *path)
{
    return xformat("%s/files%s", folder, path);
}

int recipe_write(const struct recipe *recipe, const char *folder, struct error *err)
{
    for (size_t i = 0; i < recipe->paths.count; i++) {
        AUTO_FREE char *path = recipe_copy_path(folder, recipe->paths.items[i]);
        AUTO_FREE char *parent = path_parent(path);
        const char *text = recipe->texts.items[i];
        if (folder_make(parent, err) < 0 || file_write(path, text, strlen(text), 0600, err) < 0)
            return -1;
    }
    return 0;
}
