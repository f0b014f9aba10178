#include "node/node.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <unistd.h>

#include "base/text.h"
#include "core/pipeline.h"
#include "core/state.h"
#include "node/agent.h"
#include "node/health.h"
#include "node/script.h"
#include "node/terminal.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/path.h"
#include "os/privilege.h"
#include "os/process.h"
#include "os/publish.h"
#include "os/signals.h"
#include "os/spawn.h"
#include "os/survivors.h"
#include "plugins/container/guest.h"
#include "plugins/container/layer.h"
#include "plugins/data/layer.h"
#include "plugins/environment/gpus.h"
#include "plugins/environment/variables.h"
#include "store/records.h"

static int innermost_layer(struct node_call *call)
{
    if (plan_snapshot(call->run->plan) && spec_share_code(call->run->settings))
        privilege_heed_permissions();
    return call->on_terminal ? terminal_layer(call) : agent_layer(call);
}

/* From the outside in. Those after container_layer run in the container, if there is one. */
static node_layer *const layers[] = {data_layer, container_layer, guest_layer, script_layer,
                                     innermost_layer};

static void prepare_call(struct node_call *call)
{
    struct assignment *run = call->run;

    call->layers = layers;
    plan_apply_host(run->plan, run->index, call->begin.first_host, run->settings, run->params);
    env_inherit(&call->env);
    AUTO_RANGES needed = pipeline_ancestors(run->plan, run->index);
    RANGES_FOREACH (&needed, index) {
        AUTO_FREE char *root = runs_root(run->plan);
        AUTO_FREE char *folder = run_folder(run->plan, index);
        strvec_add_unique(&call->mounts, path_below(root, folder) ? root : folder);
    }
    variables_for_node(&call->env, run, &call->begin, call->node);
}

static void write_header(const struct node_call *call)
{
    const struct assignment *run = call->run;
    const char *visible = gpus_visible(&call->env);
    const char *gpus = visible && *visible ? visible : visible ? "none" : "not assigned";
    long attempt = call->begin.attempt;
    AUTO_FREE char *now = clock_format(clock_now());
    AUTO_FREE char *code = plan_describe_code(run->plan);
    AUTO_FREE char *node = run->shape.nodes > 1 ? xformat(" | node %ld", call->node) : xstrdup("");
    AUTO_FREE char *header =
        xformat("run %s attempt %ld | %s | hosts %s%s | GPUs %s | job %s | partition %s | code %s",
                run->id, attempt, now, call->begin.hosts, node, gpus, call->begin.job_id,
                call->begin.partition, code);

    log_write_header(run->records, attempt, call->node * run->shape.ranks_per_node, header);
}

/* A program that uses what it finds would train on part of its GPUs, in silence. */
static char *gpu_shortfall(const struct node_call *call)
{
    long asked = call->run->shape.gpus_per_node;
    long missing = variables_allotment(&call->env, call->run).missing_gpus;

    if (!missing || call->run->shape.own_steps || call->begin.gpus.count)
        return NULL;
    return xformat("%s gave the step on %s %ld of the %ld GPUs that were asked for there",
                   platform_of(call->run->settings)->title, host_name(), asked - missing, asked);
}

static int answer(struct node_call *call)
{
    struct assignment *run = call->run;
    AUTO_MESSAGE first = {0};

    while (call->channel.in >= 0 && !channel_hear(&call->channel, &first))
        channel_fill(&call->channel);
    if (first.kind != MESSAGE_BEGIN)
        return 1;
    call->begin = first.begin;
    if (call->begin.has_survivors)
        survivors_end(run->records, call->begin.attempt - 1, INFINITY);
    survivors_mark(run->records, call->begin.attempt);
    prepare_call(call);
    struct health_finding health = health_examine(call);
    AUTO_FREE char *fault = health.fault;
    if (!health.may_hang)
        write_header(call);
    if (fault)
        return health_give_up(call, &health);
    AUTO_FREE char *shortfall = gpu_shortfall(call);
    return shortfall ? node_give_up(call, 1, shortfall) : node_next_layer(call);
}

