#include "snapshot/git_excerpt.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/publish.h"
#include "snapshot/git.h"
#include "snapshot/objects.h"

#define MOST_COMMITS "1000"

enum {
    LARGEST_EDITS = 10 << 20
};

static char *cache_path(const struct git_excerpt *excerpt)
{
    return store_path(excerpt->store, CACHE_GIT, excerpt->part, hash_text(excerpt->work_tree).hex);
}

/* The key's hash, and then the manifest. */
bool git_excerpt_recall(struct git_excerpt *excerpt)
{
    AUTO_FREE char *path = cache_path(excerpt);
    AUTO_STRBUF text = {0};
    const char *list = file_read(path, &text, NULL) == 0
                           ? text_after(strbuf_text(&text), hash_text(excerpt->key).hex)
                           : NULL;
    bool is_whole = list && manifest_parse(&excerpt->files, list, strlen(list));

    for (size_t i = 0; is_whole && i < excerpt->files.count; i++)
        is_whole = object_keep(excerpt->store, &excerpt->files.items[i].hash);
    if (!is_whole)
        manifest_free(&excerpt->files);
    return is_whole;
}

int git_excerpt_remember(const struct git_excerpt *excerpt)
{
    AUTO_FREE char *path = cache_path(excerpt);
    AUTO_STRBUF text = {0};

    strbuf_add_text(&text, hash_text(excerpt->key).hex);
    manifest_write(&excerpt->files, &text);
    file_publish(path, &text, 0644, DURABLE_BYTES, NULL);
    return 0;
}

/* Through a file of ours, since git would otherwise write in the user's repository. */
static int add_pack(struct git_excerpt *excerpt, const struct strbuf *pack, struct error *err)
{
    AUTO_FREE char *folder = store_temporary(excerpt->store);
    AUTO_FREE char *pack_path = path_join(folder, "objects.pack");
    AUTO_FREE char *index_path = path_join(folder, "objects.idx");
    AUTO_FREE char *pack_name = xformat("objects/pack/%s.pack", excerpt->part);
    AUTO_FREE char *index_name = xformat("objects/pack/%s.idx", excerpt->part);
    AUTO_RESULT unused = {0};
    AUTO_STRBUF index = {0};
    bool failed =
        folder_make(folder, err) < 0 ||
        file_write(pack_path, pack->data, pack->length, 0600, err) < 0 ||
        git_ask(excerpt->work_tree, NULL, WORDS("index-pack", pack_path), &unused, err) < 0 ||
        file_read(index_path, &index, err) < 0 ||
        manifest_add_object(&excerpt->files, excerpt->store, pack_name, pack, err) < 0 ||
        manifest_add_object(&excerpt->files, excerpt->store, index_name, &index, err) < 0;

    tree_remove(folder, NULL);
    return failed ? -1 : 0;
}

/* `listing` has each commit with its parents. One whose parent is left out is "shallow". */
static void take_commits(const char *listing, const char *cut_before, json_t *commits,
                         struct strbuf *objects, struct strbuf *shallow)
{
    AUTO_STRVEC lines = {0};

    strvec_split(&lines, listing, '\n');
    for (size_t i = 0; i < lines.count; i++)
        json_object_setn(commits, lines.items[i], strcspn(lines.items[i], " "), json_true());
    for (size_t i = 0; i < lines.count; i++) {
        AUTO_STRVEC family = {0};
        strvec_split(&family, lines.items[i], ' ');
        bool is_cut = family.count && strstr(cut_before, family.items[0]);
        for (size_t j = 1; j < family.count; j++)
            is_cut = is_cut || !json_object_get(commits, family.items[j]);
        if (family.count)
            strbuf_format(objects, "%s\n", family.items[0]);
        if (is_cut)
            strbuf_format(shallow, "%s\n", family.items[0]);
    }
}

