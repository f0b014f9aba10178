#include "plugins/environment/locked_build.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "plugins/environment/cache.h"
#include "plugins/environment/recipe.h"
#include "snapshot/checkout.h"
#include "snapshot/objects.h"

extern const char asset_sitecustomize_py[];

struct workshop {
    const struct locked_build *what;
    const struct environment_request *wanted;
    const struct locked_project *found;
    char *root;           /* In the live project. */
    struct recipe files;  /* The manifests and settings, and last the lock. */
    struct strvec locals; /* The paths that they name, as written. */
    size_t climb;         /* The most folders that one of those, or git, goes up. */
    bool has_lock;
};

static void workshop_free(struct workshop *shop)
{
    string_replace(&shop->root, NULL);
    recipe_free(&shop->files);
    strvec_free(&shop->locals);
}

bool locked_file_exists(const struct stage_request *request, const char *inside)
{
    const struct item *item = manifest_find(request->code, inside);

    if (item && item->kind != ITEM_LINKED)
        return true;
    return (!request->code->count || manifest_provides(request->code, inside)) &&
           folder_has(plan_project(request->plan), inside);
}

static void identify_frozen(struct workshop *shop, const char *folder, bool all)
{
    const struct manifest *code = shop->wanted->request->code;

    for (const struct item *item = code->items; item && item < code->items + code->count; item++)
        if (item_has_content(item) && (!*folder || path_below(folder, item->path)) &&
            (all || describes_project(item->path)))
            strbuf_format(&shop->files.identity, "%s %s\n", item->path, item->hash.hex);
}

static void add_local(struct workshop *shop, const char *written, bool is_copied)
{
    const struct stage_request *request = shop->wanted->request;
    AUTO_FREE char *path = path_absolute(shop->root, written);
    const char *inside = path_below(plan_project(request->plan), path);
    const struct item *item = inside ? manifest_find(request->code, inside) : NULL;
    size_t climb = 0;

    if (strstr(written, "://") || *written == '/' || strvec_has(&shop->locals, written))
        return;
    strvec_add(&shop->locals, written);
    for (const char *up = written; (up = strstr(up, "..")); up += 2)
        climb++;
    shop->climb = MAX(shop->climb, climb);
    if (inside && request->code->count && !(item && item->kind == ITEM_LINKED)) {
        if (is_copied)
            identify_frozen(shop, inside, true);
    } else if (file_is_folder(path)) {
        recipe_identify_editable(&shop->files, path);
    } else {
        recipe_identify_live_file(&shop->files, path);
    }
}

/* Both tools write TOML such as `path = "../lib"`, with one source to a line. */
static void find_locals(struct workshop *shop, const char *text)
{
    AUTO_STRVEC lines = {0};

    strvec_split(&lines, text, '\n');
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        bool is_copied = !text_contains_any(line, WORDS("editable = \"", "editable = true",
                                                        "editable=true", "virtual", "registry"));
        for (const char *const *key = WORDS("path", "editable", "directory", "virtual", "registry");
             *key; key++) {
            const char *at = strstr(line, *key);
            if (!at || (at > line && !strchr(" \t{,", at[-1])))
                continue;
            at += strlen(*key);
            at += strspn(at, " =");
            AUTO_FREE char *value =
                *at && strchr("\"'", *at)
                    ? xstrndup(at + 1, (size_t)(strchrnul(at + 1, *at) - at - 1))
                    : NULL;
            if (value)
                add_local(shop, value, is_copied);
        }
    }
}

static int add_file(struct workshop *shop, const char *name, struct error *err)
{
    const struct stage_request *request = shop->wanted->request;
    AUTO_FREE char *path = path_join(shop->root, name);

    if (!locked_file_exists(request, path_below(plan_project(request->plan), path)))
        return 0;
    return recipe_add_file(&shop->files, request, path, err) < 0 ? -1 : 1;
}

static int identify(struct workshop *shop, struct error *err)
{
    const struct stage_request *request = shop->wanted->request;
    struct strbuf *identity = &shop->files.identity;
    const struct environment *below = &shop->wanted->found;

    for (const char *const *name = shop->what->manifests; *name; name++)
        if (add_file(shop, *name, err) < 0)
            return -1;
    /* git often ignores these. */
    if (add_file(shop, ".python-version", err) < 0 || add_file(shop, "uv.toml", err) < 0)
        return -1;
    int locks = add_file(shop, shop->what->lock, err);
    if (locks < 0)
        return -1;
    shop->has_lock = locks;
    /* uv's lock lists every local package; pixi's does not say which are editable. */
    bool lock_tells = shop->has_lock && text_equal(shop->what->tool, "uv");
    for (size_t i = 0; i < shop->files.texts.count; i++)
        if (lock_tells == (shop->has_lock && i + 1 == shop->files.texts.count))
            find_locals(shop, shop->files.texts.items[i]);
    strvec_sort(&shop->locals);
    shop->climb = MAX(shop->climb, (size_t)json_get_long(snapshot_git(request->plan), "climb"));
    strbuf_format(identity, "depth %zu\n", shop->climb);
    identify_frozen(shop, shop->found->root, false);
    request_identify_site(shop->wanted, shop->what->tool, identity);
    strbuf_format(identity, "in %s of %s over %s\n", shop->what->member,
                  request->code->count ? "frozen code" : shop->root,
                  below->built   ? below->built
                  : below->conda ? below->conda
                                 : "nothing");
    for (const char *const *option = shop->what->options; *option; option++)
        strbuf_format(identity, "option %s\n", *option);
    for (const char *const *name = shop->what->variables; *name; name++)
        if (env_own(*name))
            strbuf_format(identity, "%s=%s\n", *name, env_own(*name));
    return 0;
}

