#include "snapshot/ignored.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"
#include "os/file.h"
#include "os/path.h"
#include "snapshot/patterns.h"
#include "store/folder_claim.h"

/* Past any of these a folder is taken for a dataset, and linked. */
enum {
    MOST_IN_FOLDER = 1000,
    MOST_IN_TREE = 2000,
    MOST_DATASETS = 16
};

#define USUAL_COPY_LIMIT (50L << 20)
#define MOST_MODEL_BYTES (2L << 30)
#define MOST_WHOLE_BYTES (500L << 20)

static bool has_part(const char *path, const char *const *parts)
{
    AUTO_FREE char *framed = xformat("/%s/", path);

    return text_contains_any(framed, parts);
}

bool path_is_data(const char *path)
{
    return has_part(path, WORDS("/data/", "/dataset/", "/datasets/", "/cache/", "/.cache/"));
}

bool folder_is_environment(const char *folder)
{
    AUTO_FREE char *venv = path_join(folder, "pyvenv.cfg");
    AUTO_FREE char *conda = path_join(folder, "conda-meta");

    return file_exists(venv) || file_exists(conda) || text_ends_with(folder, "/.pixi/envs");
}

static bool is_named_like_a_model(const char *path)
{
    return has_part(path_name(path), WORDS(".pt/", ".pth/", ".safetensors/", ".keras/", ".onnx/",
                                           "model", "weight", "ckpt", "checkpoint", "best")) ||
           has_part(path, WORDS("/models/", "/weights/", "/ckpt/", "/ckpts/", "/checkpoint"));
}

bool file_may_be_saved(const char *project, const char *path, const struct named_paths *named)
{
    AUTO_FREE char *full = path_join(project, path);

    return (strvec_sorted_has(&named->written, path) ||
            (is_named_like_a_model(path) && !path_is_data(path))) &&
           access(full, W_OK) == 0;
}

long copy_limit(const json_t *settings)
{
    long bytes = USUAL_COPY_LIMIT;

    if (spec_copy_limit(settings))
        size_parse(spec_copy_limit(settings), &bytes);
    return bytes;
}

static bool may_copy_whole(const struct item *item)
{
    return item->sharing == SHARE_CLONE && !path_is_data(item->path);
}

void copy_whole(struct manifest *items, size_t first, const json_t *settings, long *spent)
{
    long bytes = *spent;

    for (size_t i = first; i < items->count; i++)
        bytes += may_copy_whole(&items->items[i]) ? items->items[i].size : 0;
    if (bytes > MOST_WHOLE_BYTES || copy_limit(settings) < USUAL_COPY_LIMIT)
        return;
    *spent = bytes;
    for (size_t i = first; i < items->count; i++)
        if (may_copy_whole(&items->items[i]))
            items->items[i].sharing = SHARE_COPY;
}

struct listing {
    const struct store *store;
    const struct plan *plan;
    const char *folder;
    struct named_paths named;
    struct patterns links;
    struct patterns outputs;
    struct manifest items;
    const char *top; /* The ignored folder at hand, and what is left for it. */
    long room;
    long datasets;
};

/* False if it cannot be read, or has more than `most`. */
static bool list_few(const char *folder, long most, struct strvec *names)
{
    DIR *listing = opendir(folder);

    if (!listing)
        return false;
    for (const struct dirent *entry; (long)names->count <= most && (entry = readdir(listing));)
        if (words_find(WORDS(".", "..", "__pycache__"), entry->d_name) < 0)
            strvec_add(names, entry->d_name);
    closedir(listing);
    strvec_sort(names);
    return (long)names->count <= most;
}

/* One that stays within the folder, as latest.pt does, must lead to the run's own file. */
static void add_link(struct listing *self, const char *path, const char *full)
{
    AUTO_FREE char *target = file_read_link(full);
    AUTO_FREE char *parent = path_parent(full);
    AUTO_FREE char *top = path_absolute(plan_project(self->plan), self->top);
    AUTO_FREE char *end = target && *target != '/' ? path_absolute(parent, target) : NULL;

    if (end && !text_equal(full, top) && path_below(top, end))
        manifest_add(&self->items, ITEM_SYMLINK, path)->target = TAKE(target);
    else
        manifest_add(&self->items, ITEM_LINKED, path)->sharing = SHARE_GRANTED;
}

static void add_folder(struct listing *self, const char *path, const char *full, mode_t mode,
                       struct strvec *queue)
{
    AUTO_FREE char *own = self->folder ? path_absolute(self->folder, path) : NULL;
    AUTO_FREE char *claims = path_join(full, CLAIMS_FOLDER);
    AUTO_STRVEC names = {0};
    struct stat info;
    bool is_there = own && lstat(own, &info) == 0;
    bool must_open = is_there ? S_ISDIR(info.st_mode) : named_leads_into(&self->named, path);
    bool may_open = !is_there && self->datasets < MOST_DATASETS;

