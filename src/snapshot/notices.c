#include "snapshot/notices.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "snapshot/named.h"
#include "store/records.h"

enum {
    NAMES_SHOWN = 3,
    MOST_NOTICES = 5,
    FILES_IN_QUIET_FOLDER = 100, /* At least; and as many more for each second of the attempt. */
    FEWEST_LOOKS = 1000,
    MOST_LOOKS = 20000,
    MOST_SECONDS = 2
};

struct search {
    const struct assignment *run;
    struct timespec since;
    long quiet_files;
    long quiet_looks; /* What is left for the folders that have not changed themselves. */
    long looks;
    double until;
    struct stat own[2]; /* stint's folders, which may lie behind a link. */
};

static bool is_new(const struct search *search, const struct stat *info)
{
    return info->st_ctim.tv_sec != search->since.tv_sec
               ? info->st_ctim.tv_sec > search->since.tv_sec
               : info->st_ctim.tv_nsec >= search->since.tv_nsec;
}

static bool is_stints(const struct search *search, const struct stat *info)
{
    for (size_t i = 0; i < COUNT_OF(search->own); i++)
        if (info->st_ino == search->own[i].st_ino && info->st_dev == search->own[i].st_dev)
            return true;
    return false;
}

/*
 * A new, renamed or deleted file shows in its folder's time. One written in place must be looked
 * at.
 */
static void search_folder(struct search *search, const char *folder, struct strvec *folders,
                          struct strvec *changed)
{
    AUTO_FREE char *full = path_join(search->run->folder, folder);
    DIR *listing = opendir(full);
    const struct dirent *entry;
    struct stat info;

    if (!listing)
        return;
    bool is_busy = fstat(dirfd(listing), &info) == 0 && is_new(search, &info);
    bool explained = false;
    long *left = is_busy ? &search->looks : &search->quiet_looks;
    for (long files = 0; *left > 0 && changed->count <= NAMES_SHOWN &&
                         clock_steady() < search->until &&
                         (is_busy || files < search->quiet_files) && (entry = readdir(listing));) {
        if (words_find(WORDS(".", ".."), entry->d_name) >= 0)
            continue;
        --*left;
        if (fstatat(dirfd(listing), entry->d_name, &info, 0) < 0)
            continue;
        bool is_fresh = is_new(search, &info);
        explained = explained || is_fresh;
        files += !S_ISDIR(info.st_mode);
        if (S_ISDIR(info.st_mode) && (is_stints(search, &info) ||
                                      words_find(WORDS("__pycache__", ".git"), entry->d_name) >= 0))
            continue;
        if (S_ISDIR(info.st_mode) || (is_fresh && S_ISREG(info.st_mode)))
            strvec_add_owned(S_ISDIR(info.st_mode) ? &folders[!is_fresh] : changed,
                             path_join(folder, entry->d_name));
    }
    closedir(listing);
    if (is_busy && !explained)
        strvec_add(changed, folder);
}

static void search_tree(struct search *search, const char *link, struct strvec *changed)
{
    struct strvec folders[2] = {0}; /* Those that have changed, and the others. */
    size_t next[2] = {0};

    search_folder(search, link, folders, changed);
    for (;;) {
        int list = next[0] == folders[0].count;
        if (next[list] == folders[list].count ||
            (list ? search->quiet_looks : search->looks) <= 0 || changed->count > NAMES_SHOWN ||
            clock_steady() > search->until)
            break;
        search_folder(search, folders[list].items[next[list]++], folders, changed);
    }
    strvec_free(&folders[0]);
    strvec_free(&folders[1]);
    strvec_sort(changed);
}

/* As an item of a YAML list and a pattern that fits this path alone. */
static void add_pattern(struct strbuf *out, const char *path)
{
    bool is_plain = !strpbrk(path, ",[]{}#&*!|>'\"%@`:?\\");

    strbuf_separate(out, ", ");
    strbuf_add_text(out, is_plain ? "" : "'");
    for (const char *c = path; *c; c++)
        strbuf_format(out, "%s%c", *c == '\'' ? "'" : strchr("*?[\\!#", *c) ? "\\" : "", *c);
    strbuf_add_text(out, is_plain ? "" : "'");
}

