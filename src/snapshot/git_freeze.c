#include "snapshot/git_freeze.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "snapshot/git.h"
#include "snapshot/git_excerpt.h"
#include "snapshot/objects.h"

enum {
    SHA256_DIGITS = 64,
    LARGEST_EDIT = 10 << 20,
    MOST_EDITS = 200
};

struct freezer {
    const struct git_freeze_request *request;
    struct frozen_git *frozen;
    const char *top; /* Where the snapshot's paths start. */
    struct manifest files;
    struct error *err;
};

struct repository {
    const char *work_tree;
    const char *commit; /* NULL for the working files. */
    char *own;          /* Its git folder, and the one that it shares with other worktrees. */
    char *common;
    struct strbuf refs; /* As in packed-refs. */
    json_t *ref_names;
};

static void repository_free(struct repository *repo)
{
    free(repo->own);
    free(repo->common);
    strbuf_free(&repo->refs);
    json_decref(repo->ref_names);
}

static char *read_in(const char *folder, const char *name)
{
    AUTO_FREE char *path = path_join(folder, name);

    return file_read_text(path);
}

/* Follows a file that holds a path, as git does for worktrees and submodules. */
static char *resolve(const char *folder, const char *name, const char *lead, const char *otherwise)
{
    AUTO_FREE char *text = read_in(folder, name);
    const char *named = text ? text_after(text, lead) : NULL;
    AUTO_FREE char *path = path_join(folder, named ? named : otherwise);

    return realpath(path, NULL);
}

static char *place_of(const struct freezer *freezer, const struct repository *repo,
                      const char *name)
{
    return path_join(path_below(freezer->top, repo->work_tree), name);
}

static int add_bytes(struct freezer *freezer, const struct repository *repo, const char *name,
                     const struct strbuf *content)
{
    AUTO_FREE char *path = place_of(freezer, repo, name);

    return manifest_add_object(&freezer->files, freezer->request->store, path, content,
                               freezer->err);
}

static int add_text(struct freezer *freezer, const struct repository *repo, const char *name,
                    const char *text)
{
    AUTO_STRBUF content = {0};

    strbuf_add_text(&content, text);
    return add_bytes(freezer, repo, name, &content);
}

/* Does nothing if there is no such file. */
static int add_copy(struct freezer *freezer, const struct repository *repo, const char *name,
                    const char *folder, const char *source)
{
    AUTO_FREE char *path = path_join(folder, source);
    AUTO_STRBUF content = {0};
    struct stat info;

    if (lstat(path, &info) < 0 || !S_ISREG(info.st_mode) || info.st_size > LARGEST_EDIT)
        return 0;
    if (file_read(path, &content, freezer->err) < 0 || add_bytes(freezer, repo, name, &content) < 0)
        return -1;
    if (info.st_mode & S_IXUSR)
        freezer->files.items[freezer->files.count - 1].kind = ITEM_PROGRAM;
    freezer->files.items[freezer->files.count - 1].withheld = path_withheld(folder, source);
    return 0;
}

/* The first value of a name stands. */
static void add_ref(struct repository *repo, const char *name, const char *value, size_t length)
{
    if (!json_object_get(repo->ref_names, name) && length &&
        length == strspn(value, "0123456789abcdef"))
        strbuf_format(&repo->refs, "%.*s %s\n", (int)length, value, name);
    json_object_set_nocheck(repo->ref_names, name, json_true());
}

static int add_loose_refs(struct freezer *freezer, struct repository *repo, const char *folder)
{
    AUTO_FREE char *full = path_join(repo->common, folder);
    AUTO_STRVEC names = {0};

    folder_list(full, &names, NULL);
    strvec_sort(&names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *name = path_join(folder, names.items[i]);
        AUTO_FREE char *value = read_in(repo->common, name);
        AUTO_FREE char *copy = path_join(".git", name);
        if (text_ends_with(name, ".lock"))
            continue;
        if (!value ? add_loose_refs(freezer, repo, name) < 0
                   : text_after(value, "ref:") && !freezer->request->scan->is_for_a_host &&
                         add_copy(freezer, repo, copy, repo->common, name) < 0)
            return -1;
        if (value)
            add_ref(repo, name, value, strlen(value));
    }
    return 0;
}

/* Read here, as a call to git would cost each submission as much again as its `git status`. */
static int read_refs(struct freezer *freezer, struct repository *repo)
{
    AUTO_STRVEC lines = {0};

    if (folder_has(repo->common, "reftable"))
        return error_set(freezer->err,
                         "%s keeps its refs in a reftable; 'links: [.git]' shares it as it is",
                         repo->work_tree);
    /* Loose ones first: git packs a ref before it removes its file. */
    if (add_loose_refs(freezer, repo, "refs") < 0)
        return -1;
    AUTO_FREE char *packed = read_in(repo->common, "packed-refs");
    strvec_split(&lines, packed ? packed : "", '\n');
    for (size_t i = 0; i < lines.count; i++) {
        const char *space = strchr(lines.items[i], ' ');
        if (space && *lines.items[i] != '#')
            add_ref(repo, space + 1, lines.items[i], (size_t)(space - lines.items[i]));
    }
    return 0;
}

