#include "snapshot/git.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/publish.h"
#include "os/spawn.h"

enum {
    GIT_TIMEOUT = 300
};

static int git(const char *folder, const char *index, const char *const *words,
               struct command_result *result, struct error *err)
{
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC env = {0};

    strvec_add_all(&argv, WORDS("git", "-c", "core.fsmonitor=", "-c", "core.splitIndex=false"));
    strvec_add_all(&argv, words);
    env_inherit(&env);
    /* Inside a git hook these name another repository. */
    env_remove(&env, WORDS("GIT_DIR", "GIT_WORK_TREE", "GIT_PREFIX"), NULL);
    env_set(&env, "GIT_INDEX_FILE", index);
    env_set(&env, "GIT_OPTIONAL_LOCKS", "0");
    return command_run(
        &(struct command){
            .argv = strvec_words(&argv), .env = &env, .cwd = folder, .timeout = GIT_TIMEOUT},
        result, err);
}

void git_status_free(struct git_status *status)
{
    string_replace(&status->commit, NULL);
    string_replace(&status->branch, NULL);
    strvec_free(&status->ignored);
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
    if (git(folder, NULL,
            WORDS("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames",
                  "--ignored=matching", "--untracked-files=all", "--ignore-submodules=dirty", "--",
                  "."),
            &result, err) < 0)
        return -1;
    const char *prefix = path_below(top, folder);
    for (size_t at = 0; at < result.out.length; at += strlen(result.out.data + at) + 1)
        if (!read_status_record(result.out.data + at, prefix, status) && *prefix)
            return 0;
    strvec_sort(&status->ignored);
    return 1;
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
                             const char *destination, struct error *err)
{
    for (size_t at = 0; at < listing->length; at += strlen(listing->data + at) + 1) {
        const char *rest = text_after(listing->data + at, "160000 ");
        const char *tab = rest ? strchr(rest, '\t') : NULL;
        if (!tab)
            continue;
        AUTO_FREE char *commit = xstrndup(rest, strcspn(rest, " "));
        AUTO_FREE char *source = path_join(folder, tab + 1);
        AUTO_FREE char *marker = path_join(source, ".git");
        AUTO_FREE char *target = path_join(destination, tab + 1);
        if (!file_exists(marker))
            note("submodule %s is not checked out, so it stays empty", tab + 1);
        else if (git_export(source, commit, target, err) < 0)
            return error_wrap(err, "in submodule %s", tab + 1);
    }
    return 0;
}

int git_export(const char *folder, const char *commit, const char *destination, struct error *err)
{
    AUTO_FREE char *top = path_find_upwards(folder, ".git");
    AUTO_FREE char *tree = xformat("%s:%s", commit, top ? path_below(top, folder) : "");
    AUTO_FREE char *index = temporary_name(destination);
    AUTO_FREE char *prefix = xformat("--prefix=%s/", destination);
    AUTO_RESULT unused = {0};
    AUTO_RESULT listing = {0};

    /* An index of our own, not `git archive`, which leaves out what export-ignore names. */
    bool failed =
        folder_make(destination, err) < 0 ||
        git(top, index, WORDS("read-tree", "--no-sparse-checkout", tree), &unused, err) < 0 ||
        git(top, index, WORDS("checkout-index", "--all", "--force", prefix), &unused, err) < 0 ||
        git(top, index, WORDS("ls-files", "--stage", "-z"), &listing, err) < 0;
    unlink(index);
    return failed ? -1 : export_submodules(folder, &listing.out, destination, err);
}
