#include "client/remote/results.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/pattern.h"
#include "snapshot/checkout.h"
#include "store/folder_claim.h"
#include "store/records.h"

enum {
    CHUNK = 1 << 16
};

const struct field result_fields[] = {
    FIELD(result, name),       FIELD(result, path),
    FIELD(result, size),       FIELD(result, modified),
    FIELD(result, is_program), FIELD(result, withheld),
    FIELD(result, offset),     {0},
};

struct search {
    json_t *list;
    json_t *seen;
    size_t found;
    const char *folder; /* The run's. */
    const char *prefix;
    bool only_made;
    time_t stamp;
    const char *named; /* What the walk under way is of, and where that really is. */
    const char *real;
};

static long modified(const struct stat *info)
{
    return info->st_mtim.tv_sec * 1000000000 + info->st_mtim.tv_nsec;
}

/* A link counts as the file behind it, as with best.pt; links to folders are not followed. */
static void add_file(const char *path, const struct stat *own, void *context)
{
    struct search *search = context;
    AUTO_FREE char *below = path_join(search->named, path_below(search->real, path));
    AUTO_FREE char *name = path_join(search->prefix, below);
    AUTO_FREE char *wrapped = xformat("/%s", below);
    struct stat info;

    if (stat(path, &info) < 0 || !S_ISREG(info.st_mode) ||
        (search->only_made &&
         (checkout_made(search->stamp, own) || strstr(wrapped, "/.git/") ||
          strstr(wrapped, "/__pycache__/") || text_after(wrapped, "/" CLAIMS_FOLDER "/"))))
        return;
    search->found++;
    if (json_object_get(search->seen, name))
        return;
    json_object_set_nocheck(search->seen, name, json_true());
    struct result file = {name,
                          path,
                          info.st_size,
                          modified(&info),
                          info.st_mode & S_IXUSR,
                          .withheld = path_withheld(search->folder, below)};
    json_array_append_new(search->list, record_write(result_fields, &file, json_object()));
}

static void add_tree(const char *match, void *context)
{
    struct search *search = context;
    AUTO_FREE char *joined = path_join(search->folder, match);
    AUTO_FREE char *path = path_normalize(joined);
    AUTO_FREE char *real = realpath(path, NULL);

    search->named = path_below(search->folder, path);
    search->real = real;
    if (real && search->named)
        tree_walk(real, add_file, search);
}

int results_list(const struct plan *plan, const struct ranges *runs, const char *const *patterns,
                 json_t *list, struct error *err)
{
    AUTO_JSON *seen = json_object();
    struct search search = {list, seen, .only_made = !*patterns, .stamp = run_folder_stamp(plan)};

    for (const char *const *pattern = *patterns ? patterns : WORDS("."); *pattern; pattern++) {
        if (!path_stays_inside(*pattern))
            return error_usage(err, "'%s' is not a path inside a run's folder", *pattern);
        search.found = 0;
        RANGES_FOREACH (runs, index) {
            AUTO_FREE char *folder = run_folder(plan, index);
            AUTO_FREE char *prefix = ranges_size(runs) > 1 ? xformat("%ld", index) : xstrdup("");
            if (folder_check_tenant(plan, index, err) < 0)
                return -1;
            search.folder = folder;
            search.prefix = prefix;
            if (folder_has(folder, *pattern))
                add_tree(*pattern, &search);
            else
                pattern_match(folder, *pattern, add_tree, &search);
        }
        AUTO_FREE char *root = runs_root(plan);
        if (!search.found && *patterns)
            return error_usage(err, "no file matches '%s' in those runs' folders, below %s",
                               *pattern, root);
    }
    return 0;
}

static int stream_file(struct result *file, const struct result *asked, stream_sink *sink,
                       void *context, struct error *err)
{
    AUTO_CLOSE fd = file_open(file->path, O_RDONLY, 0);
    AUTO_STRBUF bytes = {0};
    struct stat info;

    if (fd < 0 || fstat(fd, &info) < 0)
        return error_errno(err, "cannot read %s", file->path);
    file->size = info.st_size;
    file->modified = modified(&info);
    file->offset =
        file->size == asked->size && file->modified == asked->modified ? asked->offset : 0;
    AUTO_JSON *head = record_write(result_fields, file, json_object());
    bool is_whole = lseek(fd, file->offset, SEEK_SET) >= 0;
    json_write_line(&bytes, head);
    for (long left = file->size - file->offset; left > 0; left -= (long)bytes.length) {
        size_t most = (size_t)MIN(left, CHUNK);
        if (!sink(&bytes, context))
            return -1;
        strbuf_set_length(&bytes, 0);
        if (fd_read_some(fd, &bytes, most) > 0)
            continue;
        is_whole = false;
        memset(strbuf_reserve(&bytes, most), 0, most);
        strbuf_set_length(&bytes, most);
    }
    is_whole = is_whole && fstat(fd, &info) == 0 && modified(&info) == file->modified &&
               info.st_size == file->size;
    strbuf_add_char(&bytes, is_whole ? '.' : '!');
    return sink(&bytes, context) ? 0 : -1;
}

int results_stream(const json_t *list, const json_t *wanted, stream_sink *sink, void *context,
                   struct error *err)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct result file = {0};
        struct result asked = {0};
        record_read(result_fields, &file, json_array_get(list, i));
        const json_t *request = json_object_get(wanted, hash_text(file.name).hex);
        record_read(result_fields, &asked, request);
        if (request && stream_file(&file, &asked, sink, context, err) < 0)
            return -1;
    }
    return 0;
}