static int add_head(struct freezer *freezer, const struct repository *repo, bool is_project)
{
    if (!repo->commit)
        return add_copy(freezer, repo, ".git/HEAD", repo->own, "HEAD");
    AUTO_FREE char *branch = xformat("%s refs/heads/%s\n", repo->commit, freezer->request->ref);
    AUTO_FREE char *head = is_project && strstr(strbuf_text(&repo->refs), branch)
                               ? xformat("ref: refs/heads/%s\n", freezer->request->ref)
                               : xformat("%s\n", repo->commit);
    return add_text(freezer, repo, ".git/HEAD", head);
}

/* `special` get a backslash. Neither a pattern nor a setting can hold a line break as it is. */
static void add_escaped(struct strbuf *out, const char *text, const char *special,
                        const char *line_break)
{
    for (; *text; text++) {
        if (*text == '\n')
            strbuf_add_text(out, line_break);
        else
            strbuf_format(out, "%s%c", strchr(special, *text) ? "\\" : "", *text);
    }
}

/* The user's settings are included and not copied, since a remote's address may hold a token. */
static int add_config(struct freezer *freezer, const struct repository *repo)
{
    bool is_sha256 = strcspn(strbuf_text(&repo->refs), " ") == SHA256_DIGITS;
    AUTO_STRBUF text = {0};

    if (freezer->request->scan->is_for_a_host) {
        strbuf_add_text(&text, "[submodule]\n\tactive = .\n");
    } else {
        strbuf_add_text(&text, "[include]\n\tpath = \"");
        add_escaped(&text, repo->common, "\\\"", "\\n");
        strbuf_add_text(&text, "/config\"\n");
    }
    strbuf_format(&text,
                  "[core]\n\trepositoryformatversion = %d\n\tbare = false\n"
                  "\tfsmonitor =\n\tsplitIndex = false\n\tuntrackedCache = false\n"
                  "[gc]\n\tauto = 0\n%s",
                  is_sha256, is_sha256 ? "[extensions]\n\tobjectformat = sha256\n" : "");
    return add_bytes(freezer, repo, ".git/config", &text);
}

/* To git a link is no folder, so the pattern "data/" would not cover the run's `data`. */
static int add_exclude(struct freezer *freezer, const struct repository *repo)
{
    const struct scan *scan = freezer->request->scan;
    AUTO_FREE char *own = read_in(repo->common, "info/exclude");
    AUTO_STRBUF text = {0};

    strbuf_format(&text, "%s\n", own ? own : "");
    for (size_t i = 0; i < scan->manifest.count; i++) {
        const struct item *item = &scan->manifest.items[i];
        if (item->kind != ITEM_LINKED || strvec_sorted_has(&scan->large, item->path))
            continue;
        AUTO_FREE char *full = path_absolute(freezer->request->project, item->path);
        const char *below = path_below(repo->work_tree, full);
        if (!below)
            continue;
        strbuf_add_char(&text, '/');
        add_escaped(&text, below, "\\*?[ ", "?");
        strbuf_add_char(&text, '\n');
    }
    return add_bytes(freezer, repo, ".git/info/exclude", &text);
}

/* For a project that is part of a larger repository: what git looks at in the rest of it. */
static int add_surroundings(struct freezer *freezer, const struct repository *repo,
                            struct strvec *paths)
{
    const char *project = path_below(freezer->top, freezer->request->project);

    for (const char *end = project; end; end = strchr(end + 1, '/'))
        for (const char *const *name = WORDS(".gitignore", ".gitattributes", ".gitmodules"); *name;
             name++)
            strvec_format(paths, "%.*s%s%s", (int)(end - project), project,
                          end > project ? "/" : "", *name);
    for (size_t i = paths->count, added = 0; i-- > 0 && added < MOST_EDITS;) {
        const char *path = paths->items[i];
        if (path_below(project, path))
            continue;
        AUTO_FREE char *full = path_join(freezer->top, path);
        bool is_linked = false;
        for (size_t j = 0; j < freezer->request->scan->manifest.count; j++) {
            const char *item = freezer->request->scan->manifest.items[j].path;
            AUTO_FREE char *beside =
                path_climb(item) ? path_absolute(freezer->request->project, item) : NULL;
            is_linked = is_linked || (beside && path_below(beside, full));
        }
        if (!is_linked && add_copy(freezer, repo, path, freezer->top, path) < 0)
            return -1;
        added++;
    }
    return 0;
}

