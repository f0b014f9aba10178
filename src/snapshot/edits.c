#include "snapshot/edits.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "snapshot/git.h"

/* One file in one of the three trees. A link's bytes are its target. */
struct version {
    bool exists;
    bool is_link;
    mode_t mode;
    struct strbuf bytes;
};

static void version_free(struct version *version)
{
    strbuf_free(&version->bytes);
}

static struct version version_at(const char *path)
{
    struct version version = {0};
    struct stat info;

    if (lstat(path, &info) < 0 || S_ISDIR(info.st_mode))
        return version;
    AUTO_FREE char *target = file_read_link(path);
    version = (struct version){.exists = true, .is_link = target, .mode = info.st_mode & 0777};
    if (target)
        strbuf_add_text(&version.bytes, target);
    else
        file_read(path, &version.bytes, NULL);
    return version;
}

static bool are_same(const struct version *one, const struct version *other)
{
    return one->exists == other->exists && one->bytes.length == other->bytes.length &&
           memcmp(strbuf_text(&one->bytes), strbuf_text(&other->bytes), one->bytes.length) == 0;
}

static int put(const struct version *version, const char *path, struct error *err)
{
    AUTO_FREE char *folder = path_parent(path);

    unlink(path);
    if (!version->exists)
        return 0;
    if (folder_make(folder, err) < 0)
        return -1;
    if (version->is_link)
        return symlink(version->bytes.data, path) < 0 ? error_errno(err, "cannot link %s", path)
                                                      : 0;
    return file_write(path, version->bytes.data, version->bytes.length, version->mode, err);
}

/* Both are relative to the project, which may be a part of its repository. */
static int list_edits(const char *project, struct strvec *names, struct error *err)
{
    const char *const *listings[] = {WORDS("diff-index", "--name-only", "-z", "--relative",
                                           "--no-renames", "--ignore-submodules=dirty", "HEAD"),
                                     WORDS("ls-files", "--others", "--exclude-standard", "-z")};

    for (size_t i = 0; i < COUNT_OF(listings); i++) {
        AUTO_RESULT listed = {0};
        if (git_ask(project, NULL, listings[i], &listed, err) < 0)
            return -1;
        for (size_t at = 0; at < listed.out.length; at += strlen(listed.out.data + at) + 1)
            strvec_add(names, listed.out.data + at);
    }
    return 0;
}

static struct version version_in_head(const char *project, const char *name)
{
    AUTO_FREE char *object = xformat("HEAD:./%s", name);
    AUTO_RESULT shown = {0};
    struct version version = {.mode = 0600};

    version.exists =
        git_ask(project, NULL, WORDS("cat-file", "--filters", object), &shown, NULL) == 0;
    strbuf_add(&version.bytes, strbuf_text(&shown.out), version.exists ? shown.out.length : 0);
    return version;
}

static int apply_one(const struct edits_request *request, const char *name, struct error *err)
{
    AUTO_FREE char *live_path = path_join(request->project, name);
    AUTO_FREE char *path = path_join(request->export, name);
    AUTO_FREE char *base_path = xformat("%s.base", request->export);
    CLEANUP(version_free) struct version live = version_at(live_path);
    CLEANUP(version_free) struct version theirs = version_at(path);
    CLEANUP(version_free) struct version base = version_in_head(request->project, name);
    AUTO_RESULT unused = {0};

    if (are_same(&theirs, &base) || are_same(&theirs, &live))
        return put(&live, path, err);
    if (are_same(&live, &base))
        return 0;
    bool merged =
        live.exists && theirs.exists && !live.is_link && !theirs.is_link &&
        put(&base, base_path, NULL) == 0 && base.exists &&
        git_ask(request->project, NULL, WORDS("merge-file", "--quiet", path, base_path, live_path),
                &unused, NULL) == 0;
    unlink(base_path);
    return merged ? 0
                  : error_usage(err,
                                "your edits to %s conflict with %s; commit or stash that file, or "
                                "drop --with-edits",
                                name, request->ref);
}

int edits_apply(const struct edits_request *request, struct strvec *changed, struct error *err)
{
    AUTO_STRVEC names = {0};

    if (list_edits(request->project, &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        const struct item *item = manifest_find(request->live, names.items[i]);
        bool is_code = item && (item_has_content(item) || item->kind == ITEM_SYMLINK);
        if (!is_code && folder_has(request->project, names.items[i])) {
            if (item || manifest_provides(request->live, names.items[i]))
                note("warning: %s is large, linked or a submodule, so its edits are left out",
                     names.items[i]);
            continue;
        }
        if (apply_one(request, names.items[i], err) < 0)
            return -1;
        strvec_add(changed, names.items[i]);
    }
    return 0;
}
