#include "plugins/container/layer.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"
#include "core/template.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/loop.h"
#include "os/path.h"
#include "os/process.h"
#include "os/process_tree.h"
#include "os/signals.h"
#include "os/spawn.h"
#include "plugins/container/guest.h"
#include "plugins/container/registry.h"
#include "plugins/container/runtime.h"
#include "plugins/environment/prelude.h"

enum {
    CLIENT_PATIENCE = 15,
    STARTING_PATIENCE = 2,
    NAME_TIMEOUT = 10
};

struct container {
    struct node_call *call;
    const struct runtime *runtime;
    struct registration entry;
    struct strvec client_env;
    struct log_writer *log; /* NULL on a terminal. */
    bool has_terminal;
    int listener;
    int supervisor; /* The call's channel, for as long as it is ours to read. */
    struct channel guest;
    bool was_signalled; /* Podman's client then exits 0 and leaves the container behind. */
    bool entered;
    int stopped_by; /* A signal, before the container was entered. */
    int exit_code;  /* The guest's; -1 until it says. */
    pid_t client;   /* The runtime's command. 0 once it has ended. */
    int client_code;
    int client_output;
    struct strbuf unfinished_line;
    char *last_words;
};

static const json_t *setting_of(const struct assignment *run)
{
    return spec_container(run->settings);
}

/* A static binary cannot ask LDAP itself. */
static void set_user_name(struct strvec *env)
{
    AUTO_RESULT result = {0};

    if (env_get(env, "USER"))
        return;
    bool known = command_run(&(struct command){.argv = WORDS("id", "-un"), .timeout = NAME_TIMEOUT},
                             &result, NULL) == 0;
    env_set(env, "USER", known && result.out.length ? text_trim(result.out.data) : "user");
}

static void add_display(struct node_call *call)
{
    const char *home = env_get(&call->env, "HOME");
    AUTO_FREE char *usual = path_join(home ? home : "/", ".Xauthority");

    if (!env_get(&call->env, "DISPLAY"))
        return;
    if (!env_get(&call->env, "XAUTHORITY") && file_exists(usual))
        env_set(&call->env, "XAUTHORITY", usual);
    strvec_add(&call->mounts, "/tmp/.X11-unix");
    if (env_get(&call->env, "XAUTHORITY"))
        strvec_add(&call->mounts, env_get(&call->env, "XAUTHORITY"));
}

static char *find_runtime(struct container *box, struct error *err)
{
    const struct assignment *run = box->call->run;

    /* A site's runtime is often a module. */
    strvec_add_all(&box->client_env, strvec_words(&box->call->env));
    if (prelude_load_modules(run->settings, run->params, &box->client_env, err) < 0)
        return NULL;
    const char *search = env_get(&box->client_env, "PATH");
    box->runtime = runtime_choose(setting_of(run), platform_of(run->settings)->is_cluster, search);
    char *program = box->runtime ? path_search(box->runtime->name, search) : NULL;
    if (!program)
        error_set(err, "%s has no %s on its PATH; if a module provides it, add that to modules",
                  host_name(),
                  box->runtime ? box->runtime->name : "container runtime for this image");
    return program;
}

static int compose(struct container *box, struct strvec *argv, struct error *err)
{
    struct node_call *call = box->call;
    AUTO_FREE char *program = find_runtime(box, err);
    AUTO_FREE char *beside =
        call->begin.beside.is_set ? registry_find(call->run, call->node) : NULL;
    AUTO_MOUNTS mounts = {0};

    if (!program || registry_add(&box->entry, call->run, call->on_terminal ? -1 : call->node,
                                 box->runtime->is_engine ? program : NULL, err) < 0)
        return -1;
    set_user_name(&call->env);
    if (call->on_terminal)
        add_display(call);
    strvec_add(&call->mounts, box->entry.folder);

    struct container_request request = {.run = call->run,
                                        .program = program,
                                        .name = box->entry.name,
                                        .folder = box->entry.folder,
                                        .client_env = &box->client_env,
                                        .mounts = &mounts,
                                        .beside = beside,
                                        .has_terminal = box->has_terminal,
                                        .env = &call->env};
    AUTO_FREE char *socket_path = path_join(box->entry.folder, "socket");
    strvec_add(argv, program);
    if (mounts_for_run(&mounts, call->run, own_program(), &call->mounts, err) < 0 ||
        box->runtime->add_words(&request, argv, err) < 0)
        return -1;
    strvec_add_all(argv, WORDS(GUEST_ROLE, socket_path));
    box->listener = guest_listen(socket_path, err);
    return box->listener < 0 ? -1 : 0;
}