int node_main(struct assignment *run, long node, int in, int out)
{
    AUTO_NODE_CALL call = {.run = run, .node = node, .channel = {.in = in, .out = out}};
    AUTO_CLOSE held = signals_open(node_held_signals);

    return answer(&call);
}

void node_serve(struct assignment *run, struct channel *channel)
{
    AUTO_NODE_CALL call = {.run = run, .channel = *channel, .stays = true};

    answer(&call);
    *channel = call.channel;
    call.channel = (struct channel){.in = -1, .out = -1};
}

pid_t node_start_here(struct assignment *run, long node, int in, int out, struct error *err)
{
    pid_t pid = fork_with_streams(in, out, err);

    if (pid == 0)
        _exit(node_main(run, node, STDIN_FILENO, STDOUT_FILENO));
    return pid;
}

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};
/* There is no supervisor, so a signal stands in for its going: it closes the layers' channel. */
static volatile sig_atomic_t supervisor_end = -1;
static volatile sig_atomic_t stopped_by;

static void on_stop_signal(int number)
{
    int cause = errno;

    stopped_by = number;
    if (supervisor_end >= 0)
        close(supervisor_end);
    supervisor_end = -1;
    errno = cause;
}

static int run_on_terminal(struct node_call *call)
{
    struct sigaction earlier[COUNT_OF(stop_signals)];
    sigset_t mask;
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0) {
        note("cannot start the program: %m");
        return EXIT_OWN_FAILURE;
    }
    call->channel.in = ends[0];
    call->channel.out = file_open("/dev/null", O_WRONLY, 0);
    call->begin.attempt = MAX(call->begin.attempt, 1);
    if (!call->begin.first_host)
        call->begin.first_host = host_name();
    supervisor_end = ends[1];
    stopped_by = 0;
    sigprocmask(SIG_SETMASK, NULL, &mask);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        sigaction(stop_signals[i],
                  &(struct sigaction){.sa_handler = on_stop_signal, .sa_flags = SA_RESTART},
                  &earlier[i]);

    prepare_call(call);
    int status = node_next_layer(call);
    int stop = stopped_by;

    sigprocmask(SIG_SETMASK, &mask, NULL);
    on_stop_signal(0);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        sigaction(stop_signals[i], &earlier[i], NULL);
    return stop ? 128 + stop : status;
}

static struct node_call terminal_call(struct assignment *run, const struct begin *begin,
                                      const char *const *argv)
{
    struct node_call call = {.run = run,
                             .node = begin->beside.value,
                             .channel = {.in = -1, .out = -1},
                             .begin = *begin,
                             .on_terminal = true,
                             .has_command = argv};

    if (argv)
        strvec_add_all(&call.command, argv);
    return call;
}

int terminal_run(struct assignment *run, const struct begin *begin, const char *const *argv)
{
    AUTO_NODE_CALL call = terminal_call(run, begin, argv);

    return run_on_terminal(&call);
}

int terminal_write(const struct assignment *run, const struct begin *begin, const char *const *argv,
                   const char *path, struct error *err)
{
    AUTO_NODE_CALL call = terminal_call((struct assignment *)run, begin, argv);
    AUTO_JSON *encoded = node_call_encode(&call);

    return json_file_publish(path, encoded, 0600, DURABLE, err);
}

static int terminal_main(const char *path)
{
    AUTO_JSON *encoded = json_file_first_line(path);

    if (!json_object_get(encoded, "run")) {
        note("%s cannot read %s; runs_dir must be on a file system that the nodes share",
             host_name(), path);
        return EXIT_OWN_FAILURE;
    }
    AUTO_DECODED_CALL decoded = {0};
    node_call_decode(&decoded, encoded);
    return run_on_terminal(&decoded.call);
}

int node_internal_main(const char *const *argv)
{
    if (text_equal(argv[0], GUEST_ROLE) && argv[1])
        return guest_main(argv[1], layers);
    if (text_equal(argv[0], TERMINAL_ROLE) && argv[1])
        return terminal_main(argv[1]);
    return data_internal_main(argv);
}