static int make_index(const struct freezer *freezer, const struct repository *repo, const char *own,
                      bool is_larger, struct strbuf *index, struct strvec *edited)
{
    AUTO_FREE char *copy = store_temporary(freezer->request->store);
    AUTO_FREE char *folder = path_parent(copy);
    struct error *err = freezer->err;
    struct stat info;
    bool failed = folder_make(folder, err) < 0;

    if (repo->commit) {
        const char *project = path_below(repo->work_tree, freezer->request->project);
        const struct strvec *laid = &freezer->request->scan->laid;
        AUTO_STRVEC paths = {0};
        for (size_t i = 0; project && i < laid->count; i++)
            strvec_format(&paths, "%s%s%s", project, *project ? "/" : "", laid->items[i]);
        strvec_sort(&paths);
        failed = failed || git_trust_commit(repo->work_tree, copy, repo->commit, &paths, err) < 0;
    } else {
        /* git goes by the index's own time to tell which files it must read. */
        failed = failed || (stat(own, &info) < 0 && error_errno(err, "cannot read %s", own) < 0) ||
                 file_read(own, index, err) < 0 ||
                 file_write(copy, index->data, index->length, 0600, err) < 0;
        if (!failed)
            utimensat(AT_FDCWD, copy, (struct timespec[]){info.st_atim, info.st_mtim}, 0);
        failed = failed || git_trust_unedited(repo->work_tree, copy, is_larger, edited, err) < 0;
    }
    strbuf_set_length(index, 0);
    failed = failed || file_read(copy, index, err) < 0;
    unlink(copy);
    return failed ? -1 : 0;
}

/* While the user's index and the list of edits stay the same, so does ours. */
static char *index_key(const struct freezer *freezer, const char *own)
{
    struct stat info;

    return stat(own, &info) < 0 ? NULL
                                : xformat("%s %ld %ld %ld.%ld ", freezer->request->scan->status.hex,
                                          (long)info.st_ino, (long)info.st_size,
                                          info.st_ctim.tv_sec, info.st_ctim.tv_nsec);
}

static void take_excerpt(struct freezer *freezer, const struct repository *repo,
                         struct git_excerpt *excerpt)
{
    for (size_t i = 0; i < excerpt->files.count; i++) {
        const struct item *file = &excerpt->files.items[i];
        AUTO_FREE char *name = path_join(".git", file->path);
        AUTO_FREE char *path = place_of(freezer, repo, name);
        manifest_add_like(&freezer->files, file, path);
    }
    manifest_free(&excerpt->files);
}

static int add_index(struct freezer *freezer, const struct repository *repo)
{
    const struct git_freeze_request *request = freezer->request;
    bool is_project = text_equal(repo->work_tree, request->project);
    bool is_larger = !path_below(request->project, repo->work_tree);
    AUTO_FREE char *own = path_join(repo->own, "index");
    AUTO_FREE char *key = is_project && !repo->commit ? index_key(freezer, own) : NULL;
    struct git_excerpt known = {request->store, repo->work_tree, "index", .key = key};
    AUTO_STRBUF index = {0};
    AUTO_STRVEC edited = {0};

    if (!repo->commit && !file_exists(own))
        return 0;
    bool is_new = !key || !git_excerpt_recall(&known);
    bool failed = is_new && (make_index(freezer, repo, own, is_larger, &index, &edited) < 0 ||
                             manifest_add_object(&known.files, known.store, "index", &index,
                                                 freezer->err) < 0);
    if (is_new && key && !failed)
        git_excerpt_remember(&known);
    take_excerpt(freezer, repo, &known);
    if (failed)
        return -1;
    return is_larger ? add_surroundings(freezer, repo, &edited) : 0;
}

static int borrow_objects(struct freezer *freezer, const struct repository *repo)
{
    AUTO_FREE char *objects = xformat("%s/objects\n", repo->common);

    return add_bytes(freezer, repo, ".git/packed-refs", &repo->refs) < 0 ||
                   add_text(freezer, repo, ".git/objects/info/alternates", objects) < 0
               ? -1
               : add_copy(freezer, repo, ".git/shallow", repo->common, "shallow");
}

static int list_edited(const struct freezer *freezer, const struct repository *repo,
                       struct strbuf *objects)
{
    const struct git_freeze_request *request = freezer->request;
    CLEANUP(git_status_free) struct git_status status = {0};

    if (repo->commit)
        return request->scan->laid.count && path_below(repo->work_tree, request->project)
                   ? git_find_objects(request->project, repo->commit, &request->scan->laid, objects,
                                      freezer->err)
                   : 0;
    bool is_project = text_equal(repo->work_tree, request->project);
    if (!is_project && git_read_status(repo->work_tree, &status, freezer->err) < 0)
        return -1;
    strbuf_add_text(
        objects, (is_project ? request->scan->edited_objects : status.edited_objects.data) ?: "");
    return 0;
}