/* The first run of the submission to see this path change, unless that is this one. */
static char *earlier_witness(const struct assignment *run, const char *path)
{
    AUTO_FREE char *records = records_folder(run->plan, 0);
    AUTO_FREE char *claim = xformat("%s/changed-%s", records, hash_text(path).hex);
    AUTO_FREE char *first = symlink(run->id, claim) < 0 ? file_read_link(claim) : NULL;

    return text_equal(first, run->id) ? NULL : TAKE(first);
}

static void tell_of_changes(const struct assignment *run, const char *link, bool is_folder,
                            const struct strvec *changed, struct strvec *notices)
{
    AUTO_STRBUF names = {0};
    AUTO_STRBUF patterns = {0};
    AUTO_STRBUF grant = {0};
    AUTO_STRBUF text = {0};
    AUTO_FREE char *other = NULL;

    for (size_t i = 0; i < MIN(changed->count, NAMES_SHOWN); i++) {
        strbuf_separate(&names, ", ");
        strbuf_add_text(&names, changed->items[i]);
        add_pattern(&patterns, changed->items[i]);
        string_replace(&other, earlier_witness(run, changed->items[i]) ?: TAKE(other));
    }
    add_pattern(&grant, link);
    strbuf_format(&text, "your own %s%s changed during this run", names.data,
                  changed->count > NAMES_SHOWN ? " and more" : "");
    if (other)
        strbuf_format(&text, " and during run %s", other);
    strbuf_format(&text, ": %s is a link, shared by all runs. ", link);
    if (path_climb(link))
        strbuf_add_text(&text, "To give each run its own, write below $STINT_RUN_DIR");
    else
        strbuf_format(&text, "To give each run its own, add 'outputs: [%s]' to stint.yaml%s",
                      patterns.data, is_folder ? "" : ", or raise copy_limit if they read it too");
    strbuf_format(&text, "; to allow this, add 'links: [%s]'", grant.data);
    strvec_add_owned(notices, text_printable(text.data));
}

static bool is_watched(const struct item *item)
{
    return item->kind == ITEM_LINKED ? item->sharing != SHARE_GRANTED
                                     : item->kind == ITEM_SYMLINK && *item->target == '/';
}

void notice_shared_writes(const struct assignment *run, const struct manifest *code,
                          struct timespec since, double seconds, struct strvec *notices)
{
    long extra = (long)MIN(seconds * FILES_IN_QUIET_FOLDER, MOST_LOOKS - FEWEST_LOOKS);
    struct search search = {run, since, FILES_IN_QUIET_FOLDER + extra, .looks = MOST_LOOKS,
                            .until = clock_steady() + MOST_SECONDS};
    size_t before = notices->count;
    long watched = 0;

    for (size_t i = 0; i < code->count; i++)
        watched += is_watched(&code->items[i]);
    if (!watched)
        return;
    stat(run->store->home, &search.own[0]);
    stat(plan_runs_dir(run->plan), &search.own[1]);
    for (size_t i = 0; i < code->count && notices->count < before + MOST_NOTICES; i++) {
        const struct item *item = &code->items[i];
        AUTO_FREE char *path = is_watched(item) ? path_join(run->folder, item->path) : NULL;
        AUTO_STRVEC changed = {0};
        struct stat info;
        if (!path || lstat(path, &info) < 0 || !S_ISLNK(info.st_mode) || stat(path, &info) < 0)
            continue;
        /* What one link leaves unused goes to the next. */
        search.quiet_looks += MAX((FEWEST_LOOKS + extra) / watched, FILES_IN_QUIET_FOLDER);
        if (S_ISDIR(info.st_mode) && !is_stints(&search, &info))
            search_tree(&search, item->path, &changed);
        else if (S_ISREG(info.st_mode) && is_new(&search, &info))
            strvec_add(&changed, item->path);
        if (changed.count)
            tell_of_changes(run, item->path, S_ISDIR(info.st_mode), &changed, notices);
    }
}

/* Not what the program itself removed. */
static bool was_left_out(const struct assignment *run, const struct manifest *code,
                         const char *path)
{
    AUTO_FREE char *here = path_join(run->folder, path);
    AUTO_FREE char *original = path_join(plan_project(run->plan), path);

    return *path && !file_exists(here) && file_exists(original) && !manifest_provides(code, path);
}

/* As seen from the run's folder. */
static void add_mentioned_paths(const struct assignment *run, const char *text,
                                struct strvec *paths)
{
    AUTO_STRVEC words = {0};

