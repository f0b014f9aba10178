#include "plugins/container/build.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "core/template.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/publish.h"
#include "os/signals.h"
#include "os/spawn.h"
#include "plugins/container/runtime.h"
#include "snapshot/checkout.h"

enum {
    QUERY_TIMEOUT = 60,
    ID_DIGITS = 16
};

struct build {
    const struct stage_request *request;
    json_t *container;
    const char *builder;
    const struct runtime *runtime;
    char *work; /* A folder that is removed afterwards. */
    char *tag;
    struct strvec arguments;
};

static void build_free(struct build *build)
{
    if (build->work)
        tree_remove(build->work, NULL);
    string_replace(&build->work, NULL);
    string_replace(&build->tag, NULL);
    strvec_free(&build->arguments);
}

/* Standard output is for the submission's id alone. */
static int run_aloud(const char *const *argv, struct error *err)
{
    pid_t pid = spawn(
        &(struct spawn){
            .argv = argv, .out = STDERR_FILENO, .err = STDIO_INHERIT, .dies_with_us = true},
        err);
    int code = pid < 0 ? -1 : status_to_exit_code(wait_for_child(pid));

    return code > 0
               ? error_usage(err, "%s %s exited %d; its output is above", argv[0], argv[1], code)
               : code;
}

static bool has_image(const char *builder, const char *tag)
{
    AUTO_RESULT result = {0};

    return command_run(&(struct command){.argv = WORDS(builder, "image", "inspect", tag),
                                         .timeout = QUERY_TIMEOUT},
                       &result, NULL) == 0;
}

/* The Dockerfile's place in the frozen code, or NULL if the live project is to be used. */
static const char *frozen_dockerfile(const struct build *build)
{
    const struct stage_request *request = build->request;
    const char *inside =
        path_below(plan_project(request->plan), json_get_text(build->container, "build"));
    const struct item *item = inside ? manifest_find(request->code, inside) : NULL;

    return item && item_has_content(item) ? inside : NULL;
}

/* Each as an argument of its own. Only a hash is recorded, since a variable may hold a token. */
static int fill_arguments(struct build *build, struct error *err)
{
    AUTO_JSON *params = stage_common_params(build->request->stage);
    AUTO_STRVEC env = {0};
    const char *name;
    json_t *written;

    env_inherit(&env);
    json_object_foreach (json_object_get(build->container, "build_args"), name, written) {
        AUTO_FREE char *unset = NULL;
        AUTO_FREE char *value = template_expand(json_string_value(written), params, &env, &unset);
        const char *param;
        json_t *items;
        if (unset)
            return error_usage(err,
                               "container: build_args uses $%s, which is not set; export it, or "
                               "write ${%s:-fallback}",
                               unset, unset);
        json_object_foreach (spec_params(build->request->stage->settings), param, items)
            if (!json_object_get(params, param) &&
                template_places(json_string_value(written), param))
                return error_usage(err,
                                   "container: a task has one image, so build_args cannot use "
                                   "{%s}, which is swept",
                                   param);
        strvec_format(&build->arguments, "--build-arg=%s=%s", name, value);
    }
    AUTO_FREE char *all = shell_join(strvec_words(&build->arguments));
    if (build->arguments.count)
        json_set_text(build->container, "built_with", hash_text(all).hex);
    return 0;
}

/* Podman 4.3 keeps the cached layer of `ENV A=$A` when the argument has changed. */
static bool cache_would_mislead(const struct build *build, const char *dockerfile)
{
    AUTO_FREE char *text = build->arguments.count && text_equal(build->builder, "podman")
                               ? file_read_text(dockerfile)
                               : NULL;
    AUTO_STRVEC lines = {0};

    strvec_split(&lines, text ?: "", '\n');
    for (size_t i = 0; i < lines.count; i++)
        for (const char *const *word = WORDS("ENV ", "env "); *word; word++)
            if (text_after(text_trim(lines.items[i]), *word) && strpbrk(lines.items[i], "$\\"))
                return true;
    return false;
}

