#include "worker/head.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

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
#include "worker/shift.h"
#include "worker/staffing.h"

enum {
    PATROL_SECONDS = 15,
    RAREST_HIRING = 900,
    ASK_TIMEOUT = 10,
    TRY_AGAIN = 3,
    TERM_PATIENCE = 5,
    HIRING_TRIES = 20
};

struct head {
    struct post *post;
    struct staffing staffing;
    struct notice notice;
    int signals;
    pid_t step; /* 0 once it has ended. */
    int step_status;
    bool is_terminated;
    json_t *leases; /* When each was last seen to be touched. */
    double patrol_at;
    double hire_at;
    double hiring_pause;
};

static void on_signal(void *context, int number)
{
    struct head *head = context;

    head->is_terminated |= number == SIGTERM || number == SIGINT || number == SIGHUP;
    if (number == SIGUSR1 && head->step)
        kill(head->step, number);
}

static void on_child(void *context, pid_t pid, int status)
{
    struct head *head = context;

    if (pid != head->step)
        return;
    head->step = 0;
    head->step_status = status;
}

static void pause_for(struct head *head, double seconds)
{
    double until = clock_steady() + seconds;

    while (!head->is_terminated && clock_steady() < until)
        on_signal(head, signals_wait(head->signals, until - clock_steady()));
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
        present += !member->refusal && (has_lease || member->started == 0 || member->requeued);
    }
    return present < packing_of(head->post->request.settings).workers;
}

/* The scheduler is asked only if the records give a reason. */
static void patrol(void *context)
{
    struct head *head = context;
    double began = clock_steady();
    AUTO_ERROR err = {0};

    if (crew_read(&head->post->crew, NULL) == 0 && !head->is_terminated &&
        (some_lease_is_stale(head) || (began >= head->hire_at && seems_short_of_workers(head) &&
                                       staffing_finds_work(&head->staffing)))) {
        size_t known = head->post->crew.count;
        bool helped = staff(&head->staffing, &err) == DISPATCH_SENT &&
                      crew_read(&head->post->crew, NULL) == 0 && head->post->crew.count > known;
        head->hiring_pause =
            helped ? 0 : MIN(2 * head->hiring_pause + PATROL_SECONDS, RAREST_HIRING);
        head->hire_at = began + head->hiring_pause;
    }
    head->patrol_at = clock_steady() + MAX(PATROL_SECONDS, 20 * (clock_steady() - began));
}

static pid_t start_shifts(const struct head *head, struct error *err)
{
    const struct post *post = head->post;
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC env = {0};

    if (post_deals_in_nodes(post))
        env_inherit(&env);
    else
        backend_beneath(post->request.settings)->worker_step(&post->request, &argv, &env);
    strvec_add_all(&argv, WORDS(own_program(), SHIFT_ROLE, post->order.store->home));
    strvec_format(&argv, "%ld", post->order.plan->id);
    strvec_format(&argv, "%ld", post->number);
    strvec_format(&argv, "%.0f", head->notice.start);
    strvec_format(&argv, "%.0f", head->notice.end);
    return spawn(
        &(struct spawn){
            .argv = strvec_words(&argv), .env = &env, .out = STDIO_INHERIT, .err = STDIO_INHERIT},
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
    const struct load *load = (size_t)post->number <= post->crew.count
                                  ? &post->crew.members[post->number - 1].load
                                  : NULL;

    if (!load || load->runs || (!load->trouble && !head->step_status))
        return NULL;
    return load->trouble ? xstrdup(load->trouble) : post->job.scheduler->last_words(&post->job);
}

/* Where the site counts this job against its successor, the job itself goes back into the queue. */
static void hire_successors(struct head *head)
{
    const struct allocation *job = &head->post->job;
    enum dispatch_result result = DISPATCH_UNCLEAR;
    AUTO_ERROR err = {0};

    head->staffing.leaver = head->post->number;
    for (int tries = 0; result == DISPATCH_UNCLEAR && tries < HIRING_TRIES; tries++) {
        pause_for(head, tries ? TRY_AGAIN : 0);
        result = staff(&head->staffing, &err);
    }
    if (result == DISPATCH_FULL && head->staffing.own_pool_is_short &&
        record(head, (struct member){.requeued = true}, NULL) == 0 &&
        job->scheduler->requeue(job) != REQUEUE_REFUSED) {
        pause_for(head, 3 * TERM_PATIENCE);
        job->scheduler->hasten(job, 0);
        return;
    }
    if (result != DISPATCH_SENT)
        note("cannot hire a worker: %s", err.message);
    record(head, (struct member){.closed = true}, NULL);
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
    if (!is_last)
        hire_successors(head);
    return reason != NULL;
}

int head_run(struct post *post, struct error *err)
{
    struct order everything = post->order;
    AUTO_SCHEDULER_CACHE answers = {.store = post->order.store};
    const struct member *own = &post->crew.members[post->number - 1];
    struct head head = {.post = post,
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
    revoke_own_leases(&head);
    if (record(&head,
               (struct member){.started = clock_now(), .job.job_id = post->job.place.job.job_id},
               err) < 0 ||
        (head.step = start_shifts(&head, err)) < 0)
        return -1;
    everything.pool = "";
    head.staffing.source = source_open(&everything);
    await_shifts(&head);
    int status = leave(&head, err);
    source_close(head.staffing.source);
    json_decref(head.leases);
    fd_close(&head.signals);
    return status;
}
