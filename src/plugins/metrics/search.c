#include "plugins/metrics/search.h"

#include <dirent.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "os/path.h"
#include "plugins/metrics/source.h"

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
    const char *root;
    struct strvec *found;
    struct queue likely;
    struct queue other;
};

static bool is_likely(const char *relative)
{
    for (const char *const *word = WORDS("log", "run", "out", "checkpoint", "ckpt", "tb", "board",
                                         "exp", "result", "version_", "metrics");
         *word; word++)
        if (strcasestr(relative, *word))
            return true;
    return false;
}

static void offer_file(struct search *self, const char *path)
{
    struct stat info;

    if (source_of(path) >= 0 && lstat(path, &info) == 0 && S_ISREG(info.st_mode))
        strvec_add(self->found, path_below(self->root, path));
}

static bool is_folder(const struct dirent *entry, const char *path)
{
    struct stat info;

    return entry->d_type == DT_UNKNOWN ? lstat(path, &info) == 0 && S_ISDIR(info.st_mode)
                                       : entry->d_type == DT_DIR;
}

static bool is_passed_over(const char *name)
{
    return (*name == '.' && !text_equal(name, ".hydra")) ||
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

void search_folder(const char *root, struct strvec *found)
{
    struct search self = {root, found, .likely = {.most_folders = 2000, .names_left = 50000},
                          .other = {.most_folders = 200, .names_left = 5000}};

    look_into(&self, root, MOST_NAMES_AT_TOP);
    while (take_next(&self, &self.likely) || take_next(&self, &self.other))
        continue;
    strvec_free(&self.likely.paths);
    strvec_free(&self.other.paths);
}

/* A folder that only numbers or dates what a logger writes: it is no part of a metric's name. */
static bool is_serial(const char *name)
{
    for (const char *const *pattern = WORDS("version_[0-9]*", "checkpoint-[0-9]*",
                                            "*[0-9][0-9][-_:][0-9][0-9][-_:][0-9][0-9]*",
                                            "*[0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9]*");
         *pattern; pattern++)
        if (fnmatch(*pattern, name, 0) == 0)
            return true;
    return false;
}

char *search_plain_folder(const char *name)
{
    AUTO_STRVEC parts = {0};
    struct strbuf folder = {0};

    strvec_split(&parts, name, '/');
    for (size_t i = 0; i + 1 < parts.count && !mlflow_is_run_id(parts.items[i]); i++) {
        if (is_serial(parts.items[i]))
            continue;
        strbuf_separate(&folder, "/");
        strbuf_add_text(&folder, parts.items[i]);
    }
    return strbuf_take(&folder);
}
