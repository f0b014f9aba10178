#include "plugins/container/runtime.h"

#include <limits.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/text.h"
#include "core/template.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/path.h"
#include "os/process.h"
#include "os/spawn.h"

enum {
    QUERY_TIMEOUT = 60,
    LOAD_TIMEOUT = 3600,
    SHIM_BYTES = 2000
};

bool image_is_path(const char *image)
{
    return strchr("/.~", *image) || (!strstr(image, "://") && (text_ends_with(image, ".sif") ||
                                                               text_ends_with(image, ".simg") ||
                                                               text_ends_with(image, ".sqsh")));
}

const json_t *container_member(const struct assignment *run, const char *key)
{
    return json_object_get(spec_container(run->settings), key);
}

char *container_image(const struct assignment *run)
{
    const char *image = json_string_value(container_member(run, "image"));

    return template_fill(image ? image : "", run->params);
}

const char *image_bare_name(const char *image)
{
    return text_after(image, "docker://") ? text_after(image, "docker://") : image;
}

void container_add_each(struct strvec *argv, const struct assignment *run, const char *key,
                        const char *prefix)
{
    const json_t *list = container_member(run, key);

    for (size_t i = 0; i < json_array_size(list); i++) {
        AUTO_FREE char *word = template_fill(json_text_at(list, i), run->params);
        strvec_format(argv, "%s%s", prefix, word);
    }
}

static bool has_nvidia(const struct container_request *request)
{
    AUTO_FREE char *tool = path_search("nvidia-smi", env_get(request->client_env, "PATH"));

    return tool || file_exists("/dev/nvidiactl");
}

/* The run's GPUs by the machine's numbers; "all" if stint has not assigned any. */
static void list_gpus(const struct container_request *request, struct strvec *ids)
{
    const char *visible = env_get(request->env, "CUDA_VISIBLE_DEVICES");
    const struct platform *platform = platform_of(request->run->settings);
    /* Inside a control group, the visible ones count from 0. */
    const char *of_step =
        platform->variables.gpu_ids ? env_get(request->env, platform->variables.gpu_ids) : NULL;

    if (!has_nvidia(request) || (visible && words_find(WORDS("-1", "NoDevFiles"), visible) >= 0))
        return;
    if (visible)
        strvec_split(ids, of_step && !strstr(visible, "MIG-") ? of_step : visible, ',');
    else if (!platform->is_cluster)
        strvec_add(ids, "all");
}

/* Gives the GPUs that the engine is to pass in, and renumbers them for the program. */
static void add_engine_gpus(const struct container_request *request, struct strvec *argv,
                            struct strvec *ids)
{
    AUTO_STRBUF inside = {0};

    if (file_exists("/dev/kfd"))
        strvec_add_all(argv, WORDS("--device=/dev/kfd", "--device=/dev/dri"));
    list_gpus(request, ids);
    if (!ids->count) /* NVIDIA's images ask for all of them. */
        strvec_add(argv, "--env=NVIDIA_VISIBLE_DEVICES=void");
    for (size_t i = 0; i < ids->count; i++)
        strbuf_format(&inside, "%s%zu", i ? "," : "", i);
    if (ids->count && !strvec_has(ids, "all"))
        env_set(request->env, "CUDA_VISIBLE_DEVICES", inside.data);
}

/* A limit that the runtime may not raise would keep the container from starting. */
static void add_limit(struct strvec *argv, const char *name, unsigned resource, rlim_t wanted,
                      bool may_raise)
{
    struct rlimit own;

    if (!may_raise && getrlimit(resource, &own) == 0)
        wanted = MIN(wanted, own.rlim_max);
    strvec_format(argv, "--ulimit=%s=%lld:%lld", name, (long long)wanted, (long long)wanted);
}

/* Podman lowers its own limit to this as it starts. */
static rlim_t most_processes(void)
{
    AUTO_FREE char *text = file_read_text("/proc/sys/kernel/pid_max");
    long most;

    return text && number_parse(text, &most) ? (rlim_t)most : RLIM_INFINITY;
}

static void add_field(struct strbuf *out, const char *name, const char *value)
{
    bool quoted = strpbrk(value, ",\"\n");

    strbuf_format(out, ",%s%s=", quoted ? "\"" : "", name);
    for (const char *c = value; *c; c++)
        strbuf_add(out, *c == '"' ? "\"\"" : c, *c == '"' ? 2 : 1);
    strbuf_add_text(out, quoted ? "\"" : "");
}

/* This form is CSV, so it can name any path. */
static void add_mount(struct strvec *argv, const char *source, const char *target, bool read_only)
{
    struct strbuf word = {0};

    strbuf_add_text(&word, "--mount=type=bind");
    add_field(&word, "source", source);
    add_field(&word, "destination", target);
    strbuf_add_text(&word, read_only ? ",readonly" : "");
    strvec_add_owned(argv, strbuf_take(&word));
}

