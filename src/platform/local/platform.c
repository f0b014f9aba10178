/* This machine: each round gets a detached worker, which ends with its last run. */
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "core/settings.h"
#include "jobs/dispatch.h"
#include "node/node.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/path.h"
#include "os/process.h"
#include "os/spawn.h"
#include "platform/local/ledger.h"
#include "platform/local/machine.h"
#include "store/assignment.h"

static int local_check(struct scheduler_cache *answers, const json_t *settings, struct error *err)
{
    if (!demand_depends_on_gpus(settings))
        return 0;
    if (!answers->has_gpus && machine_gpus(&answers->gpus, err) < 0 &&
        demand_of(settings, 0).gpus > 0) {
        AUTO_FREE char *cause = xstrdup(err->message);
        return error_usage(err, "this run needs GPUs, but this machine has 0 that answer: %s",
                           cause);
    }
    answers->has_gpus = true;

    long have = (long)answers->gpus.count;
    long wanted = demand_of(settings, have).gpus;
    if (wanted <= have)
        return 0;
    return error_usage(
        err, "this run needs %ld GPU%s, but %s %ld; use --gpus-per-node %ld to run it here anyway",
        wanted, wanted > 1 ? "s" : "",
        env_own("CUDA_VISIBLE_DEVICES") ? "CUDA_VISIBLE_DEVICES lists" : "this machine has", have,
        have / settings_shape(settings).own_nodes);
}

/* The worker starts no run until its input ends, and closes its output once it has its turn. */
static enum dispatch_result local_submit(struct scheduler_cache *answers,
                                         const struct dispatch *dispatch, job_recorder *record,
                                         void *context, struct error *err)
{
    enum {
        TURN_TIMEOUT = 10
    };
    AUTO_FREE char *log_path = path_join(dispatch->log_folder, RECORDS_QUEUE_LOG);
    AUTO_CLOSE log = file_open(log_path, O_WRONLY | O_CREAT | O_APPEND, 0644);
    AUTO_STRVEC env = {0};
    int go[2];
    int turn[2];

    if (answers->in_foreground) {
        AUTO_JSON *own = process_identity(getpid());
        return record(&(struct job){.process = own}, context, err) == 0 ? DISPATCH_SENT
                                                                        : DISPATCH_REFUSED;
    }
    if (log < 0 || pipe2(go, O_CLOEXEC) < 0 || pipe2(turn, O_CLOEXEC) < 0)
        return error_errno(err, "cannot write %s", log_path), DISPATCH_REFUSED;
    env_inherit(&env);
    env_forget_outer_run(&env);
    pid_t pid = spawn(&(struct spawn){.argv = dispatch->command,
                                      .env = &env,
                                      .cwd = "/",
                                      .in = go[0],
                                      .out = turn[1],
                                      .err = log,
                                      .new_session = true},
                      err);
    close(go[0]);
    close(turn[1]);

    AUTO_JSON *process = pid > 0 ? process_identity(pid) : NULL;
    bool sent = process && record(&(struct job){.process = process}, context, err) == 0;
    if (process && !sent)
        kill(pid, SIGKILL);
    close(go[1]);
    fd_await(turn[0], TURN_TIMEOUT);
    close(turn[0]);
    return sent ? DISPATCH_SENT : DISPATCH_REFUSED;
}

static struct job_status status_of(const struct store *store, const struct job_ref *ref)
{
    const json_t *process = ref->job.process;
    AUTO_FREE char *blockers = NULL;

    if (!process)
        return (struct job_status){.phase = JOB_ABSENT};
    switch (process_liveness(process)) {
    case PROCESS_ALIVE:
        if (ref->started)
            return (struct job_status){.phase = JOB_RUNNING};
        blockers = ledger_describe_blockers(store, process);
        return (struct job_status){.phase = JOB_WAITING,
                                   .detail =
                                       xformat("waiting for its turn on this machine%s", blockers)};
    case PROCESS_ELSEWHERE:
        return (struct job_status){.phase = JOB_UNKNOWN,
                                   .detail = xformat("it belongs to the machine %s",
                                                     json_get_text_or(process, "host", "?"))};
    case PROCESS_REBOOTED:
        return (struct job_status){.phase = JOB_STOPPED,
                                   .detail = xstrdup("the machine restarted")};
    default:
        /* /proc may show only one's own. */
        if (store && store->is_foreign)
            return (struct job_status){.phase = JOB_ABSENT};
        return (struct job_status){
            .phase = JOB_STOPPED,
            .detail = xstrdup(ref->started ? "its supervisor was killed"
                                           : "the local queue ended before it started")};
    }
}