/* Deep enough that a path such as ../lib stays inside the prefix. */
static char *source_folder(const struct workshop *shop, const char *prefix)
{
    struct strbuf path = {0};

    strbuf_format(&path, "%s/code", prefix);
    for (size_t i = 0; i < shop->climb; i++)
        strbuf_add_text(&path, "/in");
    return strbuf_take(&path);
}

static int link_if_missing(const struct workshop *shop, const char *copy, const char *written,
                           struct error *err)
{
    AUTO_FREE char *live = path_absolute(shop->root, written);
    AUTO_FREE char *path = path_absolute(copy, written);
    AUTO_FREE char *parent = path_parent(path);

    if (file_exists(path) || !file_exists(live))
        return 0;
    if (folder_make(parent, err) < 0)
        return -1;
    return symlink(live, path) < 0 ? error_errno(err, "cannot link %s", path) : 0;
}

/* Many projects ask git for their version as they are built. */
static int restore_git(const struct stage_request *request, const char *source, struct error *err)
{
    const json_t *git = snapshot_git(request->plan);
    AUTO_FREE char *top = xstrdup(source);
    AUTO_MANIFEST files = {0};

    if (!request->code->count || !json_get_text(git, "snapshot"))
        return 0;
    for (long i = 0; i < json_get_long(git, "climb"); i++)
        string_replace(&top, path_parent(top));
    if (snapshot_load(request->store, json_get_text(git, "snapshot"), &files, err) < 0)
        return -1;
    return checkout_restore(request->store, &files, NULL, top, err);
}

/* The frozen files, with links to what is not frozen: everything, for a run in place. */
static int lay_out(const struct workshop *shop, const char *source, struct error *err)
{
    const struct stage_request *request = shop->wanted->request;
    AUTO_FREE char *copy = path_join(source, shop->found->root);
    AUTO_STRVEC linked = {0};

    if (folder_make(copy, err) < 0 ||
        checkout_restore(request->store, request->code, NULL, source, err) < 0 ||
        restore_git(request, source, err) < 0 ||
        (!request->code->count && folder_list(shop->root, &linked, err) < 0))
        return -1;
    for (size_t i = 0; i < shop->files.paths.count; i++) {
        AUTO_FREE char *path = path_join(copy, path_name(shop->files.paths.items[i]));
        const char *text = shop->files.texts.items[i];
        /* It may be a link to the user's, and the tool may write to it. */
        unlink(path);
        if (file_write(path, text, strlen(text), 0644, err) < 0)
            return -1;
    }
    strvec_add_all(&linked, strvec_words(&shop->locals));
    for (size_t i = 0; i < linked.count; i++)
        if (words_find(WORDS(".venv", ".pixi"), linked.items[i]) < 0 &&
            link_if_missing(shop, copy, linked.items[i], err) < 0)
            return -1;
    return 0;
}

static char *build_script(const char *prefix, const char *work, const void *context,
                          struct error *err)
{
    const struct workshop *shop = context;
    AUTO_FREE char *source = source_folder(shop, prefix);
    AUTO_FREE char *root = path_join(source, shop->found->root);
    AUTO_FREE char *member = path_join(source, shop->what->member);
    AUTO_FREE char *hook = path_join(work, "stint_frozen.py");
    AUTO_STRVEC words = {0};
    struct strbuf script = {0};

    if (lay_out(shop, source, err) < 0 ||
        file_write(hook, asset_sitecustomize_py, strlen(asset_sitecustomize_py), 0644, err) < 0)
        return NULL;
    strbuf_add_text(&script, shop->wanted->preamble);
    strvec_format(&words, "stint_build_%s", shop->what->tool);
    strvec_add_all(&words, WORDS(prefix, root, member, shop->found->activates ? "locked" : ""));
    strvec_add_all(&words, shop->what->options);
    script_add_call(&script, strvec_words(&words));
    if (shop->wanted->request->code->count)
        script_add_call(&script, WORDS("stint_follow_runs", prefix, source, hook));
    return strbuf_take(&script);
}

int locked_build(const struct locked_build *what, struct environment_request *wanted,
                 struct locked_project *found, struct error *err)
{
    const struct stage_request *request = wanted->request;
    CLEANUP(workshop_free) struct workshop shop = {.what = what, .wanted = wanted, .found = found};
    AUTO_STRVEC env = {0};

    shop.root = path_join(plan_project(request->plan), found->root);
    if (identify(&shop, err) < 0)
        return error_wrap(err, "%s", what->tool);
    const char *file = shop.has_lock ? what->lock : path_name(shop.files.paths.items[0]);
    if (request->dry_run) {
        note("the environment for %s would be built, unless it already is", file);
        *found = (struct locked_project){0};
        return 0;
    }
    installer_variables(&env);
    struct hash key = hash_text(shop.files.identity.data);
    struct environment_build build = {file, build_script, &shop, &env};
    AUTO_FREE char *prefix = environment_obtain(request->store, &key, &build, err);
    if (!prefix)
        return -1;
    AUTO_FREE char *source = source_folder(&shop, prefix);
    found->prefix = request_keep(wanted, prefix);
    found->source = request_keep(wanted, source);
    found->key = request_keep(wanted, key.hex);
    return 0;
}
