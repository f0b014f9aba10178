#include "container/prepare.h"

#include <string.h>

#include "base/text.h"
#include "container/build.h"
#include "container/runtime.h"
#include "model/template.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/path.h"
#include "os/spawn.h"

enum {
    HELP_TIMEOUT = 30
};

struct draft {
    const struct stage_request *request;
    json_t *container;
    const char *base; /* Of relative paths. */
    bool on_slurm;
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
        if (!draft->on_slurm && must_exist_now(draft, source) && !file_exists(source))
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

static bool site_has_pyxis(void)
{
    AUTO_RESULT help = {0};

    command_run(&(struct command){.argv = WORDS("srun", "--help"), .timeout = HELP_TIMEOUT}, &help,
                NULL);
    return strstr(strbuf_text(&help.out), "--container-image");
}

static bool site_has_apptainer(const struct draft *draft)
{
    const struct runtime *usual = runtime_choose(draft->container, true, env_own("PATH"));
    const json_t *modules = spec_modules(draft->request->stage->settings);

    for (size_t i = 0; i < json_array_size(modules); i++)
        if (strcasestr(json_text_at(modules, i), "apptainer") ||
            strcasestr(json_text_at(modules, i), "singularity"))
            return true;
    return usual && !usual->is_engine;
}

/* The others are found on the node, but Pyxis must be known before the step starts. */
static int settle_pyxis(const struct draft *draft, struct error *err)
{
    const char *runtime = json_get_text(draft->container, "runtime");
    const char *image = json_get_text_or(draft->container, "image", "");
    bool is_squashed = text_ends_with(image, ".sqsh");
    bool suits =
        is_squashed ||
        (!json_object_get(draft->container, "build") && !image_is_path(image) &&
         (!strstr(image, "://") || text_after(image, "docker://")) && !site_has_apptainer(draft));

    if (runtime ? !text_equal(runtime, "pyxis") : !suits)
        return 0;
    /* A worker starts a run with no step of its own, and so with no Pyxis. */
    if (settings_in_workers(draft->request->stage->settings))
        return runtime || is_squashed
                   ? error_usage(err, "container: Pyxis needs a job for each run; drop workers, "
                                      "or name another runtime")
                   : 0;
    if (draft->on_slurm && site_has_pyxis())
        json_set_text(draft->container, "runtime", "pyxis");
    else if (runtime)
        return error_usage(err, "container: %s; name another runtime",
                           draft->on_slurm ? "this cluster's srun has no Pyxis"
                                           : "Pyxis works only on Slurm");
    return 0;
}

static int check_runtime(const struct draft *draft, struct error *err)
{
    const char *image = json_get_text_or(draft->container, "image", "");
    const struct runtime *runtime =
        runtime_choose(draft->container, draft->on_slurm, env_own("PATH"));
    AUTO_FREE char *program = runtime ? path_search(runtime->name, env_own("PATH")) : NULL;
    bool is_file = *image && image_is_path(image);

    if (is_file && runtime && runtime->is_engine)
        return error_usage(err,
                           "container: %s takes an image's name, and %s is a path; use "
                           "runtime: apptainer",
                           runtime->name, image);
    if (is_file && !draft->on_slurm && must_exist_now(draft, image) && !file_exists(image))
        return error_usage(err, "container: there is no image %s", image);
    if (is_file && must_exist_now(draft, image) && !file_exists(image))
        note("the image %s is not on this host, so it must be on each node's own disk", image);
    if (program || draft->on_slurm || spec_modules(draft->request->stage->settings))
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
    struct draft draft = {request, container, base, settings_on_slurm(settings)};
    bool builds = json_object_get(container, "build");

    if (settle(&draft, container, "image", false, err) < 0 ||
        settle(&draft, container, "build", true, err) < 0 || settle_mounts(&draft, err) < 0)
        return -1;
    if (!builds)
        notice_sandbox(&draft);
    if (settle_pyxis(&draft, err) < 0 || check_runtime(&draft, err) < 0 ||
        (builds && container_build(request, container, earlier, err) < 0))
        return -1;
    json_object_set(request->resolved, KEY(container), container);
    return 0;
}
