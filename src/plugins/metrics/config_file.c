/* The source for the YAML files in which programs save their resolved configuration. */
#include <unistd.h>

#include "base/text.h"
#include "config/yaml.h"
#include "os/file.h"
#include "os/path.h"
#include "plugins/metrics/run_config.h"

enum {
    LARGEST_FILE = 1 << 20
};

static bool is_config_file(const char *path)
{
    return words_find(WORDS("hparams.yaml", "args.yaml", "config.yaml"), path_name(path)) >= 0;
}

static json_t *value_of(const struct node *node)
{
    if (node->kind != NODE_MAP && node->kind != NODE_LIST)
        return json_text(node->kind == NODE_NULL ? NULL : node->text);
    json_t *value = node->kind == NODE_MAP ? json_object() : json_array();
    for (size_t i = 0; node->kind == NODE_LIST && i < node->count; i++)
        json_array_append_new(value, value_of(node->children[i]));
    for (size_t i = 0; node->kind == NODE_MAP && i + 1 < node->count; i += 2)
        json_object_set_new_nocheck(value, node->children[i]->text,
                                    value_of(node->children[i + 1]));
    return value;
}

static void read_file(struct metric_reader *reader, const struct metric_file *file)
{
    AUTO_CLOSE fd = metric_file_open(file);
    AUTO_STRBUF text = {0};
    AUTO_ERROR err = {0};

    json_object_del(reader->notes, file->name);
    while (text.length <= LARGEST_FILE && fd_read_some(fd, &text, LARGEST_FILE + 1) > 0)
        continue;
    reader->bytes_read += (off_t)text.length;
    if (text.length > LARGEST_FILE) {
        source_note(reader, file->name, "%s is not read, as it has more than 1 MB", file->name);
        return;
    }
    source_normalize(&text);
    AUTO_NODE *root = yaml_read(file->name, 1, strbuf_text(&text), text.length, &err);
    AUTO_JSON *values = root ? value_of(root) : NULL;
    if (!root)
        source_note(reader, file->name, "a configuration is not read: %s", err.message);
    run_config_add(reader, "", values);
}

static void read_files(struct metric_reader *reader, const struct metric_scope *scope)
{
    for (size_t i = 0; i < scope->file_count; i++)
        if (source_has_changed(reader, &scope->files[i]))
            read_file(reader, &scope->files[i]);
}

const struct metric_source config_file_source = {is_config_file, read_files,
                                                 .is_never_appended = true};
