/*
 * A long run on a large cluster, under the real supervisor, and the same failures under a script
 * that only requeues itself. One process stands for all the agents, and has no guards.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/hostlist.h"
#include "exec/supervise/attempts.h"
#include "exec/supervise/heartbeats.h"
#include "exec/supervise/metric_follower.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/path.h"
#include "os/spawn.h"
#include "protocol/channel.h"
#include "store/journal_file.h"
#include "world.h"

/* The assumptions. Times are seconds. */
enum {
    HOUR = 3600,
    CLUSTER = 160,
    WORKING = 128,
    SPARES = 2,
    BETWEEN_FAILURES = 8 * HOUR, /* Of 128 nodes that include both bad ones, which cause half. */
    BAD_NODE = 40,
    OTHER_BAD_NODE = 90,
    REPAIR = 20 * 60,
    CHECKPOINTS = 10 * 60,
    START_UP = 2 * 60,
    QUEUE = 30 * 60,
    LIMIT = 24 * HOUR,
    WARNING = 15 * 60,
    REQUEUE_DELAY = 121,
    SHORTENED_DELAY = 3,
    NODE_TIMEOUT = 300,
    FAILED_STEP = 15,
    MOST_FAILURES = 4096
};

struct failure {
    double at;
    int node;
};

static struct month {
    double end;
    struct failure failures[MOST_FAILURES]; /* In order. */
    int failure_count;

    int hosts[WORKING + SPARES];
    int host_count;
    bool avoided[CLUSTER];
    double started_at;
    double delay;

    double saved;
    long jobs;
    long failures_met;
} * month;

long month_days;

static void draw_failures(void)
{
    double bad_rate = 1.0 / (4 * BETWEEN_FAILURES);
    double good_rate = 1.0 / (2 * BETWEEN_FAILURES) / (WORKING - 2);
    double rate = 2 * bad_rate + (CLUSTER - 2) * good_rate;

    for (double at = 0; at < month->end && month->failure_count < MOST_FAILURES;) {
        at -= log((double)(1 + draw(1000000)) / 1e6) / rate;
        int node = chance(50) ? BAD_NODE : OTHER_BAD_NODE;
        if ((double)draw(1000000) / 1e6 >= 2 * bad_rate / rate)
            while (node == BAD_NODE || node == OTHER_BAD_NODE)
                node = (int)draw(CLUSTER);
        month->failures[month->failure_count++] = (struct failure){at, node};
    }
}

static double first_failure(int node, double after)
{
    for (int i = 0; i < month->failure_count; i++)
        if (month->failures[i].node == node && month->failures[i].at > after)
            return month->failures[i].at;
    return INFINITY;
}

/* As Slurm does, it prefers the same nodes each time. */
static void allocate(int count, double now)
{
    month->host_count = 0;
    for (int node = 0; node < CLUSTER && month->host_count < count; node++)
        if (!month->avoided[node] && first_failure(node, now - REPAIR) > now)
            month->hosts[month->host_count++] = node;
    if (month->host_count < count)
        fail("too many nodes are avoided");
    month->started_at = now;
    month->jobs++;
}

static double up_to_last_checkpoint(double trained)
{
    return floor(MAX(trained, 0) / CHECKPOINTS) * CHECKPOINTS;
}

static void requeue_plainly(void)
{
    for (double now = QUEUE; now < month->end;) {
        double leaves_at = MIN(now + LIMIT - WARNING, month->end);
        double fails_at = INFINITY;
        allocate(WORKING, now);
        for (int i = 0; i < WORKING; i++)
            fails_at = MIN(fails_at, first_failure(month->hosts[i], now));
        month->failures_met += fails_at < leaves_at;
        month->saved += fails_at < leaves_at ? up_to_last_checkpoint(fails_at - now - START_UP)
                                             : MAX(leaves_at - now - START_UP, 0);
        now = (fails_at < leaves_at ? fails_at + NODE_TIMEOUT : leaves_at) + REQUEUE_DELAY + QUEUE;
    }
}

static int node_named(const char *host)
{
    return (int)strtol(host + 1, NULL, 10);
}

struct agents {
    struct channel channel;
    long victim; /* The first of the nodes to fail, and when. */
    double fails_at;
    double ready_at;
    double training_from;
};

static void tell_for_all(struct agents *agents, struct message message)
{
    for (message.node = 0; message.node < WORKING; message.node++) {
        message.exit.rank = message.node;
        if (message.node != agents->victim || world->now < agents->fails_at)
            channel_tell(&agents->channel, &message);
    }
}

