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
    MOST_SUBFOLDERS = 100, /* Unlikely ones. More are a dataset's classes or shards. */
    MOST_GUESSES = 300,    /* Files that have to be opened to tell whether they are metrics. */
    MOST_GUESSES_IN_FOLDER = 32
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
    size_t guess_count;
};

static bool is_likely(const char *relative)
{
    for (const char *const *word = WORDS("log", "run", "out", "checkpoint", "ckpt", "tb", "board",
                                         "exp", "result", "version_", "metrics", "wandb", ".hydra");
         *word; word++)
        if (strcasestr(relative, *word))
            return true;
    return false;
}

/* Its content has to tell. */
static bool is_a_guess(int source)
{
    return source >= 0 && metric_sources[source]->recognises;
}

static bool is_passed_over(const char *name)
{
    return (*name == '.' && !text_equal(name, ".hydra")) ||
           words_find(WORDS("__pycache__", "node_modules", "site-packages", "artifacts"), name) >=
               0;
}

/* What one folder holds. */
struct contents {
    const char *folder;
    bool is_wandbs; /* Below it are only copies. */
    bool is_package;
    struct strvec unlikely;
    struct strvec guesses;
};

static void offer(struct search *self, struct contents *contents, const char *name, int type)
{
    AUTO_FREE char *path = is_passed_over(name) ? NULL : path_join(contents->folder, name);
    struct stat info;

    if (path && type == DT_UNKNOWN && lstat(path, &info) == 0)
        type = IFTODT(info.st_mode);
    const char *relative = path ? path_below(self->root, path) : NULL;
    int source = path && type == DT_REG ? source_of(path) : -1;
    contents->is_package = contents->is_package || text_equal(name, "__init__.py");
    if (source >= 0)
        strvec_add(is_a_guess(source) ? &contents->guesses : self->found, relative);
    else if (path && type == DT_DIR && !contents->is_wandbs)
        strvec_add(is_likely(relative) ? &self->likely.paths : &contents->unlikely, path);
}

/* Those named as logs come first, and then short names, as shards and samples are numbered. */
static int compare_guesses(const void *a, const void *b)
{
    const char *left = *(char *const *)a;
    const char *right = *(char *const *)b;

    return source_is_named_as_log(right) - source_is_named_as_log(left)
               ?: (strlen(left) > strlen(right)) - (strlen(left) < strlen(right))
               ?: strcmp(left, right);
}

static void take_guesses(struct search *self, struct strvec *guesses)
{
    if (guesses->count > MOST_GUESSES_IN_FOLDER)
        qsort(guesses->items, guesses->count, sizeof *guesses->items, compare_guesses);
    for (size_t i = 0; i < MIN(guesses->count, MOST_GUESSES_IN_FOLDER); i++)
        if (self->guess_count++ < MOST_GUESSES)
            strvec_add(self->found, guesses->items[i]);
}

/* Gives the number of names that it has looked at. */
static long look_into(struct search *self, const char *folder, long most)
{
    /* These are asked for by name where a folder has too many to list. */
    static const char *const usual[] = {
        "metrics.csv", "results.csv", "summary.csv", "log.csv", "log.txt", "metrics.jsonl",
        "log.jsonl",   "mlflow.db",   "args.yaml",   "wandb",   "mlruns",  "lightning_logs",
        "logs",        "runs",        "outputs",     NULL};
    DIR *listing = opendir(folder);
    struct contents contents = {
        folder, .is_wandbs = fnmatch("*run-[0-9]*_[0-9]*-*", path_name(folder), 0) == 0 &&
                             strstr(folder, "/wandb/")};
    bool was_listed[COUNT_OF(usual)] = {0};
    long seen = 0;

    for (const struct dirent *entry; listing && seen < most && (entry = readdir(listing)); seen++) {
        was_listed[words_find(usual, entry->d_name) + 1] = true;
        offer(self, &contents, entry->d_name, entry->d_type);
    }
    if (listing)
        closedir(listing);
    for (size_t i = 0; seen == most && usual[i]; i++)
        if (!was_listed[i + 1])
            offer(self, &contents, usual[i], DT_UNKNOWN);
    take_guesses(self, &contents.guesses);
    if (folder == self->root ||
        (!contents.is_package && contents.unlikely.count <= MOST_SUBFOLDERS))
        strvec_add_all(&self->other.paths, strvec_words(&contents.unlikely));
    strvec_free(&contents.unlikely);
    strvec_free(&contents.guesses);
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
    /* Where any name will do, train.csv and val.csv may lie side by side. */
    bool has_own_name = is_a_guess(source_of(name));
    if (has_own_name)
        *strrchr(parts.items[parts.count - 1], '.') = '\0';
    for (size_t i = 0; i + !has_own_name < parts.count && !mlflow_is_run_id(parts.items[i]); i++) {
        if (is_serial(parts.items[i]))
            continue;
        strbuf_separate(&folder, "/");
        strbuf_add_text(&folder, parts.items[i]);
    }
    return strbuf_take(&folder);
}
