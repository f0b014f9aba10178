#include "worker/head.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backend/continuation.h"
#include "backend/lease.h"
#include "backend/packing.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/loop.h"
#include "os/process.h"
#include "os/signals.h"
#include "os/spawn.h"
#include "store/journal_file.h"
#include "store/results.h"
#include "worker/shift.h"
#include "worker/staffing.h"

enum {
    PATROL_SECONDS = 15,
    RAREST_HIRING = 900,
    ASK_TIMEOUT = 10,
    TRY_AGAIN = 3,
    TERM_PATIENCE = 5,
    STANDBY_AFTER = 60 /* So that a short sweep takes no further job. */
};

struct head {
    struct post *post;
    struct staffing staffing;
    struct notice notice;
    int signals;
    pid_t step; /* 0 once it has ended. */
    int step_status;
    int warning[2]; /* The input of the step. */
    bool is_terminated;
    json_t *leases; /* When each was last seen to be touched. */
    double standby_at;
    double patrol_at;
    double hire_at;
    double hiring_pause;
};

static void on_signal(void *context, int number)
{
    struct head *head = context;

    head->is_terminated |= number == SIGTERM || number == SIGINT || number == SIGHUP;
    /* The launcher would pass a signal to every process, and kill those that have no handler. */
    if (number == SIGUSR1 && head->step)
        fd_write_all(head->warning[1], "\n", 1);
}

static void on_child(void *context, pid_t pid, int status)
{
    struct head *head = context;

    if (pid != head->step)
        return;
    head->step = 0;
    head->step_status = status;
}

static bool pause_for(void *context, double seconds)
{
    struct head *head = context;
    double until = clock_steady() + seconds;

    while (!head->is_terminated && clock_steady() < until)
        on_signal(head, signals_wait(head->signals, until - clock_steady()));
    return head->is_terminated;
}

/* Nothing can be started or hired while the controller is away, so this waits for it. */
static void ask(struct head *head)
{
    const struct allocation *job = &head->post->job;

    for (;; pause_for(head, TRY_AGAIN)) {
        head->notice = job->scheduler->ask(job, head->is_terminated ? TRY_AGAIN : ASK_TIMEOUT);
        if (head->notice.answered || head->is_terminated)
            return;
    }
}

static int record(const struct head *head, struct member event, struct error *err)
{
    return crew_record_life(&head->post->crew, head->post->number, &event, err);
}

/* Those of an earlier start of the job, or of nodes that died in this one. */
static void revoke_own_leases(struct head *head)
{
    struct crew *crew = &head->post->crew;

    crew_read(crew, NULL);
    for (size_t i = 0; i < crew->leases.count; i++)
        if (crew_lease_holder(crew->leases.items[i]) == head->post->number)
            lease_revoke(crew->folder, crew->leases.items[i]);
}

static bool some_lease_is_stale(struct head *head)
{
    const struct crew *crew = &head->post->crew;
    AUTO_JSON *before = head->leases;
    bool is_stale = false;

    head->leases = json_object();
    for (size_t i = 0; i < crew->leases.count; i++) {
        AUTO_FREE char *path = crew_path(crew, crew->leases.items[i]);
        AUTO_CLOSE lease = file_open(path, O_RDONLY, 0); /* NFS answers a stat from its cache. */
        struct stat info;
        if (fstat(lease, &info) < 0)
            continue;
        json_set_long(head->leases, crew->leases.items[i], info.st_mtime);
        is_stale = is_stale || json_get_long(before, crew->leases.items[i]) == info.st_mtime;
    }
    return is_stale;
}

static bool seems_short_of_workers(const struct head *head)
{
    const struct crew *crew = &head->post->crew;
    long present = 0;

    /* Each node of one that has started holds a lease. */
    for (const struct member *member = crew->members;
         member && member < crew->members + crew->count; member++) {
        bool has_lease = false;
        for (size_t i = 0; i < crew->leases.count; i++)
            has_lease = has_lease || crew_lease_holder(crew->leases.items[i]) == member->number;
        present += !member->job.refusal &&
                   (has_lease || (member->started == 0 && !member->follows) || member->requeued);
    }
    return present < packing_of(head->post->request.settings).workers;
}

static bool is_own_standby(const struct head *head, const struct member *member)
{
    return member->follows == head->post->number && !member->closed && member->started == 0;
}

/* One is enough, and the first worker that holds a lease sees to it. */
static bool needs_standby(const struct head *head)
{
    const struct crew *crew = &head->post->crew;

    for (size_t i = 0; i < crew->leases.count; i++)
        if (crew_lease_holder(crew->leases.items[i]) < head->post->number)
            return false;
    for (size_t i = 0; i < crew->count; i++)
        if (is_own_standby(head, &crew->members[i]))
            return false;
    return clock_steady() >= head->standby_at && (size_t)head->post->number <= crew->count;
}

