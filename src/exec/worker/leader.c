#include "exec/worker/leader.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "exec/worker/node_worker.h"
#include "exec/worker/reconcile.h"
#include "jobs/continuation.h"
#include "jobs/lease.h"
#include "jobs/packing.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/loop.h"
#include "os/process.h"
#include "os/signals.h"
#include "os/spawn.h"
#include "store/journal_file.h"
#include "store/results.h"

enum {
    CHECK_SECONDS = 15,
    KEEN_WORKERS = 4,
    RAREST_RECONCILING = 900,
    ASK_TIMEOUT = 10,
    TRY_AGAIN = 3,
    LAUNCHER_PATIENCE = 60,
    STALE_PATIENCE = 600,
    STANDBY_AFTER = 60 /* So that a short sweep takes no further job. */
};

struct leader {
    struct worker_info *info;
    struct reconciler reconciler;
    struct notice notice;
    int signals;
    pid_t step; /* 0 once it has ended. */
    int step_status;
    int warning[2]; /* The input of the step. */
    bool is_terminated;
    json_t *leases;      /* When each was last seen to be touched. */
    double idle_seconds; /* For which none of its nodes has been seen to renew a lease. */
    double standby_at;
    double check_at;
    double reconcile_at;
    double reconcile_pause;
};

static void on_signal(void *context, int number)
{
    struct leader *leader = context;

    leader->is_terminated |= number == SIGTERM || number == SIGINT || number == SIGHUP;
    /* The launcher would pass a signal to every process, and kill those that have no handler. */
    if (number == SIGUSR1 && leader->step)
        fd_write_all(leader->warning[1], "\n", 1);
}

static void on_child(void *context, pid_t pid, int status)
{
    struct leader *leader = context;

    if (pid != leader->step)
        return;
    leader->step = 0;
    leader->step_status = status;
}

static bool pause_for(void *context, double seconds)
{
    struct leader *leader = context;
    double until = clock_steady() + seconds;

    while (!leader->is_terminated && clock_steady() < until)
        on_signal(leader, signals_wait(leader->signals, until - clock_steady()));
    return leader->is_terminated;
}

/* Nothing can be started or submitted while the controller is away, so this waits for it. */
static void ask(struct leader *leader)
{
    const struct allocation *job = &leader->info->job;

    for (;; pause_for(leader, TRY_AGAIN)) {
        leader->notice = job->scheduler->poll(job, leader->is_terminated ? TRY_AGAIN : ASK_TIMEOUT);
        if (leader->notice.answered || leader->is_terminated)
            return;
    }
}

static int record(const struct leader *leader, struct worker_job event, struct error *err)
{
    return worker_record_life(&leader->info->workers, leader->info->number, &event, err);
}

/* Those of an earlier start of the job, or of nodes that died in this one. */
static void revoke_own_leases(struct leader *leader)
{
    struct worker_jobs *workers = &leader->info->workers;

    worker_jobs_read(workers, NULL);
    for (size_t i = 0; i < workers->leases.count; i++)
        if (worker_of_lease(workers->leases.items[i]) == leader->info->number)
            lease_revoke(workers->folder, workers->leases.items[i]);
}

struct lease_news {
    bool some_are_stale;
    bool own_are_renewed;
};

static struct lease_news look_at_leases(struct leader *leader)
{
    const struct worker_jobs *workers = &leader->info->workers;
    AUTO_JSON *before = leader->leases;
    struct lease_news news = {0};

    leader->leases = json_object();
    for (size_t i = 0; i < workers->leases.count; i++) {
        AUTO_FREE char *path = worker_jobs_path(workers, workers->leases.items[i]);
        AUTO_CLOSE lease = file_open(path, O_RDONLY, 0); /* NFS answers a stat from its cache. */
        struct stat info;
        if (fstat(lease, &info) < 0)
            continue;
        json_set_long(leader->leases, workers->leases.items[i], info.st_mtime);
        if (json_get_long(before, workers->leases.items[i]) == info.st_mtime)
            news.some_are_stale = true;
        else if (worker_of_lease(workers->leases.items[i]) == leader->info->number)
            news.own_are_renewed = true;
    }
    return news;
}

static bool holds_lease(const struct worker_jobs *workers, long number)
{
    for (size_t i = 0; i < workers->leases.count; i++)
        if (worker_of_lease(workers->leases.items[i]) == number)
            return true;
    return false;
}