static int ask(const struct container_request *request, const char *const *argv, double timeout,
               struct command_result *result, struct error *err)
{
    return command_run(
        &(struct command){.argv = argv, .env = request->client_env, .timeout = timeout}, result,
        err);
}

/* Docker gives a user no name, and programs that look theirs up then fail. */
static int add_docker_user(const struct container_request *request, struct strvec *argv,
                           struct error *err)
{
    const char *name = env_get(request->env, "USER");
    const char *home = env_get(request->env, "HOME");
    AUTO_FREE char *users =
        xformat("root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n"
                "%s:x:%u:%u::%s:/bin/sh\n",
                name, getuid(), getgid(), home ? home : "/");
    AUTO_STRBUF groups = {0};
    int count = getgroups(0, NULL);
    AUTO_FREE gid_t *ids = xcalloc((size_t)MAX(count, 1), sizeof *ids);

    strvec_format(argv, "--user=%u:%u", getuid(), getgid());
    strbuf_format(&groups, "root:x:0:\n%s:x:%u:\n", name, getgid());
    for (int i = 0, found = getgroups(count, ids); i < found; i++) {
        strvec_format(argv, "--group-add=%u", ids[i]);
        if (ids[i] && ids[i] != getgid())
            strbuf_format(&groups, "group%u:x:%u:\n", ids[i], ids[i]);
    }
    const char *files[][2] = {{"/etc/passwd", users}, {"/etc/group", groups.data}};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        AUTO_FREE char *path = path_join(request->folder, path_name(files[i][0]));
        if (file_write(path, files[i][1], strlen(files[i][1]), 0644, err) < 0)
            return -1;
        add_mount(argv, path, files[i][0], true);
    }
    return 0;
}

/* Makes sure that this node has an image that was built at submission. */
static int load_image(const struct container_request *request, struct error *err)
{
    const char *archive = json_string_value(container_member(request->run, "archive"));
    AUTO_FREE char *image = container_image(request->run);
    AUTO_RESULT known = {0};
    AUTO_RESULT loaded = {0};

    if (!archive || ask(request, WORDS(request->program, "image", "inspect", image), QUERY_TIMEOUT,
                        &known, NULL) == 0)
        return 0;
    if (ask(request, WORDS(request->program, "load", "--input", archive), LOAD_TIMEOUT, &loaded,
            err) < 0)
        return error_wrap(err, "%s cannot load the image %s", host_name(), archive);
    return 0;
}

static bool may_raise_limits(bool rootless)
{
    return !rootless && prctl(PR_CAPBSET_READ, CAP_SYS_RESOURCE) == 1;
}

/* What engines share, up to the options of each. */
static void begin_engine(const struct container_request *request, struct strvec *argv,
                         bool rootless, struct strvec *gpus)
{
    const struct assignment *run = request->run;
    bool may_raise = may_raise_limits(rootless);

    strvec_add_all(argv, WORDS("run", "--rm", "--network=host", "--ipc=host", "--uts=host",
                               "--log-driver=none", "--no-healthcheck", "--stop-signal=KILL",
                               "--security-opt=label=disable", "--workdir=/"));
    strvec_format(argv, "--name=%s", request->name);
    strvec_format(argv, "--label=stint.run=%s", run->id);
    if (request->has_terminal)
        strvec_add_all(argv, WORDS("--interactive", "--tty"));
    if (request->beside)
        strvec_format(argv, "--pid=container:%s", request->beside);
    add_limit(argv, "memlock", RLIMIT_MEMLOCK, RLIM_INFINITY, may_raise);
    add_limit(argv, "stack", RLIMIT_STACK, NCCL_STACK_BYTES, may_raise);
    add_engine_gpus(request, argv, gpus);
    if (run->shape.nodes > 1 && file_is_folder("/dev/infiniband"))
        strvec_add(argv, "--device=/dev/infiniband");
    container_add_each(argv, run, "devices", "--device=");
    for (size_t i = 0; i < request->mounts->count; i++) {
        const struct mount *mount = &request->mounts->items[i];
        add_mount(argv, mount->source, mount->target, mount->read_only);
    }
}

static int end_engine(const struct container_request *request, struct strvec *argv,
                      struct error *err)
{
    AUTO_FREE char *image = container_image(request->run);

    container_add_each(argv, request->run, "options", "");
    strvec_format(argv, "--entrypoint=%s", own_program());
    strvec_add(argv, image_bare_name(image));
    return load_image(request, err);
}

static int docker_words(const struct container_request *request, struct strvec *argv,
                        struct error *err)
{
    AUTO_STRVEC gpus = {0};
    AUTO_RESULT info = {0};
    bool rootless = getuid() != 0;

    if (rootless && ask(request, WORDS(request->program, "info", "--format={{.SecurityOptions}}"),
                        QUERY_TIMEOUT, &info, NULL) == 0)
        rootless = strstr(strbuf_text(&info.out), "rootless");
    begin_engine(request, argv, rootless, &gpus);
    AUTO_FREE char *list = strvec_join(&gpus, ",");
    if (gpus.count)
        strvec_format(argv, text_equal(list, "all") ? "--gpus=%s" : "--gpus=\"device=%s\"", list);
    /* Under a rootless daemon, root inside is the caller outside. */
    if (getuid() == 0 || rootless)
        strvec_add(argv, "--user=0:0");
    else if (add_docker_user(request, argv, err) < 0)
        return -1;
    return end_engine(request, argv, err);
}

