#include "plugins/container/guest.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/text.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/loop.h"
#include "os/path.h"
#include "os/process_tree.h"
#include "os/signals.h"
#include "os/socket.h"
#include "os/spawn.h"
#include "plugins/container/runtime.h"
#include "plugins/environment/prelude.h"

/* The channel's two ends, then the standard streams. */
enum {
    CHANNEL_FDS = 2,
    MOST_FDS = MOST_PASSED_FDS
};

/* Variables that describe the host's software, which is not there inside. */
static const char *const of_host[] = {"PATH",
                                      "LD_*",
                                      "PYTHONPATH",
                                      "PYTHONHOME",
                                      "PYTHONUSERBASE",
                                      "PYTHONSTARTUP",
                                      "VIRTUAL_ENV*",
                                      "CONDA*",
                                      "_CONDA*",
                                      "_CE_*",
                                      "MAMBA_*",
                                      "MODULE*",
                                      "LOADEDMODULES",
                                      "_LMFILES_",
                                      "_ModuleTable*",
                                      "LMOD_*",
                                      "__LMOD_*",
                                      "BASH_FUNC_*",
                                      "BASH_ENV",
                                      "ENV",
                                      "SHELL",
                                      "*_HOME",
                                      "CUDA_PATH",
                                      "CUDA_ROOT",
                                      "CPATH",
                                      "LIBRARY_PATH",
                                      "PKG_CONFIG_PATH",
                                      "MANPATH",
                                      "PERL5LIB",
                                      "SSL_CERT_*",
                                      "*_CA_BUNDLE",
                                      "XDG_*",
                                      "DBUS_*",
                                      "LANG",
                                      "LANGUAGE",
                                      "LC_*",
                                      "NVIDIA_VISIBLE_DEVICES",
                                      NULL};
static const char *const caches[] = {"STINT_HOME", "HF_HOME", "TORCH_HOME", "XDG_CACHE_HOME", NULL};
/* Variables that the image may not replace. */
static const char *const of_run[] = {"STINT_*",
                                     "*RANK",
                                     "*WORLD_SIZE",
                                     "MASTER_*",
                                     "CUDA_VISIBLE_DEVICES",
                                     "ROCR_VISIBLE_DEVICES",
                                     "HIP_VISIBLE_DEVICES",
                                     "ZE_AFFINITY_MASK",
                                     "USER",
                                     "LOGNAME",
                                     "HOME",
                                     "PWD",
                                     "TERM",
                                     "DISPLAY",
                                     "XAUTHORITY",
                                     NULL};

/* What follows the call: the host sends signals, and the guest at last its exit code. */
struct word {
    int signal_number;
    double patience;
    int exit_code;
    bool agent_only;
};

static const struct field word_fields[] = {FIELD(word, signal_number),
                                           FIELD(word, patience),
                                           FIELD(word, exit_code),
                                           FIELD(word, agent_only),
                                           {0}};

int guest_listen(const char *path, struct error *err)
{
    int fd = socket_listen(path, 1);

    return fd < 0 ? error_errno(err, "cannot create %s", path) : fd;
}

void guest_hand_over(struct channel *guest, struct node_call *call, bool with_streams)
{
    const int fds[] = {call->channel.in, call->channel.out, 0, 1, 2};
    AUTO_JSON *message = node_call_encode(call);

    socket_send_fds(guest->out, fds, with_streams ? MOST_FDS : CHANNEL_FDS);
    channel_send(guest, message);
}

void guest_signal(struct channel *guest, int signal_number, double patience, bool agent_only)
{
    channel_send_record(guest, word_fields, &(struct word){signal_number, patience, 0, agent_only});
}

static bool hear_word(struct channel *channel, struct word *word)
{
    AUTO_JSON *object = channel_next(channel);

    *word = (struct word){0};
    record_read(word_fields, word, object);
    return object;
}

void guest_read(struct channel *guest, int *exit_code)
{
    channel_fill(guest);
    for (struct word word; hear_word(guest, &word);)
        *exit_code = word.exit_code;
}

static bool is_writable_folder(const char *path)
{
    return path && file_is_folder(path) && access(path, W_OK) == 0;
}

/* Libraries keep their caches there. The user's own counts only if it is mounted. */
static void choose_home(struct strvec *env)
{
    static const char stand_in[] = "/tmp/home";

    if (is_writable_folder(env_get(env, "HOME")))
        return;
    if (is_writable_folder(env_own("HOME")) && !text_equal(env_own("HOME"), "/"))
        env_set(env, "HOME", env_own("HOME"));
    else if (folder_make_private(stand_in, NULL) == 0)
        env_set(env, "HOME", stand_in);
}