    if (!must_open && (path_is_data(path) || text_equal(path_name(path), ".git") ||
                       words_find(WORDS(self->store->home, plan_runs_dir(self->plan)), full) >= 0 ||
                       (may_open && (folder_is_environment(full) || file_exists(claims))))) {
        add_link(self, path, full);
    } else if ((must_open || may_open) &&
               list_few(full, must_open ? LONG_MAX : MIN(self->room, MOST_IN_FOLDER), &names)) {
        manifest_add(&self->items, ITEM_FOLDER, path)->withheld = mode_withheld(mode);
        self->room = MAX(self->room - (long)names.count, 0);
        for (size_t i = 0; i < names.count; i++)
            strvec_add_owned(queue, path_join(path, names.items[i]));
    } else {
        manifest_add(&self->items, ITEM_LINKED, path);
        self->datasets++;
    }
}

/* Nearest the top first: datasets lie deeper. */
static void add_tree(struct listing *self, const char *top)
{
    AUTO_STRVEC queue = {0};

    self->top = top;
    self->room = MOST_IN_TREE;
    self->datasets = 0;
    strvec_add(&queue, top);
    for (size_t i = 0; i < queue.count; i++) {
        const char *path = queue.items[i];
        AUTO_FREE char *joined = path_join(plan_project(self->plan), path);
        AUTO_FREE char *full = path_normalize(joined);
        struct stat info = {0};
        lstat(full, &info);
        bool is_shared = patterns_match(&self->links, path, S_ISDIR(info.st_mode));
        if (!is_shared && patterns_match(&self->outputs, path, S_ISDIR(info.st_mode)))
            continue;
        if (is_shared || !(S_ISDIR(info.st_mode) || S_ISREG(info.st_mode))) {
            add_link(self, path, full);
        } else if (S_ISDIR(info.st_mode)) {
            add_folder(self, path, full, info.st_mode, &queue);
        } else {
            struct item *item = manifest_add(&self->items, ITEM_LINKED, path);
            item->size = info.st_size;
            item->sharing = file_may_be_saved(plan_project(self->plan), path, &self->named)
                                ? SHARE_COPY
                                : SHARE_CLONE;
        }
    }
}

static int by_size(const void *a, const void *b)
{
    const struct item *x = a;
    const struct item *y = b;

    return x->size == y->size ? strcmp(x->path, y->path) : x->size < y->size ? -1 : 1;
}

static const json_t *last_settings(const struct plan *plan)
{
    return plan->stages[plan->stage_count - 1].settings;
}

struct manifest ignored_list(const struct store *store, const struct plan *plan,
                             const struct manifest *code, const char *folder)
{
    struct listing self = {store, plan, .folder = folder};
    long budget = copy_limit(last_settings(plan));
    long whole = 0;

    json_add_to_strvec(json_object_get(json_object_get(plan->head, "code"), "written"),
                       &self.named.written);
    for (size_t i = 0; i < plan->stage_count; i++) {
        patterns_add_list(&self.links, spec_links(plan->stages[i].settings));
        patterns_add_list(&self.outputs, spec_outputs(plan->stages[i].settings));
    }
    for (size_t i = 0; i < code->count; i++) {
        size_t first = self.items.count;
        if (code->items[i].sharing != SHARE_OWN)
            continue;
        add_tree(&self, code->items[i].path);
        if (!self.datasets)
            copy_whole(&self.items, first, last_settings(plan), &whole);
    }
    if (self.items.count)
        qsort(self.items.items, self.items.count, sizeof *self.items.items, by_size);
    for (size_t i = 0; i < self.items.count; i++)
        if (self.items.items[i].sharing == SHARE_CLONE && (budget -= self.items.items[i].size) >= 0)
            self.items.items[i].sharing = SHARE_COPY;
    named_paths_free(&self.named);
    patterns_free(&self.links);
    patterns_free(&self.outputs);
    manifest_sort(&self.items);
    return self.items;
}

static long bytes_to_copy(const struct plan *plan, const struct manifest *items, const char *below)
{
    long bytes = 0;

    for (size_t i = 0; i < items->count; i++) {
        const struct item *item = &items->items[i];
        bool counts = item->sharing == SHARE_COPY && path_below(below, item->path);
        AUTO_FREE char *path = counts ? path_join(plan_project(plan), item->path) : NULL;
        bytes += path ? file_size(path) : 0;
    }
    return bytes;
}

int ignored_check(const struct store *store, const struct plan *plan, const struct manifest *code,
                  struct error *err)
{
    AUTO_MANIFEST inside = ignored_list(store, plan, code, NULL);
    const char *largest = NULL;
    long most = 0;
    long total = 0;

    for (size_t i = 0; i < code->count; i++) {
        const struct item *item = &code->items[i];
        if (item->sharing != SHARE_OWN && item->sharing != SHARE_COPY)
            continue;
        const struct manifest one = {(struct item *)item, 1};
        long bytes = bytes_to_copy(plan, item->sharing == SHARE_OWN ? &inside : &one, item->path);
        largest = bytes > most ? item->path : largest;
        most = MAX(most, bytes);
        total += bytes;
    }
    AUTO_FREE char *size = size_format(total);
    if (total <= MOST_MODEL_BYTES + copy_limit(last_settings(plan)))
        return 0;
    return error_usage(err,
                       "each run would copy %s of models, so that what it saves cannot replace "
                       "yours, and the most is in %s; if runs only read that, add it to links; if "
                       "they do not need it, to outputs; or raise copy_limit",
                       size, largest);
}