static int start_client(struct container *box, struct error *err)
{
    AUTO_STRVEC argv = {0};
    struct spawn how = {.env = &box->client_env, .cwd = "/", .dies_with_us = true};
    int ends[2] = {-1, STDIO_INHERIT};

    if (compose(box, &argv, err) < 0)
        return -1;
    if (!box->has_terminal && pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "cannot start %s", box->runtime->name);
    how.argv = strvec_words(&argv);
    how.in = box->has_terminal ? STDIO_INHERIT : STDIO_NULL;
    how.out = how.err = ends[1];
    how.new_session = !box->has_terminal;
    pid_t pid = spawn(&how, err);
    fd_close(&ends[1]);
    box->client_output = ends[0];
    box->client = MAX(pid, 0);
    return pid < 0 ? -1 : 0;
}

static void copy_client_output(void *context)
{
    struct container *box = context;

    if (fd_read_some(box->client_output, &box->unfinished_line, 4096) <= 0) {
        fd_close(&box->client_output);
        strbuf_add_char(&box->unfinished_line, '\n');
    }
    for (char *line; (line = strbuf_shift_line(&box->unfinished_line)); free(line)) {
        AUTO_FREE char *printable = text_printable(text_trim(line));
        if (!*printable || strstr(printable, "run --help"))
            continue;
        if (!box->log) {
            note("%s: %s", box->runtime->name, printable);
            continue;
        }
        log_note(box->log, 0, "%s: %s", box->runtime->name, printable);
        log_writer_flush(box->log);
        /* A runtime follows its error with hints and echoes of it. */
        if (!box->last_words || !text_contains_any(box->last_words, WORDS("FATAL", "Error")))
            string_replace(&box->last_words, TAKE(printable));
    }
}

static void enter(void *context)
{
    struct container *box = context;

    if (box->stopped_by || node_must_stop(box->call))
        return;
    box->guest.in = accept4(box->listener, NULL, NULL, SOCK_CLOEXEC);
    if (box->guest.in < 0)
        return;
    box->guest.out = fcntl(box->guest.in, F_DUPFD_CLOEXEC, 0);
    box->entered = true;
    box->supervisor = -1;
    fd_close(&box->listener);
    /* A scheduler's signals do not reach a daemon's container either. */
    box->call->begin.passes_signals |= box->runtime->has_daemon && !box->call->on_terminal &&
                                       platform_of(box->call->run->settings)->is_cluster;
    guest_hand_over(&box->guest, box->call, box->call->on_terminal && !box->has_terminal);
}

static void on_signal(void *context, int number)
{
    struct container *box = context;

    box->was_signalled = true;
    if (box->entered)
        guest_signal(&box->guest, number, box->runtime->has_daemon ? 0 : 0.2,
                     box->call->begin.passes_signals);
    else if (number == SIGTERM || box->call->on_terminal)
        box->stopped_by = number;
}

/* The lease's guard and a scheduler pause all below them, which a daemon's container is not. */
static void on_pause(void *context, int number)
{
    struct container *box = context;

    if (box->entered)
        guest_signal(&box->guest, number == SIGTSTP ? SIGSTOP : SIGCONT, 0, false);
}

static void on_child_exit(void *context, pid_t pid, int status)
{
    struct container *box = context;

    if (pid == box->client) {
        box->client = 0;
        box->client_code = status_to_exit_code(status);
    }
}

static void read_guest(void *context)
{
    struct container *box = context;

    guest_read(&box->guest, &box->exit_code);
}