static int build_image(struct build *build, struct error *err)
{
    const struct stage_request *request = build->request;
    const char *name = json_get_text(build->container, "image");
    /* Otherwise the frozen code is the live project, which also has the ignored files. */
    bool is_past = plan_has_old_code(request->plan) || SPEC_HAS(request->stage->settings, ref);
    const char *frozen = is_past ? frozen_dockerfile(build) : NULL;
    AUTO_FREE char *context =
        frozen ? path_join(build->work, "code") : xstrdup(plan_project(request->plan));
    AUTO_FREE char *file =
        path_join(context, frozen ? frozen : json_get_text(build->container, "build"));
    AUTO_FREE char *id_file = path_join(build->work, "id");
    AUTO_STRVEC argv = {0};

    strvec_add_all(&argv, WORDS(build->builder, "build", "--file", file, "--iidfile", id_file));
    strvec_add_all(&argv, strvec_words(&build->arguments));
    note("building %s with %s", json_get_text(build->container, "build"), build->builder);
    if (frozen && checkout_restore(request->store, request->code, NULL, context, err) < 0)
        return -1;
    if (cache_would_mislead(build, file))
        strvec_add(&argv, "--no-cache");
    strvec_add(&argv, context);
    if (run_aloud(strvec_words(&argv), err) < 0)
        return -1;
    AUTO_FREE char *id = file_read_text(id_file);
    const char *digits = id ? text_after(id, "sha256:") : NULL;
    if (!digits || strspn(digits, "0123456789abcdef") < ID_DIGITS)
        return error_set(err, "%s build did not name its image", build->builder), -1;
    build->tag = xformat("localhost/stint:%.*s", ID_DIGITS, digits);
    if (run_aloud(WORDS(build->builder, "tag", id, build->tag), err) < 0)
        return -1;
    return name && !is_past ? run_aloud(WORDS(build->builder, "tag", id, name), err) : 0;
}

/* For nodes, and for Apptainer, which cannot see the builder's own storage. */
static int export_image(const struct build *build, struct error *err)
{
    bool as_archive = build->runtime->is_engine;
    AUTO_FREE char *kept = store_path(build->request->store, STORE_IMAGE,
                                      strrchr(build->tag, ':') + 1, as_archive ? "tar" : "sif");
    AUTO_FREE char *archive = path_join(build->work, "image.tar");
    AUTO_FREE char *sif = path_join(build->work, "image.sif");
    AUTO_FREE char *source = xformat("docker-archive:%s", archive);

    json_set_text(build->container, as_archive ? "archive" : "image", kept);
    if (file_exists(kept))
        return 0;
    if (run_aloud(WORDS(build->builder, "save", "--output", archive, build->tag), err) < 0 ||
        (!as_archive && run_aloud(WORDS(build->runtime->name, "build", sif, source), err) < 0))
        return -1;
    return file_move(as_archive ? archive : sif, kept, err);
}

/* A rerun gets the very image that the first submission had, while that exists. */
static void reuse(struct build *build, const json_t *earlier)
{
    const char *tag = json_get_text(earlier, "built");

    if (tag &&
        text_equal(json_get_text(earlier, "build"), json_get_text(build->container, "build")) &&
        text_equal(json_get_text(earlier, "built_with"),
                   json_get_text(build->container, "built_with")) &&
        has_image(build->builder, tag))
        build->tag = xstrdup(tag);
}

static int choose_tools(struct build *build, struct error *err)
{
    const char *search = env_own("PATH");
    const char *name = json_get_text(build->container, "image");

    build->runtime = runtime_choose(
        build->container, platform_of(build->request->stage->settings)->is_cluster, search);
    const struct runtime *builder = build->runtime && build->runtime->is_engine
                                        ? build->runtime
                                        : runtime_choose(NULL, false, search);
    AUTO_FREE char *program =
        builder && builder->is_engine ? path_search(builder->name, search) : NULL;
    if (name && image_is_path(name))
        return error_usage(err, "container: with build, image is a name to give it, not a path");
    if (!program || !build->runtime)
        return error_usage(err, "container: build needs Docker or Podman on this host; or build "
                                "the image elsewhere, and name it under image");
    build->builder = builder->name;
    return 0;
}

int container_build(const struct stage_request *request, json_t *container, const json_t *earlier,
                    struct error *err)
{
    CLEANUP(build_free) struct build build = {.request = request, .container = container};
    const char *file = json_get_text(container, "build");
    AUTO_FREE char *beside = store_path(request->store, STORE_IMAGES "/");

    if (choose_tools(&build, err) < 0 || fill_arguments(&build, err) < 0)
        return -1;
    reuse(&build, earlier);
    if (!build.tag && !frozen_dockerfile(&build) && (!file_exists(file) || file_is_folder(file)))
        return error_usage(err, "container: there is no Dockerfile at %s", file);
    if (request->dry_run)
        return 0;
    build.work = temporary_name(beside);
    if (folder_make(build.work, err) < 0 || (!build.tag && build_image(&build, err) < 0))
        return -1;
    json_set_text(container, "runtime", build.runtime->name);
    json_set_text(container, "built", build.tag);
    json_set_text(container, "image", build.tag);
    return platform_of(request->stage->settings)->is_cluster || !build.runtime->is_engine
               ? export_image(&build, err)
               : 0;
}