static void fill_gaps(struct strvec *env)
{
    if (!env_get(env, "PATH"))
        env_set(env, "PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
    if (!is_writable_folder(env_get(env, "TMPDIR")))
        env_set(env, "TMPDIR", NULL);
    choose_home(env);
}

/* The host's variables, less those about its software; then the image's; then the run's own. */
static void merge_variables(struct strvec *env, const struct assignment *run)
{
    AUTO_STRVEC image = {0};
    AUTO_STRVEC params = {0};
    AUTO_STRVEC spared = {0};

    json_get_keys(run->params, &params);
    strvec_add_all(&spared, strvec_words(&params));
    strvec_add(&spared, "STINT_HOME");
    for (const char *const *name = caches; *name; name++)
        if (is_writable_folder(env_get(env, *name)))
            strvec_add(&spared, *name);
    env_remove(env, of_host, strvec_words(&spared));
    env_inherit(&image);
    env_remove(&image, of_run, NULL);
    EACH_PLATFORM (platform)
        if (platform->variables.all)
            env_remove(&image, platform->variables.all, NULL);
    env_remove(&image, strvec_words(&params), NULL);
    env_set_all(env, &image);
    fill_gaps(env);
}

/* A launcher needs these, so they go along, each with a copy by which the guest knows it. */
static const char *const of_launcher[] = {"PATH", "LD_LIBRARY_PATH", "LD_PRELOAD", NULL};
#define OF_HOST "STINT_OF_HOST_"

void guest_leave_host(struct strvec *env)
{
    AUTO_STRVEC spared = {0};

    strvec_add_all(&spared, of_launcher);
    strvec_add_all(&spared, caches);
    env_remove(env, of_host, strvec_words(&spared));
    for (const char *const *name = of_launcher; *name; name++) {
        AUTO_FREE char *copy = xformat(OF_HOST "%s", *name);
        env_set(env, copy, env_get(env, *name));
    }
}

static void finish_leaving_host(struct strvec *env)
{
    for (const char *const *name = of_launcher; *name; name++) {
        AUTO_FREE char *copy = xformat(OF_HOST "%s", *name);
        if (text_equal(env_get(env, copy), env_get(env, *name)))
            env_set(env, *name, NULL);
        env_set(env, copy, NULL);
    }
    for (const char *const *name = caches; *name; name++)
        if (!text_equal(*name, "STINT_HOME") && !is_writable_folder(env_get(env, *name)))
            env_set(env, *name, NULL);
    fill_gaps(env);
}

static void raise_limit(unsigned resource, rlim_t wanted)
{
    struct rlimit limit;

    if (getrlimit(resource, &limit) == 0 && limit.rlim_cur < wanted) {
        limit.rlim_cur = MIN(wanted, limit.rlim_max);
        setrlimit(resource, &limit);
    }
}

static bool lacks_bash(const struct node_call *call)
{
    AUTO_FREE char *bash = path_search("bash", env_get(&call->env, "PATH"));
    AUTO_FREE char *script = bash ? NULL : prelude_script(call->run);

    return script || (!bash && spec_run_text(call->run->settings) && !call->has_command);
}

int guest_layer(struct node_call *call)
{
    if (!spec_container(call->run->settings))
        return node_next_layer(call);
    if (env_get(&call->env, OF_HOST "PATH"))
        finish_leaving_host(&call->env);
    env_set(&call->env, "PYTHONNOUSERSITE", "1");
    raise_limit(RLIMIT_MEMLOCK, RLIM_INFINITY);
    raise_limit(RLIMIT_STACK, NCCL_STACK_BYTES);
    if (lacks_bash(call))
        return node_give_up(call, 127,
                            "the image has no bash, which setup and a run string need; add bash to "
                            "it, or write run as a list such as [sh, -c, '...']");
    return node_next_layer(call);
}

static int take_call(json_t *encoded, node_layer *const *layers, const int *fds, size_t fd_count)
{
    AUTO_DECODED_CALL decoded = {0};
    struct node_call *call = &decoded.call;
    char **of_image = environ;

    for (size_t i = CHANNEL_FDS; i < fd_count; i++) {
        dup2(fds[i], (int)(i - CHANNEL_FDS));
        close(fds[i]);
    }
    node_call_decode(&decoded, encoded);
    call->channel.in = fds[0];
    call->channel.out = fds[1];
    call->layers = layers;
    call->is_kept = true;
    merge_variables(&call->env, call->run);

    AUTO_STRVEC own = {0};
    strvec_add_all(&own, strvec_words(&call->env));
    environ = own.items;
    int status = node_next_layer(call);
    environ = of_image;
    return status;
}

/* Times are on the steady clock. */
struct keeper {
    struct channel host;
    pid_t worker;
    int exit_code; /* The worker's; -1 while it lives. */
    double heard_at[NSIG];
    double due_at[NSIG];
    bool agent_only[NSIG];
    double next_at;
};

/* A scheduler signals all of a job, and the runtime decides if a container is part of it. */
static void pass_signals_on(void *context)
{
    struct keeper *keeper = context;

    for (int number = 1; number < NSIG; number++) {
        double due_at = keeper->due_at[number];
        if (due_at > clock_steady()) {
            keeper->next_at = MIN(keeper->next_at, due_at);
        } else if (due_at > 0) {
            if (keeper->heard_at[number] < due_at - 1 && keeper->agent_only[number])
                kill(keeper->worker, number);
            else if (keeper->heard_at[number] < due_at - 1)
                process_tree_signal(number);
            keeper->due_at[number] = 0;
        }
    }
}

static void on_signal(void *context, int number)
{
    ((struct keeper *)context)->heard_at[number] = clock_steady();
}

static void on_child_exit(void *context, pid_t pid, int status)
{
    struct keeper *keeper = context;

    if (pid == keeper->worker)
        keeper->exit_code = status_to_exit_code(status);
}

/* Until the worker ends, or the host goes. */
static void keep(struct keeper *keeper, int signals)
{
    AUTO_LOOP loop = {0};

    loop_signals(&loop, &signals, on_signal, on_child_exit, keeper);
    loop_read(&loop, &keeper->host.in, channel_on_readable, &keeper->host);
    loop_timer(&loop, &keeper->next_at, pass_signals_on, keeper);
    while (keeper->host.in >= 0 && keeper->exit_code < 0) {
        for (struct word word; hear_word(&keeper->host, &word); keeper->next_at = 0) {
            if (word.signal_number == SIGCONT)
                keeper->due_at[SIGSTOP] = 0;
            if (word.signal_number > 0 && word.signal_number < NSIG) {
                keeper->due_at[word.signal_number] = clock_steady() + word.patience;
                keeper->agent_only[word.signal_number] = word.agent_only;
            }
        }
        loop_turn(&loop);
    }
}

static int keeper_main(const char *socket_path, node_layer *const *layers, int signals)
{
    struct keeper keeper = {.host.in = socket_connect(socket_path), .exit_code = -1};
    AUTO_JSON *call = NULL;
    int fds[MOST_FDS];

    if (keeper.host.in < 0) {
        note("the container cannot reach stint through %s: %m", socket_path);
        return 1;
    }
    keeper.host.out = fcntl(keeper.host.in, F_DUPFD_CLOEXEC, 0);
    size_t fd_count = socket_receive_fds(keeper.host.in, fds);
    while (keeper.host.in >= 0 && !(call = channel_next(&keeper.host)))
        channel_fill(&keeper.host);
    if (!call || fd_count < CHANNEL_FDS)
        return 1;
    process_tree_adopt_orphans();
    keeper.worker = fork();
    if (keeper.worker == 0) {
        channel_close(&keeper.host);
        _exit(take_call(call, layers, fds, fd_count));
    }
    if (keeper.worker > 0)
        keep(&keeper, signals);
    process_tree_kill(NULL, 0);
    if (keeper.exit_code >= 0)
        channel_send_record(&keeper.host, word_fields,
                            &(struct word){.exit_code = keeper.exit_code});
    channel_close(&keeper.host);
    return keeper.exit_code < 0;
}

int guest_main(const char *socket_path, node_layer *const *layers)
{
    AUTO_CLOSE signals = signals_open(node_held_signals);
    /* Runtimes repeat their signals to the first process, so it only waits, and ignores them. */
    pid_t keeper = fork();

    if (keeper == 0)
        _exit(keeper_main(socket_path, layers, signals));
    return keeper < 0 ? 1 : status_to_exit_code(wait_for_child(keeper));
}
