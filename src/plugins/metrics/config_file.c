/* The source for the YAML files in which programs save their resolved configuration. */
#include <unistd.h>

#include "base/text.h"
#include "config/source.h"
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

static void read_file(struct metric_reader *reader, const struct metric_file *file)
{
    AUTO_CLOSE fd = metric_file_open(file);
    AUTO_STRBUF text = {0};

    json_object_del(reader->notes, file->name);
    while (text.length <= LARGEST_FILE && fd_read_some(fd, &text, LARGEST_FILE + 1) > 0)
        continue;
    reader->bytes_read += (off_t)text.length;
    if (text.length > LARGEST_FILE) {
        source_note(reader, file->name, "%s is not read, as it has more than 1 MB", file->name);
        return;
    }
    source_normalize(&text);
    run_config_add_yaml(reader, "", &text, file->name);
}

static void read_files(struct metric_reader *reader, const struct metric_scope *scope)
{
    for (size_t i = 0; i < scope->file_count; i++)
        if (source_has_changed(reader, &scope->files[i]))
            read_file(reader, &scope->files[i]);
}

const struct metric_source config_file_source = {is_config_file, read_files,
                                                 .is_never_appended = true};