static void withdraw_standby(const struct head *head)
{
    const struct crew *crew = &head->post->crew;

    for (size_t i = 0; i < crew->count; i++) {
        if (!is_own_standby(head, &crew->members[i]))
            continue;
        struct job_ref job = member_job(crew, &crew->members[i]);
        crew_record_answer(crew, (long)i + 1, &(struct member){.closed = true}, NULL);
        if (!job.job.refusal)
            jobs_cancel(head->staffing.answers, &job, 1, false, NULL);
    }
}

/* For a standby that has just started. The job that it waited for may still be leaving its nodes.
 */
static bool is_called_for(struct head *head)
{
    struct crew *crew = &head->post->crew;
    size_t own = (size_t)head->post->number - 1;

    do {
        scheduler_cache_forget_jobs(head->staffing.answers);
        if (roll_call(crew, head->staffing.answers, NULL) < 0 || own >= crew->count)
            continue;
        enum job_phase phase = crew->members[crew->members[own].follows - 1].status.phase;
        if (phase != JOB_UNKNOWN && phase != JOB_RUNNING)
            return !crew->members[own].is_unused;
    } while (!pause_for(head, PATROL_SECONDS));
    return false;
}

/* The scheduler is asked only if the records give a reason. */
static void patrol(void *context)
{
    struct head *head = context;
    double began = clock_steady();
    AUTO_ERROR err = {0};

    /* If its own record has been deleted, so have those that say which runs are under way. */
    if (crew_read(&head->post->crew, NULL) == 0 && !head->is_terminated &&
        head->post->crew.count >= (size_t)head->post->number &&
        (some_lease_is_stale(head) || (began >= head->hire_at && seems_short_of_workers(head) &&
                                       staffing_finds_work(&head->staffing)))) {
        size_t known = head->post->crew.count;
        bool helped = reconcile(&head->staffing, &err) == DISPATCH_SENT &&
                      crew_read(&head->post->crew, NULL) == 0 && head->post->crew.count > known;
        head->hiring_pause =
            helped ? 0 : MIN(2 * head->hiring_pause + PATROL_SECONDS, RAREST_HIRING);
        head->hire_at = began + head->hiring_pause;
    }
    if (!head->is_terminated && needs_standby(head))
        staffing_add_standby(&head->staffing, &head->post->crew, head->post->number);
    head->patrol_at = clock_steady() + MAX(PATROL_SECONDS, 20 * (clock_steady() - began));
}

static pid_t start_shifts(struct head *head, struct error *err)
{
    const struct post *post = head->post;
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC env = {0};

    if (pipe2(head->warning, O_CLOEXEC) < 0)
        return error_errno(err, "cannot start on the nodes");
    if (post_deals_in_nodes(post))
        env_inherit(&env);
    else
        backend_beneath(post->request.settings)->worker_step(&post->request, &argv, &env);
    strvec_add_all(&argv, WORDS(own_program(), SHIFT_ROLE, post->order.store->home));
    strvec_format(&argv, "%ld", post->order.plan->id);
    strvec_format(&argv, "%ld", post->number);
    strvec_format(&argv, "%.0f", head->notice.start);
    strvec_format(&argv, "%.0f", head->notice.end);
    return spawn(&(struct spawn){.argv = strvec_words(&argv),
                                 .env = &env,
                                 .in = head->warning[0],
                                 .out = STDIO_INHERIT,
                                 .err = STDIO_INHERIT},
                 err);
}

static void await_shifts(struct head *head)
{
    AUTO_LOOP loop = {0};

    head->patrol_at = clock_steady() + PATROL_SECONDS;
    loop_signals(&loop, &head->signals, on_signal, on_child, head);
    loop_timer(&loop, &head->patrol_at, patrol, head);
    while (head->step)
        loop_turn(&loop);
}

static enum ended_by interruption(struct head *head)
{
    const struct allocation *job = &head->post->job;

    ask(head);
    /* The controller knows first; the line in the log comes with the TERM. */
    if (head->notice.over && !job->scheduler->ended_by(job, job->place.log_start))
        pause_for(head, TERM_PATIENCE);
    enum ended_by cause = job->scheduler->ended_by(job, job->place.log_start);
    if (head->notice.preempted)
        return ENDED_PREEMPTED;
    if (cause || !head->notice.over)
        return cause;
    return head->notice.requeued    ? ENDED_REQUEUED
           : head->notice.timed_out ? ENDED_TIME_LIMIT
                                    : ENDED_CANCELLED;
}

/* NULL unless the worker has started nothing, though it had runs to start. */
static char *why_barren(const struct head *head)
{
    const struct post *post = head->post;
    const struct member *own =
        (size_t)post->number <= post->crew.count ? &post->crew.members[post->number - 1] : NULL;

    if (!own || own->load.runs > own->earlier_runs || (!own->load.trouble && !head->step_status))
        return NULL;
    return own->load.trouble ? xstrdup(own->load.trouble) : allocation_last_words(&post->job);
}

static bool is_cancelled(void *context, bool is_requeued)
{
    const struct allocation *job = &((struct head *)context)->post->job;

    (void)is_requeued;
    return job->scheduler->ended_by(job, job->place.log_start) == ENDED_CANCELLED;
}