static int podman_words(const struct container_request *request, struct strvec *argv,
                        struct error *err)
{
    AUTO_STRVEC gpus = {0};
    bool rootless = getuid() != 0;

    begin_engine(request, argv, rootless, &gpus);
    for (size_t i = 0; i < gpus.count; i++)
        strvec_format(argv, "--device=nvidia.com/gpu=%s", gpus.items[i]);
    if (rootless)
        strvec_add_all(argv, WORDS("--userns=keep-id", "--group-add=keep-groups"));
    strvec_format(argv, "--user=%u:%u", getuid(), rootless ? getgid() : 0);
    /* It would otherwise ask for a million of each. */
    if (!may_raise_limits(rootless)) {
        add_limit(argv, "nofile", RLIMIT_NOFILE, RLIM_INFINITY, false);
        add_limit(argv, "nproc", RLIMIT_NPROC, most_processes(), false);
    }
    /* Its usual 2048 threads are too few for a node's ranks and their loaders. */
    strvec_add(argv, "--pids-limit=0");
    return end_engine(request, argv, err);
}

bool mount_has_separator(const struct mount *mount)
{
    return strpbrk(mount->source, ",:") || strpbrk(mount->target, ",:");
}

/* It shares the host's network, IPC, devices and user by itself. */
static int apptainer_words(const struct container_request *request, struct strvec *argv,
                           struct error *err)
{
    AUTO_FREE char *image = container_image(request->run);
    AUTO_STRVEC gpus = {0};

    (void)err;
    strvec_add_all(argv, WORDS("exec", "--cleanenv", "--pwd=/"));
    list_gpus(request, &gpus);
    if (gpus.count)
        strvec_add(argv, "--nv");
    else if (file_exists("/dev/kfd"))
        strvec_add(argv, "--rocm");
    for (size_t i = 0; i < request->mounts->count; i++) {
        const struct mount *mount = &request->mounts->items[i];
        /* Singularity before 3.9 has only --bind. */
        if (mount_has_separator(mount) || strpbrk(mount->source, "\"\\"))
            add_mount(argv, mount->source, mount->target, mount->read_only);
        else
            strvec_format(argv, "--bind=%s:%s%s", mount->source, mount->target,
                          mount->read_only ? ":ro" : "");
    }
    container_add_each(argv, request->run, "options", "");
    strvec_format(argv, "%s%s", image_is_path(image) || strstr(image, "://") ? "" : "docker://",
                  image);
    strvec_add(argv, own_program());
    return 0;
}

static const struct runtime runtimes[] = {
    {"docker", docker_words, .rank_here = 1, .rank_on_cluster = 4, .is_engine = true,
     .has_daemon = true},
    {"podman", podman_words, .rank_here = 2, .rank_on_cluster = 3, .is_engine = true},
    {"apptainer", apptainer_words, .rank_here = 3, .rank_on_cluster = 1},
    {"singularity", apptainer_words, .rank_here = 4, .rank_on_cluster = 2},
};

const struct runtime *runtime_named(const json_t *container)
{
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (text_equal(runtimes[i].name, json_get_text(container, "runtime")))
            return &runtimes[i];
    EACH_PLATFORM (platform)
        if (platform->runtime &&
            text_equal(platform->runtime->name, json_get_text(container, "runtime")))
            return platform->runtime;
    return NULL;
}

bool container_is_launched(const json_t *settings)
{
    const struct runtime *runtime = runtime_named(spec_container(settings));

    return runtime && runtime->settle;
}

/* Some systems install a script named docker that calls Podman, which maps users differently. */
static bool is_podman_shim(const char *program)
{
    AUTO_FREE char *text = file_size(program) < SHIM_BYTES ? file_read_text(program) : NULL;

    return text && strstr(text, "bin/podman");
}

const struct runtime *runtime_choose(const json_t *container, bool on_cluster, const char *search)
{
    const struct runtime *chosen = runtime_named(container);
    const char *image = json_get_text(container, "image");
    bool is_file = image && (image_is_path(image) ||
                             (strstr(image, "://") && !text_after(image, "docker://")));
    int best = chosen ? 0 : INT_MAX;

    for (const struct runtime *runtime = runtimes; runtime < runtimes + COUNT_OF(runtimes);
         runtime++) {
        int rank = on_cluster ? runtime->rank_on_cluster : runtime->rank_here;
        bool suits = rank && rank < best && !(is_file && runtime->is_engine);
        AUTO_FREE char *program = suits ? path_search(runtime->name, search) : NULL;
        if (program && !(runtime->has_daemon && is_podman_shim(program))) {
            chosen = runtime;
            best = rank;
        }
    }
    return chosen;
}