static void leave(struct agents *agents, struct rank_exit exit)
{
    if (!exit.stopped)
        month->saved += MAX(world->now - agents->training_from, 0);
    tell_for_all(agents, (struct message){MESSAGE_EXIT, .exit = exit});
    tell_for_all(agents, (struct message){.kind = MESSAGE_DONE});
}

/* False once the ranks have gone. */
static bool obey(struct agents *agents, const struct message *message)
{
    bool hang = world->now >= agents->fails_at;

    if (message->kind == MESSAGE_BEGIN)
        agents->ready_at = world->now + START_UP;
    else if (message->kind == MESSAGE_START)
        agents->training_from = world->now;
    else if (message->kind == MESSAGE_WARN && !hang)
        return leave(agents, (struct rank_exit){.exit_code = EXIT_CONTINUE}), false;
    else if (message->kind == MESSAGE_STOP)
        return leave(agents, (struct rank_exit){.exit_code = 128 + SIGTERM, .stopped = true}),
               false;
    return true;
}

static int act_as_agents(const struct strvec *hosts)
{
    struct agents agents = {{STDIN_FILENO, STDOUT_FILENO, {0}}, 0, INFINITY, INFINITY, INFINITY};
    struct message message = {0};
    bool has_failed = false;

    for (long node = 0; node < WORKING; node++) {
        double at = first_failure(node_named(hosts->items[node]), month->started_at);
        agents.victim = at < agents.fails_at ? node : agents.victim;
        agents.fails_at = MIN(agents.fails_at, at);
    }
    if (agents.fails_at <= world->now)
        return clock_sleep(FAILED_STEP), 1;
    for (bool goes_on = true; goes_on && agents.channel.in >= 0;) {
        double next = MIN(MIN(agents.ready_at, agents.fails_at), month->end);
        if (fd_await(agents.channel.in, has_failed ? LIMIT : next - world->now))
            channel_fill(&agents.channel);
        while (goes_on && channel_hear(&agents.channel, &message))
            goes_on = obey(&agents, &message);
        if (!goes_on || has_failed)
            continue;
        if (world->now >= agents.fails_at) {
            /* Only a node's last report is of any consequence, so the others are left out. */
            channel_tell(&agents.channel,
                         &(struct message){MESSAGE_PRESENT, .node = agents.victim});
            month->saved += up_to_last_checkpoint(world->now - agents.training_from);
            month->failures_met++;
            has_failed = true;
        } else if (world->now >= month->end) {
            return leave(&agents, (struct rank_exit){0}), 0;
        } else if (world->now >= agents.ready_at) {
            agents.ready_at = INFINITY;
            tell_for_all(&agents, (struct message){.kind = MESSAGE_READY});
        }
    }
    /* srun waits for a node that is dead. */
    if (has_failed && agents.channel.in >= 0)
        fd_await(agents.channel.in, NODE_TIMEOUT);
    return 0;
}

static pid_t launch(const struct allocation *self, struct assignment *run, long number, int in,
                    int out, struct error *err)
{
    pid_t pid = fork_with_streams(in, out, err);

    if (pid == 0)
        _exit(act_as_agents(&self->place.hosts));
    return pid;
}

static struct notice ask(const struct allocation *self, double timeout)
{
    return (struct notice){.answered = true,
                           .start = UNIX_EPOCH + month->started_at,
                           .end = UNIX_EPOCH + month->started_at + LIMIT};
}

static enum ended_by ended_by(const struct allocation *self, long log_start)
{
    return ENDED_NOT_YET;
}

static long memory_kills(const struct allocation *self)
{
    return 0;
}

static bool node_is_lost(const char *hosts, bool given_up)
{
    AUTO_STRVEC names = {0};
    bool is_lost = false;

    strvec_split(&names, hosts, ',');
    for (size_t i = 0; i < names.count; i++)
        is_lost |= first_failure(node_named(names.items[i]), month->started_at) <= world->now;
    clock_sleep(is_lost ? FAILED_STEP : 0.1);
    return is_lost;
}

static enum requeue_result requeue(const struct allocation *self)
{
    kill(getpid(), SIGTERM);
    return REQUEUE_DONE;
}

/* A job is slow to leave a node that is dead, and so gets the whole delay. */
static void hand_over(const struct allocation *self, const char *job_id,
                      const struct next_nodes *nodes)
{
    double given_up_at = 0;

    for (int i = 0; i < month->host_count; i++) {
        double failed_at = first_failure(month->hosts[i], month->started_at);
        given_up_at =
            failed_at <= world->now ? MAX(given_up_at, failed_at + NODE_TIMEOUT) : given_up_at;
    }
    month->delay =
        given_up_at > world->now ? given_up_at - world->now + REQUEUE_DELAY : SHORTENED_DELAY;
    for (int node = 0; nodes->avoided && node < CLUSTER; node++) {
        AUTO_FREE char *host = xformat("n%d", node);
        month->avoided[node] = hostlist_has(nodes->avoided, host);
    }
}

