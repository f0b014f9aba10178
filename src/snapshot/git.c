#include "snapshot/git.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "os/environment.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/publish.h"
#include "snapshot/patterns.h"

enum {
    GIT_TIMEOUT = 300,
    SUSPICIOUS_SECONDS = 10
};

static int git_as(struct command how, const char *index, const char *const *words,
                  struct command_result *result, struct error *err)
{
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC env = {0};

    strvec_add_all(&argv, WORDS("git", "-c", "core.fsmonitor=", "-c", "core.splitIndex=false", "-c",
                                "core.hooksPath=/dev/null"));
    strvec_add_all(&argv, words);
    env_inherit(&env);
    /* Inside a git hook these name another repository. */
    env_remove(&env, WORDS("GIT_DIR", "GIT_WORK_TREE", "GIT_PREFIX"), NULL);
    env_set(&env, "GIT_INDEX_FILE", index);
    env_set(&env, "GIT_OPTIONAL_LOCKS", "0");
    how.argv = strvec_words(&argv);
    how.env = &env;
    return command_run(&how, result, err);
}

static int git(const char *folder, const char *index, const char *const *words,
               struct command_result *result, struct error *err)
{
    return git_as((struct command){.cwd = folder, .timeout = GIT_TIMEOUT}, index, words, result,
                  err);
}

int git_ask(const char *folder, const char *input, const char *const *words,
            struct command_result *result, struct error *err)
{
    return git_as((struct command){.cwd = folder, .timeout = GIT_TIMEOUT, .input = input}, NULL,
                  words, result, err);
}

/* git would wait for ever on a .gitignore that is a pipe. */
static int refuse_pipes(const char *root, const char *folder, bool deep, struct patterns *ignored,
                        struct error *err)
{
    AUTO_FREE char *full = path_join(root, folder);
    AUTO_FREE char *file = path_join(full, ".gitignore");
    AUTO_STRVEC names = {0};
    struct stat info;

    if (patterns_add_file(ignored, folder, file, err) < 0)
        return -1;
    if (deep)
        folder_list(full, &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(folder, names.items[i]);
        AUTO_FREE char *child = path_join(root, path);
        if (!text_equal(names.items[i], ".git") && lstat(child, &info) == 0 &&
            S_ISDIR(info.st_mode) && !patterns_match(ignored, path, true) &&
            refuse_pipes(root, path, true, ignored, err) < 0)
            return -1;
    }
    return 0;
}

/* The whole tree is searched for pipes only once git is slow. */
static int run_status(const char *folder, struct command_result *result, struct error *err)
{
    for (bool slow = false;; slow = true) {
        CLEANUP(patterns_free) struct patterns ignored = {0};
        command_result_free(result);
        if (refuse_pipes(folder, "", slow, &ignored, err) < 0)
            return -1;
        int done = git_as(
            (struct command){.cwd = folder, .timeout = slow ? GIT_TIMEOUT : SUSPICIOUS_SECONDS},
            NULL,
            WORDS("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames",
                  "--ignored=matching", "--untracked-files=all", "--ignore-submodules=dirty", "--",
                  "."),
            result, err);
        if (slow || !result->cut_short)
            return done;
    }
}

void git_status_free(struct git_status *status)
{
    string_replace(&status->commit, NULL);
    string_replace(&status->branch, NULL);
    strvec_free(&status->ignored);
    strbuf_free(&status->edited_objects);
}

/* "1 XY N... MODES OBJECTS PATH", or "u" for a conflict. A submodule has S in place of N. */
static void take_edited(const char *record, struct strbuf *objects)
{
    size_t first = *record == '1' ? 6 : 7;
    size_t last = *record == '1' ? 7 : 9;
    AUTO_STRVEC fields = {0};

    strvec_split(&fields, record, ' ');
    for (size_t i = first; fields.count > last && *fields.items[2] == 'N' && i <= last; i++)
        if (fields.items[i][strspn(fields.items[i], "0")])
            strbuf_format(objects, "%s\n", fields.items[i]);
}

/* False if the folder itself is ignored, as a project inside a home folder's repository may be. */
static bool read_status_record(const char *record, const char *prefix, struct git_status *status)
{
    const char *commit = text_after(record, "# branch.oid ");
    const char *branch = text_after(record, "# branch.head ");
    const char *ignored = text_after(record, "! ");

    if (commit && *commit != '(')
        status->commit = xstrdup(commit);
    if (branch && *branch != '(')
        status->branch = xstrdup(branch);
    status->edited = status->edited || !strchr("#!", *record);
    if (*record == '1' || *record == 'u')
        take_edited(record, &status->edited_objects);
    if (!ignored)
        return true;
    AUTO_FREE char *path = xstrndup(ignored, strlen(ignored) - text_ends_with(ignored, "/"));
    const char *below = *prefix ? path_below(prefix, path) : path;
    if (below)
        strvec_add(&status->ignored, below);
    return below && *below && !text_equal(below, "stint.yaml");
}

int git_read_status(const char *folder, struct git_status *status, struct error *err)
{
    AUTO_FREE char *top = path_find_upwards(folder, ".git");
    AUTO_RESULT result = {0};

    if (!top)
        return 0;
    if (run_status(folder, &result, err) < 0)
        return -1;
    status->hash = hash_bytes(strbuf_text(&result.out), result.out.length);
    const char *prefix = path_below(top, folder);
    for (size_t at = 0; at < result.out.length; at += strlen(result.out.data + at) + 1)
        if (!read_status_record(result.out.data + at, prefix, status) && *prefix)
            return 0;
    strvec_sort(&status->ignored);
    return 1;
}

