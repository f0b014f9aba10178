#include "plugins/container/prepare.h"

#include <string.h>

#include "core/template.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/path.h"
#include "plugins/container/build.h"
#include "plugins/container/runtime.h"

struct draft {
    const struct stage_request *request;
    json_t *container;
    const char *base; /* Of relative paths. */
    bool on_cluster;
};

/* Expands the member's variables; {parameters} stay for each run to fill in. */
static int settle(const struct draft *draft, json_t *object, const char *key, bool is_path,
                  struct error *err)
{
    const char *written = json_get_text(object, key);
    AUTO_FREE char *text = written ? template_expand_here(written, written, err) : NULL;

    if (!text)
        return written ? error_wrap(err, "container") : 0;
    if (!*text || *text == '-')
        return error_usage(err, "container: %s stands for '%s', which names nothing", written,
                           text);
    if (is_path || image_is_path(text))
        string_replace(&text, path_absolute(draft->base, text));
    json_set_text(object, key, text);
    return 0;
}

static bool must_exist_now(const struct draft *draft, const char *path)
{
    return !draft->request->follows_others && !strchr(path, '{');
}

static int settle_mounts(const struct draft *draft, struct error *err)
{
    size_t i;
    json_t *mount;

    json_array_foreach (json_object_get(draft->container, "mounts"), i, mount) {
        if (settle(draft, mount, "source", true, err) < 0 ||
            settle(draft, mount, "target", true, err) < 0)
            return -1;
        const char *source = json_get_text(mount, "source");
        /* A compute node may have disks that this host lacks. */
        if (!draft->on_cluster && must_exist_now(draft, source) && !file_exists(source))
            return error_usage(err, "container: cannot mount %s, which does not exist", source);
    }
    return 0;
}

/* "images/base" is a registry's name, unless there is such a sandbox folder. */
static void notice_sandbox(const struct draft *draft)
{
    AUTO_FREE char *folder = path_absolute(draft->base, json_get_text(draft->container, "image"));
    AUTO_FREE char *mark = path_join(folder, ".singularity.d");

    if (file_is_folder(mark))
        json_set_text(draft->container, "image", folder);
}

static int check_runtime(const struct draft *draft, struct error *err)
{
    const char *image = json_get_text_or(draft->container, "image", "");
    const struct runtime *runtime =
        runtime_choose(draft->container, draft->on_cluster, env_own("PATH"));
    AUTO_FREE char *program = runtime ? path_search(runtime->name, env_own("PATH")) : NULL;
    bool is_file = *image && image_is_path(image);

    if (is_file && runtime && runtime->is_engine)
        return error_usage(err,
                           "container: %s takes an image's name, and %s is a path; use "
                           "runtime: apptainer",
                           runtime->name, image);
    if (is_file && !draft->on_cluster && must_exist_now(draft, image) && !file_exists(image))
        return error_usage(err, "container: there is no image %s", image);
    if (is_file && must_exist_now(draft, image) && !file_exists(image))
        note("the image %s is not on this host, so it must be on each node's own disk", image);
    if (program || draft->on_cluster || spec_modules(draft->request->stage->settings))
        return 0;
    if (runtime)
        return error_usage(err, "container: %s is not on PATH; install it, or name another runtime",
                           runtime->name);
    return error_usage(err, "container: no runtime for this image is on PATH; install %s",
                       is_file ? "Apptainer" : "Docker, Podman or Apptainer");
}

int container_prepare(const struct stage_request *request, struct error *err)
{
    const json_t *layers = request->stage->layers;
    const json_t *from_flags = spec_container(json_object_get(layers, "flags"));
    AUTO_JSON *earlier = json_incref(spec_container(request->resolved));

    json_object_del(request->resolved, KEY(container));
    AUTO_JSON *settings = layers_merge(layers, NULL);
    AUTO_JSON *container = json_deep_copy(spec_container(settings));
    if (!container)
        return 0;
    AUTO_FREE char *base =
        path_join(plan_project(request->plan), from_flags ? plan_subfolder(request->plan) : "");
    struct draft draft = {request, container, base, platform_of(settings)->is_cluster};
    bool builds = json_object_get(container, "build");

    if (settle(&draft, container, "image", false, err) < 0 ||
        settle(&draft, container, "build", true, err) < 0 || settle_mounts(&draft, err) < 0)
        return -1;
    if (!builds)
        notice_sandbox(&draft);
    EACH_PLATFORM (platform)
        if (platform->runtime && platform->runtime->settle(container, settings, err) < 0)
            return -1;
    if (check_runtime(&draft, err) < 0 ||
        (builds && container_build(request, container, earlier, err) < 0))
        return -1;
    json_object_set(request->resolved, KEY(container), container);
    return 0;
}