static bool seems_short_of_workers(const struct leader *leader)
{
    const struct worker_jobs *workers = &leader->info->workers;
    long present = 0;

    /* Each node of one that has started holds a lease. */
    for (const struct worker_job *worker = workers->items;
         worker && worker < workers->items + workers->count; worker++)
        present += worker_may_have_a_job(worker) &&
                   (holds_lease(workers, worker->number) ||
                    (worker->started == 0 && !worker->follows) || worker->requeued);
    return present < packing_of(leader->info->request.settings).workers;
}

static bool is_own_standby(const struct leader *leader, const struct worker_job *worker)
{
    return worker->follows == leader->info->number && !worker->closed && worker->started == 0;
}

/* One is enough, and the first worker that holds a lease sees to it. */
static bool needs_standby(const struct leader *leader)
{
    const struct worker_jobs *workers = &leader->info->workers;

    for (size_t i = 0; i < workers->leases.count; i++)
        if (worker_of_lease(workers->leases.items[i]) < leader->info->number)
            return false;
    for (size_t i = 0; i < workers->count; i++)
        if (is_own_standby(leader, &workers->items[i]))
            return false;
    /* A start of the job that was cut off may wake after a later one has left. */
    return clock_steady() >= leader->standby_at && (size_t)leader->info->number <= workers->count &&
           workers->items[leader->info->number - 1].left == 0;
}

static void withdraw_standby(const struct leader *leader)
{
    const struct worker_jobs *workers = &leader->info->workers;

    for (size_t i = 0; i < workers->count; i++) {
        if (!is_own_standby(leader, &workers->items[i]))
            continue;
        struct job_ref job = worker_job_ref(workers, &workers->items[i]);
        worker_record_answer(workers, (long)i + 1, &(struct worker_job){.closed = true}, NULL);
        if (!job.job.refusal)
            jobs_cancel(leader->reconciler.answers, &job, 1, false, NULL);
    }
}

/* For a standby that has just started. The job that it waited for may still be leaving. */
static bool is_called_for(struct leader *leader)
{
    struct worker_jobs *workers = &leader->info->workers;
    size_t own = (size_t)leader->info->number - 1;

    do {
        scheduler_cache_forget_jobs(leader->reconciler.answers);
        if (worker_jobs_query(workers, leader->reconciler.answers, NULL) < 0 ||
            own >= workers->count)
            continue;
        enum job_phase phase = workers->items[workers->items[own].follows - 1].status.phase;
        /* A leader that was cut off may send its standby after another has taken its place. */
        if (phase != JOB_UNKNOWN && phase != JOB_RUNNING)
            return standby_has_a_place(workers, leader->info->number,
                                       packing_of(leader->info->request.settings).workers);
    } while (!pause_for(leader, CHECK_SECONDS));
    return false;
}

/* Each check reads every worker's record, so of many only the first few check often. */
static double check_seconds(const struct leader *leader)
{
    const struct worker_jobs *workers = &leader->info->workers;
    AUTO_FREE bool *is_counted = xcalloc((size_t)leader->info->number, sizeof *is_counted);
    long earlier = 0;

    for (size_t i = 0; i < workers->leases.count; i++) {
        long number = worker_of_lease(workers->leases.items[i]);
        if (number > 0 && number < leader->info->number && !is_counted[number])
            earlier += is_counted[number] = true;
    }
    return (double)MIN(CHECK_SECONDS * MAX(earlier - KEEN_WORKERS + 2, 1), RAREST_RECONCILING);
}

/*
 * A launcher that has missed the end of a task would keep the job to its limit. A node that still
 * holds its lease may only have lost the disk, and one with staged data may be deleting that.
 */
static void end_idle_launcher(struct leader *leader, struct lease_news news)
{
    const struct worker_jobs *workers = &leader->info->workers;
    const struct worker_job *own = &workers->items[leader->info->number - 1];
    bool is_idle = !news.own_are_renewed && own->load.runs > own->earlier_runs &&
                   platform_of(own->request)->misses_ends;

    /* By checks and not by the clock, which runs on while we are suspended or wait for a disk. */
    leader->idle_seconds =
        is_idle ? leader->idle_seconds + MIN(check_seconds(leader), LAUNCHER_PATIENCE / 2.0) : 0;
    bool may_be_busy =
        holds_lease(workers, own->number) || spec_data(leader->info->sample.settings);
    if (leader->step && leader->idle_seconds >= (may_be_busy ? STALE_PATIENCE : LAUNCHER_PATIENCE))
        kill(leader->step, SIGKILL);
}