static void attend(struct container *box, int signals)
{
    AUTO_LOOP loop = {0};
    AUTO_CLOSE pauses = box->runtime->has_daemon && !box->call->on_terminal
                            ? signals_open((const int[]){SIGTSTP, SIGCONT, 0})
                            : -1;
    double give_up_at = INFINITY;

    if (pauses >= 0)
        prctl(PR_SET_NAME, DAEMON_CLIENT_PROCESS_NAME);
    box->supervisor = box->call->channel.in;
    loop_signals(&loop, &signals, on_signal, on_child_exit, box);
    loop_signals(&loop, &pauses, on_pause, NULL, box);
    loop_read(&loop, &box->client_output, copy_client_output, box);
    loop_read(&loop, &box->guest.in, read_guest, box);
    loop_read(&loop, &box->supervisor, channel_on_readable, &box->call->channel);
    loop_read(&loop, &box->listener, enter, box);
    loop_timer(&loop, &give_up_at, NULL, NULL);
    while (!box->entered && box->client && !box->stopped_by && !node_must_stop(box->call))
        loop_turn(&loop);
    box->supervisor = -1;
    fd_close(&box->listener);
    /* The client may die here, of the job's TERM, while the program is still saving. */
    while (box->guest.in >= 0)
        loop_turn(&loop);
    give_up_at = clock_steady() + (box->entered ? CLIENT_PATIENCE : STARTING_PATIENCE);
    while (isfinite(give_up_at) && (box->client || fd_await(box->client_output, 0)))
        loop_turn(&loop);
    if (box->client) {
        kill(box->client, SIGKILL);
        box->client_code = status_to_exit_code(wait_for_child(box->client));
    }
}

static char *explain(const struct container *box)
{
    if (box->entered)
        return xformat("the container on %s was killed", host_name());
    return xformat("%s could not start the container on %s%s%s", box->runtime->name, host_name(),
                   box->last_words ? ": " : "", box->last_words ? box->last_words : "");
}

/* Where the guest has not, it tells the supervisor. */
static int conclude(struct container *box, const char *problem)
{
    struct node_call *call = box->call;

    if (box->exit_code >= 0)
        return box->exit_code;
    if (!box->entered && (box->stopped_by || node_must_stop(call))) {
        if (box->stopped_by)
            node_tell(call, (struct message){.kind = MESSAGE_TERMINATED});
        return node_give_up(call, 128 + box->stopped_by, NULL);
    }
    AUTO_FREE char *reason = problem ? xstrdup(problem) : explain(box);
    return node_give_up(call, 1, reason);
}

int container_layer(struct node_call *call)
{
    if (!setting_of(call->run) || container_is_launched(call->run->settings))
        return node_next_layer(call);

    AUTO_ERROR err = {0};
    AUTO_CLOSE signals = signals_open(node_held_signals);
    struct container box = {
        .call = call,
        .log = call->on_terminal ? NULL : node_open_log(call),
        .has_terminal = call->on_terminal && isatty(0) && isatty(1) && isatty(2),
        .listener = -1,
        .guest = {.in = -1, .out = -1},
        .exit_code = -1,
        .client_output = -1,
    };

    registry_sweep();
    bool started = start_client(&box, &err) == 0;
    if (started)
        attend(&box, signals);
    if (box.log)
        log_writer_close(box.log);
    registry_remove(&box.entry,
                    started && (box.client_code || box.exit_code < 0 || box.was_signalled));
    int status = conclude(&box, err.message);

    channel_close(&box.guest);
    fd_close(&box.listener);
    fd_close(&box.client_output);
    strvec_free(&box.client_env);
    strbuf_free(&box.unfinished_line);
    free(box.last_words);
    return status;
}

/* The folder itself may not have been made yet, on this node or on the others. */
static void add_nearest(struct strvec *paths, const struct assignment *run, const char *written,
                        bool takes_parent)
{
    AUTO_STRVEC env = {0};

    env_inherit(&env);
    AUTO_FREE char *expanded = template_expand(written, run->params, &env, NULL);
    AUTO_FREE char *path = path_absolute(plan_project(run->plan), expanded);
    if (takes_parent && strchr(path + 1, '/'))
        string_replace(&path, path_parent(path));
    while (!file_exists(path))
        string_replace(&path, path_parent(path));
    strvec_add(paths, path);
}

int container_step_words(const struct assignment *run, const char *program, struct strvec *argv,
                         struct error *err)
{
    const char *scratch = spec_scratch(run->settings);
    AUTO_STRVEC more = {0};
    AUTO_MOUNTS mounts = {0};
    const char *name;
    json_t *dataset;

    if (!container_is_launched(run->settings))
        return 0;
    /* Here all of a node's layers run inside, so they need the store and both ends of the data. */
    strvec_add(&more, run->store->home);
    if (scratch)
        add_nearest(&more, run, scratch, true);
    json_object_foreach (spec_data(run->settings), name, dataset)
        if (json_get_text(dataset, "from"))
            add_nearest(&more, run, json_get_text(dataset, "from"), false);
    struct container_request request = {.run = run, .mounts = &mounts};
    return mounts_for_run(&mounts, run, program, &more, err) < 0
               ? -1
               : runtime_named(setting_of(run))->add_words(&request, argv, err);
}