static void local_query(struct scheduler_cache *answers, const struct job_ref *refs,
                        struct job_status *statuses, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        bool same_job = i > 0 && refs[i].source == refs[i - 1].source;
        statuses[i] = same_job ? statuses[i - 1] : status_of(answers->store, &refs[i]);
        if (same_job)
            statuses[i].detail = xstrdup(statuses[i].detail);
    }
}

/* A run that still waits needs no signal: its queue reads the journal. */
static int local_cancel(struct scheduler_cache *answers, const struct job_ref *refs, size_t count,
                        bool whole, struct error *err)
{
    (void)answers;
    (void)whole;
    (void)err;
    for (size_t i = 0; i < count; i++)
        if (refs[i].started)
            process_signal(refs[i].job.process, SIGTERM);
    return 0;
}

static pid_t launch(const struct allocation *self, struct assignment *run, long number, int in,
                    int out, struct error *err)
{
    (void)self;
    return node_start_here(run, run->shape.first_node + number, in, out, err);
}

/* A run's share of this machine, on which each of its nodes is a forked agent. */
static int local_enter(struct allocation *self, struct assignment *run,
                       const struct journal *journal, const struct grant *grant, struct error *err)
{
    size_t share = grant->gpus.count / (size_t)run->shape.own_nodes;
    long runs = run->plan->run_count;
    long port;
    AUTO_FREE char *master = settings_master(run->settings, &port);

    (void)journal;
    (void)err;
    *self =
        (struct allocation){.place.job.backend = "local",
                            .place.source = process_identity(getpid()),
                            .host_list = host_name(),
                            .master = "127.0.0.1",
                            .nodes_on_machine = run->shape.own_nodes *
                                                MIN(runs, spec_max_parallel(run->settings) ?: runs),
                            .launches = run->shape.own_nodes,
                            .launch = launch};
    self->place.job.process = self->place.source;
    self->place.job.job_id = allocation_keep(self, xformat("local-%d", getpid()));
    for (long node = 0; node < run->shape.nodes; node++) {
        long own = node - run->shape.first_node;
        bool here = own >= 0 && own < run->shape.own_nodes;
        struct strvec part = {here && share ? grant->gpus.items + (size_t)own * share : NULL,
                              .count = here ? share : 0};
        /* Every machine must name node 0 alike, since per_host goes by it. */
        strvec_add(&self->place.hosts, node == 0 && master ? master
                                       : here              ? host_name()
                                                           : "elsewhere");
        if (grant->names_gpus)
            strvec_add_owned(&self->place.gpus, strvec_join(&part, ","));
    }
    /* The machine's GPUs may have been divided for a run that named no number. */
    if (grant->names_gpus && run->shape.gpus_per_node < 0) {
        AUTO_FREE char *count = xformat("%zu", share);
        json_set_text(run->settings, KEY(gpus_per_node), count);
        run->shape = settings_shape(run->settings);
    }
    return 0;
}

static json_t *local_info(struct scheduler_cache *answers, const json_t *settings,
                          struct error *err)
{
    AUTO_STRVEC gpus = {0};
    AUTO_ERROR problem = {0};

    (void)answers;
    (void)settings;
    (void)err;
    if (machine_gpus(&gpus, &problem) < 0)
        note("%s", problem.message);
    return json_pack("{sssosIso}", "backend", "local", "host", json_text(host_name()), "cpus",
                     (json_int_t)machine_cpus(), "gpu_ids", json_words(strvec_words(&gpus)));
}

static long local_expected_wait(struct scheduler_cache *answers, const json_t *settings,
                                struct error *err)
{
    struct slots *slots = ledger_open(answers->store, 0, err);
    CLEANUP(grant_free) struct grant grant = {0};

    if (!slots)
        return -1;
    slots->lock(slots);
    bool fits =
        !demand_depends_on_gpus(settings) || slots->fit(slots, settings, &grant) == ROOM_NOW;
    /* Or it would keep its place in the line. */
    slots->unlock(slots);
    slots->lock(slots);
    slots->unlock(slots);
    slots->close(slots);
    return fits ? 0 : WAIT_FOR_GPUS;
}

const struct platform local_platform = {
    .name = "local",
    .title = "this machine",
#ifndef STINT_CLIENT
    .check = local_check,
    .submit = local_submit,
    .query = local_query,
    .cancel = local_cancel,
    .enter = local_enter,
    .open_slots = ledger_open,
    .info = local_info,
    .expected_wait = local_expected_wait,
#endif
};