/* The scheduler is asked only if the records give a reason. */
static void replace_the_missing(struct leader *leader, struct lease_news news, double now)
{
    struct worker_jobs *workers = &leader->info->workers;
    size_t known = workers->count;
    AUTO_ERROR err = {0};

    if (leader->is_terminated ||
        !(news.some_are_stale || (now >= leader->reconcile_at && seems_short_of_workers(leader) &&
                                  reconciler_finds_work(&leader->reconciler))))
        return;
    bool helped = reconcile(&leader->reconciler, &err) == DISPATCH_SENT &&
                  worker_jobs_read(workers, NULL) == 0 && workers->count > known;
    leader->reconcile_pause =
        helped ? 0 : MIN(2 * leader->reconcile_pause + CHECK_SECONDS, RAREST_RECONCILING);
    leader->reconcile_at = now + leader->reconcile_pause;
}

static void check_workers(void *context)
{
    struct leader *leader = context;
    double began = clock_steady();

    /* If its own record has been deleted, so have those that say which runs are under way. */
    if (worker_jobs_read(&leader->info->workers, NULL) == 0 &&
        leader->info->workers.count >= (size_t)leader->info->number) {
        struct lease_news news = look_at_leases(leader);
        end_idle_launcher(leader, news);
        replace_the_missing(leader, news, began);
    }
    if (!leader->is_terminated && needs_standby(leader))
        reconciler_add_standby(&leader->reconciler, &leader->info->workers, leader->info->number);
    leader->check_at = clock_steady() + MAX(check_seconds(leader), 20 * (clock_steady() - began));
}

static pid_t start_node_workers(struct leader *leader, struct error *err)
{
    const struct worker_info *info = leader->info;
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC env = {0};

    if (pipe2(leader->warning, O_CLOEXEC) < 0)
        return error_errno(err, "cannot start on the nodes");
    if (worker_info_deals_in_nodes(info))
        env_inherit(&env);
    else
        platform_of(info->request.settings)->worker_step(&info->request, &argv, &env);
    strvec_add_all(&argv, WORDS(own_program(), NODE_WORKER_ROLE, info->order.store->home));
    strvec_format(&argv, "%ld", info->order.plan->id);
    strvec_format(&argv, "%ld", info->number);
    strvec_format(&argv, "%.0f", leader->notice.start);
    strvec_format(&argv, "%.0f", leader->notice.end);
    return spawn(&(struct spawn){.argv = strvec_words(&argv),
                                 .env = &env,
                                 .in = leader->warning[0],
                                 .out = STDIO_INHERIT,
                                 .err = STDIO_INHERIT},
                 err);
}

static void await_node_workers(struct leader *leader)
{
    AUTO_LOOP loop = {0};

    leader->check_at = clock_steady() + CHECK_SECONDS;
    loop_signals(&loop, &leader->signals, on_signal, on_child, leader);
    loop_timer(&loop, &leader->check_at, check_workers, leader);
    while (leader->step)
        loop_turn(&loop);
}

/* NULL unless the worker has started nothing, though it had runs to start. */
static char *why_nothing_started(const struct leader *leader)
{
    const struct worker_info *info = leader->info;
    const struct worker_job *own =
        (size_t)info->number <= info->workers.count ? &info->workers.items[info->number - 1] : NULL;

    if (!own || own->load.runs > own->earlier_runs || (!own->load.trouble && !leader->step_status))
        return NULL;
    return own->load.trouble ? xstrdup(own->load.trouble) : allocation_last_words(&info->job);
}

static bool is_cancelled(void *context, bool is_requeued)
{
    const struct allocation *job = &((struct leader *)context)->info->job;

    (void)is_requeued;
    return job->scheduler->ended_by(job, job->place.log_start) == ENDED_CANCELLED;
}

/* Fresh jobs go first, since what is left may need other workers than this one, or none. */
static enum dispatch_result submit_successors(void *context, const struct notice *notice,
                                              bool is_last_way, struct error *err)
{
    struct leader *leader = context;
    enum dispatch_result result = reconcile(&leader->reconciler, err);

    (void)notice;
    if (result != DISPATCH_SENT)
        note("cannot submit a worker: %s", err->message);
    if (result == DISPATCH_SENT || leader->reconciler.own_pool_is_served)
        return DISPATCH_SENT;
    if (!is_last_way)
        record(leader, (struct worker_job){.requeued = true}, NULL);
    return result;
}

static enum continued carry_on(struct leader *leader)
{
    struct worker_info *info = leader->info;
    AUTO_ERROR err = {0};

    leader->reconciler.leaver = info->number;
    /* The job is the user's, and not ours to requeue. */
    if (platform_of(info->request.settings)->is_enclosing) {
        submit_successors(leader, NULL, true, &err);
        return CONTINUED_IN_FRESH_JOB;
    }
    AUTO_JSON *request =
        (size_t)info->number <= info->workers.count
            ? reconciler_request(&leader->reconciler, &info->workers.items[info->number - 1])
            : NULL;
    AUTO_FREE char *avoided = xstrdup(spec_exclude(request));
    return job_continue(&(struct continuation){&info->job,
                                               {.avoided = avoided},
                                               leader,
                                               pause_for,
                                               is_cancelled,
                                               submit_successors,
                                               false},
                        &err);
}