/* Fresh jobs go first, since what is left may need other workers than this one, or none. */
static enum dispatch_result submit_successors(void *context, const struct notice *notice,
                                              bool is_last_way, struct error *err)
{
    struct head *head = context;
    enum dispatch_result result = reconcile(&head->staffing, err);

    (void)notice;
    if (result != DISPATCH_SENT)
        note("cannot submit a worker: %s", err->message);
    if (result == DISPATCH_SENT || head->staffing.own_pool_is_served)
        return DISPATCH_SENT;
    if (!is_last_way)
        record(head, (struct member){.requeued = true}, NULL);
    return result;
}

static enum continued carry_on(struct head *head)
{
    struct post *post = head->post;
    AUTO_ERROR err = {0};

    head->staffing.leaver = post->number;
    /* The job is the user's, and not ours to requeue. */
    if (platform_of(post->request.settings)->is_enclosing) {
        submit_successors(head, NULL, true, &err);
        return CONTINUED_IN_FRESH_JOB;
    }
    AUTO_JSON *request =
        (size_t)post->number <= post->crew.count
            ? staffing_request(&head->staffing, &post->crew.members[post->number - 1])
            : NULL;
    AUTO_FREE char *avoided = xstrdup(spec_exclude(request));
    return job_continue(
        &(struct continuation){
            &post->job, {.avoided = avoided}, head, pause_for, is_cancelled, submit_successors},
        &err);
}

/* For the last to leave, in case of a purge before anyone looks. The store may be read-only here.
 */
static void update_history(const struct order *order)
{
    AUTO_SUBMISSION sub = {0};

    if (submission_load(&sub, order->store, order->plan->id, NULL) == 0)
        results_save(&sub);
}

static int leave(struct head *head, struct error *err)
{
    struct post *post = head->post;
    enum ended_by cause = interruption(head);

    revoke_own_leases(head);
    if (head->notice.requeued || (!head->notice.answered && cause != ENDED_CANCELLED))
        return EXIT_CONTINUE;
    journal_load(post->order.store, post->order.plan->id, post->order.journal, NULL);
    AUTO_FREE char *reason = cause ? NULL : why_barren(head);
    /* No other worker could use a job of the user's that is over, or that this one could not. */
    bool is_last = cause == ENDED_CANCELLED ||
                   (platform_of(post->request.settings)->is_enclosing && (cause || reason));
    if (record(head,
               (struct member){.left = clock_now(),
                               .round = latest_round(post->order.journal),
                               .ended_by = cause,
                               .reason = reason,
                               .closed = is_last},
               err) < 0)
        return -1;
    withdraw_standby(head);
    enum continued how = is_last ? CONTINUATION_REFUSED : carry_on(head);
    if (how == CONTINUED_BY_REQUEUE)
        return job_requeue_status(&post->job);
    if (!is_last)
        record(head,
               (struct member){.ended_by = how == CONTINUATION_CANCELLED ? ENDED_CANCELLED : cause,
                               .closed = true},
               NULL);
    if (!post->crew.leases.count)
        update_history(&post->order);
    return reason != NULL;
}

int head_run(struct post *post, struct error *err)
{
    struct order everything = post->order;
    AUTO_SCHEDULER_CACHE answers = {.store = post->order.store};
    const struct member *own = &post->crew.members[post->number - 1];
    bool is_standby = own->follows > 0 && own->follows < own->number && own->started == 0;
    struct member start = {.job.job_id = post->job.place.job.job_id,
                           .earlier_runs = own->load.runs,
                           .barren_starts = own->reason ? own->barren_starts + 1 : 0};
    struct head head = {.post = post,
                        .standby_at = backend_beneath(own->request)->lacks_dependencies
                                          ? INFINITY
                                          : clock_steady() + STANDBY_AFTER,
                        .staffing = {&everything, .answers = &answers, .job = &post->job},
                        .signals = signals_open(
                            (const int[]){SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2, 0})};

    if (own->closed)
        return 0;
    ask(&head);
    /* A start that was cut off may wake after a requeue, and must not revoke a later one's leases.
     */
    if (head.notice.requeued || !head.notice.answered)
        return EXIT_CONTINUE;
    if (is_standby && !is_called_for(&head))
        return head.is_terminated ? EXIT_CONTINUE
                                  : record(&head, (struct member){.closed = true}, err);
    revoke_own_leases(&head);
    start.started = clock_now();
    if (record(&head, start, err) < 0)
        return -1;
    everything.pool = "";
    head.staffing.source = source_open(&everything);
    /* The runs of the worker that was lost are free once its leases are gone. */
    if (is_standby)
        reconcile(&head.staffing, err);
    head.step = start_shifts(&head, err);
    if (head.step > 0)
        await_shifts(&head);
    int status = head.step < 0 ? -1 : leave(&head, err);
    source_close(head.staffing.source);
    json_decref(head.leases);
    fd_close(&head.signals);
    return status;
}