static int copy_objects(struct freezer *freezer, const struct repository *repo)
{
    AUTO_FREE char *head = repo->commit ? xstrdup(repo->commit) : read_in(repo->own, "HEAD");
    AUTO_FREE char *shallow = read_in(repo->common, "shallow");
    AUTO_FREE char *state =
        xformat("%s\n%s%s", head ?: "", strbuf_text(&repo->refs), shallow ?: "");
    AUTO_STRBUF edited = {0};
    AUTO_FREE char *packs = place_of(freezer, repo, ".git/objects/pack");
    struct git_excerpt history = {freezer->request->store, repo->work_tree, "history",
                                  .key = state};
    bool failed = list_edited(freezer, repo, &edited) < 0;
    struct git_excerpt edits = {freezer->request->store, repo->work_tree, "edits",
                                .key = strbuf_text(&edited)};

    failed = failed || git_excerpt_history(&history, repo->commit, freezer->err) < 0 ||
             git_excerpt_edits(&edits, freezer->err) < 0;
    if (!history.files.count && !edits.files.count)
        manifest_add(&freezer->files, ITEM_FOLDER, packs);
    take_excerpt(freezer, repo, &history);
    take_excerpt(freezer, repo, &edits);
    return failed ? -1 : 0;
}

static int add_repository(struct freezer *freezer, const char *work_tree, const char *commit)
{
    const struct git_freeze_request *request = freezer->request;
    CLEANUP(repository_free)
    struct repository repo = {.work_tree = work_tree, .commit = commit, .ref_names = json_object()};
    const char *inside = path_below(request->project, work_tree);
    AUTO_FREE char *in_code = inside ? path_join(inside, ".git") : NULL;

    repo.own = resolve(work_tree, ".git", "gitdir: ", ".git");
    repo.common = repo.own ? resolve(repo.own, "commondir", "", "") : NULL;
    if (!repo.common)
        return error_errno(freezer->err, "cannot find the repository of %s", work_tree);
    strvec_add_unique(&freezer->frozen->folders, repo.common);
    if (in_code && manifest_provides(&request->scan->manifest, in_code))
        return 0;
    AUTO_FREE char *refs = place_of(freezer, &repo, ".git/refs");
    AUTO_FREE char *git = place_of(freezer, &repo, ".git");
    mode_t withheld = path_withheld(work_tree, ".git") | path_withheld(repo.common, "");
    manifest_add(&freezer->files, ITEM_FOLDER, refs);
    if (withheld)
        manifest_add(&freezer->files, ITEM_FOLDER, git)->withheld = withheld;
    return read_refs(freezer, &repo) < 0 || add_head(freezer, &repo, !inside || !*inside) < 0 ||
                   add_config(freezer, &repo) < 0 || add_exclude(freezer, &repo) < 0 ||
                   (request->scan->is_for_a_host ? copy_objects : borrow_objects)(freezer, &repo) <
                       0 ||
                   add_copy(freezer, &repo, ".git/info/attributes", repo.common,
                            "info/attributes") < 0
               ? -1
               : add_index(freezer, &repo);
}

static int add_repositories(struct freezer *freezer, bool has_top)
{
    const struct git_freeze_request *request = freezer->request;
    const struct strvec *nested = &request->scan->repositories;

    if (has_top &&
        add_repository(freezer, freezer->top, request->ref ? request->scan->commit : NULL) < 0)
        return -1;
    for (size_t i = 0; i < nested->count; i++) {
        AUTO_FREE char *work_tree = path_join(request->project, nested->items[i]);
        if (add_repository(freezer, work_tree, NULL) < 0)
            return -1;
    }
    for (size_t i = 0; i < request->submodules->count; i += 2)
        if (add_repository(freezer, request->submodules->items[i],
                           request->submodules->items[i + 1]) < 0)
            return -1;
    return 0;
}

int git_freeze(const struct git_freeze_request *request, struct frozen_git *frozen,
               struct error *err)
{
    AUTO_FREE char *top =
        request->scan->in_git ? path_find_upwards(request->project, ".git") : NULL;
    struct freezer freezer = {request, frozen, top ? top : request->project, .err = err};
    AUTO_STRBUF text = {0};
    int result = add_repositories(&freezer, top);
    AUTO_MANIFEST files = freezer.files;

    if (result < 0 || !frozen->folders.count)
        return result;
    for (const char *c = path_below(freezer.top, request->project); c && *c; c = strchr(c + 1, '/'))
        frozen->climb++;
    manifest_sort(&files);
    manifest_write(&files, &text);
    frozen->snapshot = hash_bytes(strbuf_text(&text), text.length);
    return snapshot_keep(request->store, &frozen->snapshot)
               ? 0
               : snapshot_add(request->store, &files, &text, err);
}