static int leave(struct leader *leader, struct error *err)
{
    struct worker_info *info = leader->info;

    ask(leader);
    enum ended_by cause = job_interruption(&info->job, &leader->notice, pause_for, leader);
    revoke_own_leases(leader);
    if (leader->notice.requeued || (!leader->notice.answered && cause != ENDED_CANCELLED))
        return EXIT_CONTINUE;
    /* It was lost, and must stay so for its standby to take over. */
    if (leader->notice.over && job_was_given_up(&info->job))
        return EXIT_CONTINUE;
    journal_load(info->order.store, info->order.plan->id, info->order.journal, NULL);
    AUTO_FREE char *reason = cause ? NULL : why_nothing_started(leader);
    /* No other worker could use a job of the user's that is over, or that this one could not. */
    bool is_last = cause == ENDED_CANCELLED ||
                   (platform_of(info->request.settings)->is_enclosing && (cause || reason));
    if (record(leader,
               (struct worker_job){.left = clock_now(),
                                   .round = latest_round(info->order.journal),
                                   .ended_by = cause,
                                   .reason = reason,
                                   .closed = is_last},
               err) < 0)
        return -1;
    withdraw_standby(leader);
    enum continued how = is_last ? CONTINUATION_REFUSED : carry_on(leader);
    if (how == CONTINUED_BY_REQUEUE)
        return job_requeue_status(&info->job);
    if (!is_last)
        record(
            leader,
            (struct worker_job){.ended_by = how == CONTINUATION_CANCELLED ? ENDED_CANCELLED : cause,
                                .closed = true},
            NULL);
    if (!info->workers.leases.count)
        results_update(info->order.store, info->order.plan->id);
    return reason != NULL;
}

/* From the first start in its round, so that one which replaces a lost worker is soon covered. */
static double standby_delay(const struct worker_info *info)
{
    const struct worker_jobs *workers = &info->workers;
    double delay = STANDBY_AFTER;

    for (const struct worker_job *other = workers->items; other < workers->items + workers->count;
         other++)
        if (other->started > 0 && other->round == workers->items[info->number - 1].round)
            delay = MIN(delay, other->started + STANDBY_AFTER - clock_now());
    return delay;
}

int leader_run(struct worker_info *info, struct error *err)
{
    struct order everything = info->order;
    AUTO_SCHEDULER_CACHE answers = {.store = info->order.store};
    const struct worker_job *own = &info->workers.items[info->number - 1];
    bool is_standby = own->follows > 0 && own->follows < own->number && own->started == 0;
    struct worker_job start = {.job.job_id = info->job.place.job.job_id,
                               .earlier_runs = own->load.runs,
                               .failed_starts = own->reason ? own->failed_starts + 1 : 0};
    struct leader leader = {.info = info,
                            .standby_at = platform_of(own->request)->lacks_dependencies
                                              ? INFINITY
                                              : clock_steady() + standby_delay(info),
                            .reconciler = {&everything, .answers = &answers, .job = &info->job},
                            .signals = signals_open((const int[]){SIGCHLD, SIGTERM, SIGINT, SIGHUP,
                                                                  SIGUSR1, SIGUSR2, 0})};

    if (own->closed)
        return 0;
    ask(&leader);
    /* A start that was cut off may wake after a requeue, and must not revoke a later one's leases.
     */
    if (leader.notice.requeued || !leader.notice.answered)
        return EXIT_CONTINUE;
    if (is_standby && !is_called_for(&leader))
        return leader.is_terminated ? EXIT_CONTINUE
                                    : record(&leader, (struct worker_job){.closed = true}, err);
    revoke_own_leases(&leader);
    start.started = clock_now();
    if (record(&leader, start, err) < 0)
        return -1;
    everything.pool = "";
    leader.reconciler.source = source_open(&everything);
    /* The runs of the worker that was lost are free once its leases are gone. */
    if (is_standby)
        reconcile(&leader.reconciler, err);
    /* Its runs would take the end of the grace time for their own time limit. */
    leader.step = leader.notice.preempted ? 0 : start_node_workers(&leader, err);
    if (leader.step > 0)
        await_node_workers(&leader);
    int status = leader.step < 0 ? -1 : leave(&leader, err);
    source_close(leader.reconciler.source);
    json_decref(leader.leases);
    fd_close(&leader.signals);
    return status;
}