static bool fence(const struct allocation *self, long attempt)
{
    return true;
}

static bool waiting_pays(void)
{
    return false;
}

static const struct platform scheduler = {.poll = ask,
                                          .ended_by = ended_by,
                                          .memory_kills = memory_kills,
                                          .node_is_lost = node_is_lost,
                                          .requeue = requeue,
                                          .hand_over = hand_over,
                                          .fence = fence,
                                          .waiting_pays = waiting_pays};

WRAP(void, hooks_start, struct live_attempt *live)
{
    REAL(hooks_start)(live);
    if (!month_days)
        return;
    /* There are no metrics, and a child a minute would be most of the simulation's work. */
    ((struct metric_follower *)live->states[HOOK_metrics])->due = INFINITY;
    /* Sound nodes send no heartbeats here, and must not be missed for that. */
    for (long node = 0; node < live->found->shape.nodes; node++)
        ((struct heartbeats *)live->states[HOOK_heartbeats])->nodes[node].heard_at = 0;
}

static int supervise(struct store *store, struct plan *plan)
{
    struct journal journal = {0};
    struct allocation job = {.place.job = {.backend = "cluster", .job_id = "1"},
                             .launches = 1,
                             .launch = launch,
                             .scheduler = &scheduler,
                             .kill_wait = 30};
    struct error err = {0};

    for (int i = 0; i < month->host_count; i++)
        strvec_format(&job.place.hosts, "n%d", month->hosts[i]);
    job.own_host = job.place.hosts.items[0];
    journal_load(store, plan->id, &journal, NULL);
    struct assignment run = assignment_new(store, plan, &journal, 1, 1);
    int status = supervise_run(&run, &journal, &job, &err);
    if (status != EXIT_CONTINUE && (status || world->now < month->end))
        fail("the run ended early: %s", err.message ?: "see its records");
    return status;
}

static void submit(struct store *store, struct plan *plan)
{
    AUTO_FREE char *runs_dir = path_join(world->home, "runs");
    json_t *task = json_pack("{sssssbsbsisisiss}", "backend", "cluster", "run", "train", "snapshot",
                             false, "resumable", true, "nodes", WORKING, "spare_nodes", SPARES,
                             "max_attempts", 1000, "time", "24h");
    struct entry round = {.is_round = true, .runs = {&(struct span){1, 1}, 1}};
    struct error err = {0};

    plan->head = json_pack("{sisssssssis[{ssso}]}", "format", STORE_FORMAT, "project", "/",
                           "runs_dir", runs_dir, "token", "simulated", "runs", 1, "stages", "name",
                           "train", "task", task);
    if (plan_index(plan, &err) < 0 || store_add_plan(store, plan, &err) < 0 ||
        journal_claim(store, plan->id, 1, &round, &err) <= 0)
        fail("the plan was refused: %s", err.message);
}

static void run_under_stint(void)
{
    struct store store = {.home = world->home};
    struct plan plan = {0};

    submit(&store, &plan);
    for (clock_sleep(QUEUE); world->now < month->end; clock_sleep(month->delay + QUEUE)) {
        int alive[2];
        allocate(WORKING + SPARES, world->now);
        pid_t pid = pipe2(alive, 0) < 0 ? -1 : fork();
        if (pid == 0)
            _exit(supervise(&store, &plan));
        close(alive[1]);
        double batch_node_lasts = first_failure(month->hosts[0], world->now) - world->now;
        if (!fd_await(alive[0], MIN(batch_node_lasts + 1, 2 * LIMIT))) {
            EACH_PROCESS (process)
                if (process != self_process)
                    kernel_signal(process, SIGKILL);
            month->delay = NODE_TIMEOUT + REQUEUE_DELAY;
        }
        close(alive[0]);
    }
}

static void report(const char *who, int nodes)
{
    printf("%s: %.2f%% productive; %ld jobs, %ld failures\n", who,
           100 * month->saved / month->end * WORKING / nodes, month->jobs, month->failures_met);
    month->saved = 0;
    month->jobs = month->failures_met = 0;
}

void month_run(void)
{
    month = mmap(NULL, sizeof *month, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    month->end = (double)month_days * 24 * HOUR;
    draw_failures();
    requeue_plainly();
    report("plain requeue", WORKING);
    run_under_stint();
    report("stint", WORKING + SPARES);
    fflush(stdout);
}