/* In `listing` an annotated tag is followed by its commit, as "COMMIT NAME^{}". */
static void take_refs(const char *listing, const json_t *commits, struct strbuf *objects,
                      struct strbuf *refs)
{
    AUTO_STRVEC lines = {0};

    strvec_split(&lines, listing, '\n');
    for (size_t i = 0; i + 1 < lines.count; i++) {
        const char *line = lines.items[i];
        bool is_annotated = text_ends_with(lines.items[i + 1], "^{}");
        const char *target = is_annotated ? lines.items[++i] : line;
        if (!json_object_getn(commits, target, strcspn(target, " ")))
            continue;
        strbuf_format(refs, "%s\n", line);
        if (is_annotated)
            strbuf_format(objects, "%.*s\n", (int)strcspn(line, " "), line);
    }
}

static char *shallow_commits(const char *work_tree)
{
    AUTO_RESULT place = {0};

    git_ask(work_tree, NULL, WORDS("rev-parse", "--git-path", "shallow"), &place, NULL);
    AUTO_FREE char *name = text_trim(strbuf_take(&place.out));
    AUTO_FREE char *path = path_join(work_tree, name);
    return file_read_text(path) ?: xstrdup("");
}

int git_excerpt_history(struct git_excerpt *excerpt, const char *commit, struct error *err)
{
    const char *tree = excerpt->work_tree;
    AUTO_RESULT history = {0};
    AUTO_RESULT trees = {0};
    AUTO_RESULT names = {0};
    AUTO_RESULT pack = {0};
    AUTO_JSON *commits = json_object();
    AUTO_STRBUF objects = {0};
    AUTO_STRBUF shallow = {0};
    AUTO_STRBUF refs = {0};

    if (git_excerpt_recall(excerpt))
        return 0;
    /* Before the first commit, HEAD is missing. */
    if (git_ask(tree, NULL,
                WORDS("rev-list", "--ignore-missing", "--parents", "-n", MOST_COMMITS,
                      commit ?: "HEAD", "--"),
                &history, err) < 0)
        return -1;
    if (!history.out.length)
        return 0;
    if (git_ask(tree, NULL,
                WORDS("rev-list", "--objects", "--no-walk", "--filter=blob:none", commit ?: "HEAD",
                      "--"),
                &trees, err) < 0 ||
        (git_ask(tree, NULL, WORDS("show-ref", "--dereference"), &names, err) < 0 &&
         names.exit_code != 1))
        return -1;
    AUTO_FREE char *cut_before = shallow_commits(tree);
    take_commits(history.out.data, cut_before, commits, &objects, &shallow);
    take_refs(strbuf_text(&names.out), commits, &objects, &refs);
    strbuf_add(&objects, trees.out.data, trees.out.length);
    /* Plain, so that the pack of the next commit differs from this one in a few places. */
    return git_ask(tree, objects.data,
                   WORDS("pack-objects", "--quiet", "--stdout", "--window=0", "--no-reuse-object",
                         "--compression=0"),
                   &pack, err) < 0 ||
                   add_pack(excerpt, &pack.out, err) < 0 ||
                   manifest_add_object(&excerpt->files, excerpt->store, "packed-refs", &refs, err) <
                       0 ||
                   (shallow.length && manifest_add_object(&excerpt->files, excerpt->store,
                                                          "shallow", &shallow, err) < 0)
               ? -1
               : git_excerpt_remember(excerpt);
}

int git_excerpt_edits(struct git_excerpt *excerpt, struct error *err)
{
    AUTO_RESULT pack = {0};

    if (!*excerpt->key || git_excerpt_recall(excerpt))
        return 0;
    if (git_ask(excerpt->work_tree, excerpt->key,
                WORDS("pack-objects", "--quiet", "--stdout", "--window=0"), &pack, err) < 0)
        return -1;
    if (pack.out.length > LARGEST_EDITS)
        note("git diff will not work in the runs, since the edited files are too large");
    else if (add_pack(excerpt, &pack.out, err) < 0)
        return -1;
    return git_excerpt_remember(excerpt);
}
