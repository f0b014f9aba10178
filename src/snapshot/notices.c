#include "snapshot/notices.h"

#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "snapshot/ignored.h"
#include "store/records.h"

enum {
    NAMES_SHOWN = 3,
    RUNS_THAT_LOOK = 100
};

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

static bool is_since(struct timespec time, struct timespec since)
{
    return time.tv_sec != since.tv_sec ? time.tv_sec > since.tv_sec : time.tv_nsec >= since.tv_nsec;
}

void notice_shared_writes(const struct assignment *run, const struct manifest *items,
                          struct timespec since, struct strvec *notices)
{
    for (size_t i = 0, told = 0; i < items->count && told < NAMES_SHOWN; i++) {
        const struct item *item = &items->items[i];
        if (item->kind != ITEM_LINKED ||
            (item->sharing != SHARE_LINK && item->sharing != SHARE_CLONE))
            continue;
        AUTO_FREE char *path = path_join(run->folder, item->path);
        AUTO_FREE char *original = file_read_link(path);
        struct stat info;
        if (!original || lstat(original, &info) < 0 || !is_since(info.st_ctim, since) ||
            path_is_data(item->path))
            continue;
        AUTO_STRBUF pattern = {0};
        add_pattern(&pattern, item->path);
        AUTO_FREE char *text = xformat(
            "your own %s changed during this run, which has a link to it. To start each run "
            "without it, add 'outputs: [%s]' to stint.yaml; to allow this, 'links: [%s]'%s",
            item->path, pattern.data, pattern.data,
            S_ISREG(info.st_mode) ? "; or raise copy_limit" : "");
        strvec_add_owned(notices, text_printable(text));
        told++;
    }
}

/* Not what the program itself removed. */
static bool was_left_out(const struct assignment *run, const struct manifest *code,
                         const char *path)
{
    return *path && !folder_has(run->folder, path) && folder_has(plan_project(run->plan), path) &&
           !manifest_provides(code, path);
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

void notice_strays(const struct assignment *run, struct strvec *notices)
{
    AUTO_FREE char *root = runs_root(run->plan);
    AUTO_FREE char *above = path_parent(run->folder);
    AUTO_STRVEC names = {0};
    long index;

    /* The listing has a name for each run that has started, so only the first can afford it. */
    if (run->plan->run_count > 1 && text_equal(root, above) && run->index <= RUNS_THAT_LOOK)
        folder_list(root, &names, NULL);
    for (size_t i = 0, told = 0; i < names.count && told < NAMES_SHOWN; i++) {
        if (number_parse(names.items[i], &index) || text_equal(names.items[i], RECORDS))
            continue;
        AUTO_FREE char *text =
            xformat("../%s lies outside the run's folder, in %s, so all runs of the submission "
                    "share it. To give each its own, write below $STINT_RUN_DIR",
                    names.items[i], root);
        strvec_add_owned(notices, text_printable(text));
        told++;
    }
}
