#include "metrics/search.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "os/file.h"
#include "os/path.h"
#include "snapshot/objects.h"
#include "store/records.h"

enum {
    MOST_NAMES_AT_TOP = 20000,
    MOST_NAMES_IN_FOLDER = 1000,
    MOST_SUBFOLDERS = 100 /* Unlikely ones. More are a dataset's classes or shards. */
};

/* Folders to look into, the shallow ones first, and what is left to spend on them. */
struct queue {
    struct strvec paths;
    size_t next;
    size_t most_folders;
    long names_left;
};

struct search {
    const struct metric_run *run;
    const struct metric_source *const *sources;
    struct found_files *found;
    size_t count;
    char *root;
    struct queue likely;
    struct queue other;
    struct manifest code;
    bool has_code;
};

void found_files_free(struct found_files *files)
{
    for (size_t i = 0; i < files->count; i++)
        free(files->items[i].path);
    free(files->items);
}

static bool is_likely(const char *relative)
{
    for (const char *const *word = WORDS("log", "run", "out", "checkpoint", "ckpt", "tb", "board",
                                         "exp", "result", "version_", "metrics");
         *word; word++)
        if (strcasestr(relative, *word))
            return true;
    return false;
}

static bool is_frozen(struct search *self, const char *path, const struct stat *info)
{
    const char *snapshot = plan_snapshot(self->run->plan);

    if (snapshot && !self->has_code)
        snapshot_load(self->run->store, snapshot, &self->code, NULL);
    self->has_code = true;
    const struct item *item =
        self->code.count ? manifest_find(&self->code, path_below(self->root, path)) : NULL;
    if (!item || item->size != info->st_size)
        return false;
    AUTO_STRBUF content = {0};
    file_read(path, &content, NULL);
    struct hash hash = hash_bytes(content.data, content.length);
    return hash_equal(&hash, &item->hash);
}

static void offer_file(struct search *self, const char *path)
{
    struct stat info;

    for (size_t i = 0; i < self->count; i++) {
        if (!self->sources[i]->owns || !self->sources[i]->owns(path))
            continue;
        if (lstat(path, &info) == 0 && S_ISREG(info.st_mode) && !is_frozen(self, path, &info))
            *APPEND(self->found[i].items, self->found[i].count) = (struct metric_file){
                xstrdup(path), (double)info.st_mtim.tv_sec + (double)info.st_mtim.tv_nsec / 1e9};
        return;
    }
}

static bool is_folder(const struct dirent *entry, const char *path)
{
    struct stat info;

    return entry->d_type == DT_UNKNOWN ? lstat(path, &info) == 0 && S_ISDIR(info.st_mode)
                                       : entry->d_type == DT_DIR;
}

static bool is_passed_over(const char *name)
{
    return *name == '.' ||
           words_find(WORDS("__pycache__", "node_modules", "site-packages", "artifacts", "wandb"),
                      name) >= 0;
}

/* Gives the number of names that it has looked at. */
static long look_into(struct search *self, const char *folder, long most)
{
    DIR *listing = opendir(folder);
    AUTO_STRVEC unlikely = {0};
    bool is_package = false;
    long seen = 0;

    for (const struct dirent *entry; listing && seen < most && (entry = readdir(listing)); seen++) {
        if (is_passed_over(entry->d_name))
            continue;
        AUTO_FREE char *path = path_join(folder, entry->d_name);
        is_package = is_package || text_equal(entry->d_name, "__init__.py");
        if (!is_folder(entry, path))
            offer_file(self, path);
        else if (is_likely(path_below(self->root, path)))
            strvec_add_owned(&self->likely.paths, TAKE(path));
        else
            strvec_add_owned(&unlikely, TAKE(path));
    }
    if (listing)
        closedir(listing);
    if (folder == self->root || (!is_package && unlikely.count <= MOST_SUBFOLDERS))
        strvec_add_all(&self->other.paths, strvec_words(&unlikely));
    return seen;
}

static bool take_next(struct search *self, struct queue *queue)
{
    if (queue->next >= MIN(queue->paths.count, queue->most_folders) || queue->names_left <= 0)
        return false;
    queue->names_left -= look_into(self, queue->paths.items[queue->next++], MOST_NAMES_IN_FOLDER);
    return true;
}

static int compare_files(const void *a, const void *b)
{
    const struct metric_file *left = a;
    const struct metric_file *right = b;
    int order = (left->modified > right->modified) - (left->modified < right->modified);

    return order ? order : strverscmp(left->path, right->path);
}

void search_run_folder(const struct metric_run *run, const json_t *known,
                       const struct metric_source *const *sources, struct found_files *found,
                       size_t count)
{
    AUTO_FREE char *root = run_folder(run->plan, run->index);
    struct search self = {run,
                          sources,
                          found,
                          count,
                          root,
                          .likely = {.most_folders = 2000, .names_left = 50000},
                          .other = {.most_folders = 200, .names_left = 5000}};
    const char *path;
    json_t *value;

    /* What is known is not frozen. */
    self.has_code = known;
    json_object_foreach ((json_t *)known, path, value)
        offer_file(&self, path);
    if (!known)
        look_into(&self, root, MOST_NAMES_AT_TOP);
    while (take_next(&self, &self.likely) || take_next(&self, &self.other))
        continue;
    for (size_t i = 0; i < count; i++)
        if (found[i].count)
            qsort(found[i].items, found[i].count, sizeof *found[i].items, compare_files);
    strvec_free(&self.likely.paths);
    strvec_free(&self.other.paths);
    manifest_free(&self.code);
}