int git_find_objects(const char *folder, const char *commit, const struct strvec *paths,
                     struct strbuf *objects, struct error *err)
{
    AUTO_STRBUF names = {0};
    AUTO_STRVEC lines = {0};
    AUTO_RESULT result = {0};

    for (size_t i = 0; i < paths->count; i++)
        strbuf_format(&names, "%s:./%s\n", commit, paths->items[i]);
    if (git_ask(folder, strbuf_text(&names),
                WORDS("cat-file", "--batch-check=%(objecttype) %(objectname)"), &result, err) < 0)
        return -1;
    strvec_split(&lines, strbuf_text(&result.out), '\n');
    for (size_t i = 0; i < lines.count; i++)
        if (text_after(lines.items[i], "blob "))
            strbuf_format(objects, "%s\n", text_after(lines.items[i], "blob "));
    return 0;
}

char *git_resolve(const char *folder, const char *ref, struct error *err)
{
    AUTO_FREE char *wanted = xformat("%s^{commit}", ref);
    AUTO_RESULT result = {0};

    if (*ref != '-' &&
        git(folder, NULL, WORDS("rev-parse", "--verify", "--quiet", wanted), &result, err) == 0)
        return text_trim(strbuf_take(&result.out));
    if (result.exit_code > 1)
        error_usage(err, "cannot look up '%s' in %s: %s", ref, folder, err->message);
    else
        error_usage(err, "'%s' is no branch or commit of %s", ref, folder);
    return NULL;
}

/* Each record is "160000 COMMIT 0<tab>PATH" for a submodule. */
static int export_submodules(const char *folder, const struct strbuf *listing,
                             const char *destination, struct strvec *submodules, struct error *err)
{
    for (size_t at = 0; at < listing->length; at += strlen(listing->data + at) + 1) {
        const char *rest = text_after(listing->data + at, "160000 ");
        const char *tab = rest ? strchr(rest, '\t') : NULL;
        if (!tab)
            continue;
        AUTO_FREE char *commit = xstrndup(rest, strcspn(rest, " "));
        AUTO_FREE char *source = path_join(folder, tab + 1);
        AUTO_FREE char *target = path_join(destination, tab + 1);
        if (!folder_has(source, ".git")) {
            note("submodule %s is not checked out, so it stays empty", tab + 1);
            continue;
        }
        strvec_add_all(submodules, WORDS(source, commit));
        if (git_export(source, commit, target, submodules, err) < 0)
            return error_wrap(err, "in submodule %s", tab + 1);
    }
    return 0;
}

int git_export(const char *folder, const char *commit, const char *destination,
               struct strvec *submodules, struct error *err)
{
    AUTO_FREE char *top = path_find_upwards(folder, ".git");
    AUTO_FREE char *tree = xformat("%s:%s", commit, top ? path_below(top, folder) : "");
    AUTO_FREE char *index = temporary_name(destination);
    AUTO_FREE char *prefix = xformat("--prefix=%s/", destination);
    AUTO_RESULT unused = {0};
    AUTO_RESULT listing = {0};

    /* An index of our own, not `git archive`, which leaves out what export-ignore names. */
    bool failed =
        folder_make(destination, err) < 0 || chmod(destination, 0700) < 0 ||
        git(top, index, WORDS("read-tree", "--no-sparse-checkout", tree), &unused, err) < 0 ||
        git(top, index, WORDS("checkout-index", "--all", "--force", prefix), &unused, err) < 0 ||
        git(top, index, WORDS("ls-files", "--stage", "-z"), &listing, err) < 0;
    unlink(index);
    return failed ? -1 : export_submodules(folder, &listing.out, destination, submodules, err);
}

int git_trust_unedited(const char *top, const char *index, bool with_submodules,
                       struct strvec *edited, struct error *err)
{
    AUTO_RESULT result = {0};
    AUTO_STRVEC lines = {0};

    /* With core.ignoreStat, a refresh marks each file that it finds unedited. Any other gives 1. */
    if (git(top, index,
            WORDS("-c", "core.ignoreStat=true", "update-index", "--unmerged", "--no-split-index",
                  "--no-untracked-cache", with_submodules ? "--unmerged" : "--ignore-submodules",
                  "--really-refresh"),
            &result, err) < 0 &&
        result.exit_code != 1)
        return -1;
    strvec_split(&lines, strbuf_text(&result.out), '\n');
    for (size_t i = 0; i < lines.count; i++)
        if (strrchr(lines.items[i], ':'))
            strvec_add_owned(
                edited,
                xstrndup(lines.items[i], (size_t)(strrchr(lines.items[i], ':') - lines.items[i])));
    return 0;
}

int git_trust_commit(const char *top, const char *index, const char *commit,
                     const struct strvec *edited, struct error *err)
{
    AUTO_STRBUF trusted = {0};
    AUTO_RESULT unused = {0};
    AUTO_RESULT listing = {0};

    if (git(top, index, WORDS("read-tree", "--no-sparse-checkout", commit), &unused, err) < 0 ||
        git(top, index, WORDS("-c", "core.quotePath=false", "ls-files"), &listing, err) < 0)
        return -1;
    AUTO_STRVEC paths = {0};
    strvec_split(&paths, strbuf_text(&listing.out), '\n');
    for (size_t i = 0; i < paths.count; i++)
        if (*paths.items[i] && !strvec_sorted_has(edited, paths.items[i]))
            strbuf_format(&trusted, "%s\n", paths.items[i]);
    return git_as(
        (struct command){.cwd = top, .timeout = GIT_TIMEOUT, .input = strbuf_text(&trusted)}, index,
        WORDS("update-index", "--assume-unchanged", "--stdin"), &unused, err);
}
