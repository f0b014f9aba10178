#include "platform/slurm/pyxis.h"

#include <string.h>

#include "base/text.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/path.h"
#include "os/spawn.h"
#include "plugins/container/guest.h"

enum {
    HELP_TIMEOUT = 30
};

static bool site_has_pyxis(void)
{
    AUTO_RESULT help = {0};

    command_run(&(struct command){.argv = WORDS("srun", "--help"), .timeout = HELP_TIMEOUT}, &help,
                NULL);
    return strstr(strbuf_text(&help.out), "--container-image");
}

static bool site_has_apptainer(const json_t *container, const json_t *settings)
{
    const struct runtime *usual = runtime_choose(container, true, env_own("PATH"));
    const json_t *modules = spec_modules(settings);

    for (size_t i = 0; i < json_array_size(modules); i++)
        if (strcasestr(json_text_at(modules, i), "apptainer") ||
            strcasestr(json_text_at(modules, i), "singularity"))
            return true;
    return usual && !usual->is_engine;
}

static int settle(json_t *container, const json_t *settings, struct error *err)
{
    const char *runtime = json_get_text(container, "runtime");
    const char *image = json_get_text_or(container, "image", "");
    bool on_slurm = platform_of(settings)->runtime == &pyxis_runtime;
    bool is_squashed = text_ends_with(image, ".sqsh");
    bool suits = is_squashed || (!json_object_get(container, "build") && !image_is_path(image) &&
                                 (!strstr(image, "://") || text_after(image, "docker://")) &&
                                 !site_has_apptainer(container, settings));

    if (runtime ? !text_equal(runtime, "pyxis") : !suits)
        return 0;
    /* A worker starts a run with no step of its own, and so with no Pyxis. */
    if (settings_in_workers(settings))
        return runtime || is_squashed
                   ? error_usage(err, "container: Pyxis needs a job for each run; drop workers, "
                                      "or name another runtime")
                   : 0;
    if (json_object_get(container, "build"))
        return error_usage(err, "container: Pyxis cannot use build; push the image to a registry, "
                                "or make a .sqsh file with 'enroot import'");
    if (on_slurm && site_has_pyxis())
        json_set_text(container, "runtime", "pyxis");
    else if (runtime)
        return error_usage(err, "container: %s; name another runtime",
                           on_slurm ? "this cluster's srun has no Pyxis"
                                    : "Pyxis works only on Slurm");
    return 0;
}

/* Enroot writes registry/name as registry#name. */
static char *enroot_name(const char *image)
{
    const char *bare = image_bare_name(image);

    /* Docker Hub is its default, and does not answer under these names. */
    for (const char *const *hub = WORDS("docker.io/", "docker.io#", "index.docker.io/"); *hub;
         hub++)
        bare = text_after(bare, *hub) ?: bare;
    char *name = xstrdup(bare);
    size_t first = strcspn(name, "/");
    if (!image_is_path(name) && !strchr(name, '#') && name[first] &&
        (strcspn(name, ".:") < first || text_after(name, "localhost/")))
        name[first] = '#';
    return name;
}

/* The container gets no name, since Pyxis would then leave it on the node. */
static int pyxis_words(const struct container_request *request, struct strvec *argv,
                       struct error *err)
{
    const struct assignment *run = request->run;
    const struct mounts *mounts = request->mounts;
    const json_t *devices = container_member(run, "devices");
    AUTO_FREE char *written = container_image(run);
    AUTO_FREE char *image = enroot_name(written);
    AUTO_STRBUF list = {0};
    bool has_tmp = false;

    for (size_t i = 0; i < mounts->count; i++)
        has_tmp = has_tmp || text_equal(mounts->items[i].target, "/tmp");
    /* Enroot's own is in memory, and would count against the job's. */
    strbuf_add_text(&list, has_tmp ? "" : "/tmp:/tmp");
    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount *mount = &mounts->items[i];
        if (mount_has_separator(mount))
            return error_set(err, "Pyxis cannot mount %s, which has a comma or a colon in its path",
                             mount->source);
        strbuf_separate(&list, ",");
        strbuf_format(&list, "%s:%s%s", mount->source, mount->target,
                      mount->read_only ? ":ro" : "");
    }
    for (size_t i = 0; i < json_array_size(devices); i++)
        strbuf_format(&list, ",%s:%s", json_text_at(devices, i), json_text_at(devices, i));
    strvec_format(argv, "--container-image=%s", image);
    strvec_format(argv, "--container-mounts=%s", strbuf_text(&list));
    strvec_add_all(argv, WORDS("--container-workdir=/", "--no-container-remap-root",
                               "--no-container-entrypoint"));
    container_add_each(argv, run, "options", "");
    return 0;
}

const struct runtime pyxis_runtime = {"pyxis", pyxis_words, .settle = settle};

void pyxis_environment(const struct assignment *run, struct strvec *env)
{
    bool has_gpus = run->shape.gpus_per_node > 0 || env_get(env, "SLURM_JOB_GPUS");
    AUTO_FREE char *nvidia = path_search("nvidia-smi", env_get(env, "PATH"));

    if (!container_is_launched(run->settings))
        return;
    guest_leave_host(env);
    /* Enroot brings in the driver only for these. Slurm's own variable then picks the GPUs. */
    if (!has_gpus || (!nvidia && file_exists("/dev/kfd")))
        return;
    env_set(env, "NVIDIA_VISIBLE_DEVICES", "all");
    /*
     * Without this, an image that names none gets no CUDA. It hides the image's own list, so it has
     * all but "display", with which no container starts on a node that lacks /dev/nvidia-modeset.
     */
    if (!env_get(env, "NVIDIA_DRIVER_CAPABILITIES"))
        env_set(env, "NVIDIA_DRIVER_CAPABILITIES", "compute,utility,video,graphics,compat32");
}