    text_add_path_words(text, &words);
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        const char *inside = *word == '/' ? path_below(run->folder, word) : NULL;
        /* An ordinary word of a message may happen to be the name of an output. */
        if ((*word == '/' && !inside) || !strpbrk(word, "/."))
            continue;
        AUTO_FREE char *path =
            inside ? path_from("", inside) : path_from(plan_subfolder(run->plan), word);
        strvec_add_unique(paths, path);
    }
}

void notice_missing_inputs(const struct assignment *run, const struct manifest *code,
                           const char *last_words, struct strvec *notices)
{
    AUTO_STRVEC paths = {0};

    add_mentioned_paths(run, last_words, &paths);
    for (size_t i = 0, told = 0; i < paths.count && told < NAMES_SHOWN; i++) {
        const char *path = paths.items[i];
        if (!was_left_out(run, code, path))
            continue;
        AUTO_STRBUF pattern = {0};
        add_pattern(&pattern, path);
        AUTO_FREE char *text =
            xformat("%s exists %s, but not in the run's folder: %s. If the program reads it, name "
                    "it in the "
                    "command, or add 'links: [%s]' to stint.yaml",
                    path, path_climb(path) ? "beside the project" : "in the project",
                    path_climb(path) ? "the command does not name it"
                                     : "it counts as an output, or is newer than the frozen code",
                    pattern.data);
        strvec_add_owned(notices, text_printable(text));
        told++;
    }
}

/* The last path on each line with a refusal, since the first may be the script's own. */
static void find_refused(const struct assignment *run, const struct checkout *code,
                         const char *last_words, struct strvec *refused)
{
    AUTO_STRVEC lines = {0};

    strvec_split(&lines, last_words, '\n');
    for (size_t i = 0; i < lines.count; i++) {
        AUTO_STRVEC paths = {0};
        if (strcasestr(lines.items[i], "permission denied"))
            add_mentioned_paths(run, lines.items[i], &paths);
        const struct item *item =
            paths.count ? manifest_find(code->manifest, paths.items[paths.count - 1]) : NULL;
        if (item && shared_code_covers(code->shared, item))
            strvec_add_unique(refused, item->path);
    }
}

static void tell_of_shared(const struct strvec *paths, const char *what, struct strvec *notices)
{
    for (size_t i = 0; i < MIN(paths->count, NAMES_SHOWN); i++) {
        AUTO_STRBUF pattern = {0};
        add_pattern(&pattern, paths->items[i]);
        AUTO_FREE char *text =
            xformat("%s %s. To give each run its own, add 'writable: [%s]' to stint.yaml",
                    paths->items[i], what, pattern.data);
        strvec_add_owned(notices, text_printable(text));
    }
}

void notice_shared_code(const struct assignment *run, const struct checkout *code,
                        const char *last_words, struct strvec *notices)
{
    AUTO_STRVEC refused = {0};
    AUTO_STRVEC forced = {0};

    if (code->shared->obstacle)
        strvec_format(notices, "this run has its own copy of the code despite share_code, since %s",
                      code->shared->obstacle);
    find_refused(run, code, last_words, &refused);
    tell_of_shared(&refused, "is read-only under share_code", notices);
    checkout_find_forced(code, &forced);
    tell_of_shared(&forced, "was made writable and changed, for all the runs that were sharing it",
                   notices);
}

void notice_strays(const struct assignment *run, double seconds, struct strvec *notices)
{
    AUTO_FREE char *root = runs_root(run->plan);
    AUTO_FREE char *above = path_parent(run->folder);
    AUTO_STRVEC names = {0};
    long index;

    /*
     * The listing has a name for each run, so in a large sweep only a long attempt can afford it.
     */
    if (run->plan->run_count > 1 && text_equal(root, above) &&
        (double)run->plan->run_count < FEWEST_LOOKS * (seconds + 0.1))
        folder_list(root, &names, NULL);
    for (size_t i = 0, told = 0; i < names.count && told < NAMES_SHOWN; i++) {
        if (number_parse(names.items[i], &index) || text_equal(names.items[i], "records"))
            continue;
        AUTO_FREE char *text =
            xformat("../%s lies outside the run's folder, in %s, so all runs of the submission "
                    "share it. To give each its own, write below $STINT_RUN_DIR",
                    names.items[i], root);
        strvec_add_owned(notices, text_printable(text));
        told++;
    }
}
