#include "worker/worker.h"

#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "model/pipeline.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/loop.h"
#include "os/process_tree.h"
#include "os/signals.h"
#include "os/survivors.h"
#include "settle/settle.h"
#include "store/journal_file.h"
#include "supervise/attempts.h"

/* Other workers cannot wake this one, so while a run waits it looks again this often. */
static const double look_again = 0.25;

struct worker {
    const struct order *order;
    struct run_source *source;
    struct slots *slots;
    pid_t *supervisors;
    long *runs; /* Theirs. */
    size_t count;
    int signals;
};

static int carry(const struct order *order, long index, const struct grant *grant, bool on_terminal)
{
    AUTO_ASSIGNMENT run =
        assignment_new(order->store, order->plan, order->journal, order->round, index);
    AUTO_ALLOCATION allocation = {0};
    AUTO_ERROR err = {0};
    int status =
        backend_of(run.settings)->open_allocation(&allocation, &run, order->journal, grant, &err);

    allocation.has_terminal = on_terminal;
    if (status == 0)
        status = supervise_run(&run, order->journal, &allocation, &err);
    if (status < 0)
        note("run %s: %s", run.id, err.message);
    return status < 0 ? EXIT_OWN_FAILURE : status;
}

int worker_run_on_terminal(const struct order *order)
{
    return carry(order, ranges_at(&order->runs, 0), &(struct grant){0}, true);
}

static void release_submitter(void)
{
    dup2(STDERR_FILENO, STDOUT_FILENO);
}

static bool start(struct worker *worker, long index, const struct grant *grant)
{
    pid_t pid = fork();
    size_t count = worker->count;

    if (pid == 0) {
        prctl(PR_SET_NAME, "stint");
        release_submitter();
        worker->slots->close(worker->slots);
        fd_close(&worker->signals);
        _exit(carry(worker->order, index, grant, false));
    }
    if (pid < 0)
        return false;
    *APPEND(worker->supervisors, count) = pid;
    *APPEND(worker->runs, worker->count) = index;
    worker->slots->hold(worker->slots, pid, grant);
    return true;
}

/* A run that has no room yet is not overtaken, or a large one might never start. */
static void start_what_fits(struct worker *worker)
{
    const struct order *order = worker->order;
    enum room room = ROOM_NOW;

    worker->slots->lock(worker->slots);
    for (long index; room != ROOM_LATER && (index = source_next(worker->source));) {
        AUTO_JSON *settings = plan_run_settings(order->plan, index);
        struct grant grant = {0};
        journal_apply_overrides(order->journal, order->round, index, settings);
        if (!stage_is_housekeeping(plan_stage_of(order->plan, index)))
            room = worker->slots->fit(worker->slots, settings, &grant);
        if (room == ROOM_NOW && !start(worker, index, &grant))
            room = ROOM_LATER;
        if (room != ROOM_LATER)
            source_take(worker->source, index);
        if (room == ROOM_NEVER) {
            note("run %ld.%ld needs more GPUs than answer now", order->plan->id, index);
            source_ended(worker->source, index, 1);
            room = ROOM_NOW;
        }
        strvec_free(&grant.gpus);
    }
    worker->slots->unlock(worker->slots);
}

static void reap(void *context, pid_t pid, int status)
{
    struct worker *worker = context;

    for (size_t i = 0; i < worker->count; i++) {
        if (worker->supervisors[i] != pid)
            continue;
        source_ended(worker->source, worker->runs[i], WIFEXITED(status) ? WEXITSTATUS(status) : -1);
        worker->supervisors[i] = worker->supervisors[--worker->count];
        worker->runs[i] = worker->runs[worker->count];
        /* Its CPUs and GPUs are free only when what it left behind is gone. */
        if (WIFSIGNALED(status))
            process_tree_kill(worker->supervisors, worker->count);
        worker->slots->release(worker->slots, pid);
    }
}

static void fill_slots(struct worker *worker)
{
    AUTO_LOOP loop = {0};
    double look_at = INFINITY;

    /* A run may have submitted these, but they are not part of it. */
    prctl(PR_SET_NAME, QUEUE_PROCESS_NAME);
    survivors_mark(NULL);
    process_tree_adopt_orphans();
    worker->signals = signals_open((const int[]){SIGCHLD, SIGHUP, 0});
    loop_signals(&loop, &worker->signals, NULL, reap, worker);
    loop_timer(&loop, &look_at, NULL, NULL);
    for (bool first = true;; first = false) {
        source_look_around(worker->source);
        start_what_fits(worker);
        if (first)
            release_submitter();
        if (source_is_spent(worker->source) && !worker->count)
            break;
        look_at = source_is_spent(worker->source) ? INFINITY : clock_steady() + look_again;
        loop_turn(&loop);
    }
    worker->slots->close(worker->slots);
    fd_close(&worker->signals);
    free(worker->supervisors);
    free(worker->runs);
}

/* The submitter closes our input once it has recorded who we are, or by dying before that. */
static int await_record(const struct order *order, struct error *err)
{
    AUTO_STRBUF nothing = {0};

    close_other_descriptors();
    fd_read_some(STDIN_FILENO, &nothing, 1);
    if (journal_load(order->store, order->plan->id, order->journal, err) < 0)
        return -1;
    struct ticket ticket = journal_ticket(order->journal, ranges_at(&order->runs, 0));
    return !ticket.round || ticket.round->number != order->round ||
           (ticket.batch && ticket.batch->status == BATCH_SENT);
}

/* Every element of an array has the same command. */
static int keep_own_run(struct order *order, long element, struct error *err)
{
    long own = ranges_size(&order->runs) == 1 ? ranges_at(&order->runs, 0) : -1;

    if (own < 0 && plan_run_element(order->plan, ranges_at(&order->runs, 0)) < 0)
        own = ranges_at(&order->runs, element);
    else
        RANGES_FOREACH (&order->runs, index)
            own = own < 0 && plan_run_element(order->plan, index) == element ? index : own;
    ranges_free(&order->runs);
    ranges_add(&order->runs, own);
    return own < 0 ? error_set(err, "this array element stands for no run") : 1;
}

int worker_run(struct order *order, struct error *err)
{
    const struct backend *backend =
        backend_of(plan_stage_of(order->plan, ranges_at(&order->runs, 0))->settings);
    struct worker worker = {.order = order};
    AUTO_SCHEDULER_CACHE answers = {.store = order->store};
    AUTO_SUBMISSION sub = {0};
    int status = backend->is_cluster ? keep_own_run(order, backend->own_element(), err)
                                     : await_record(order, err);

    if (status <= 0)
        return status;
    if (backend->open_slots &&
        !(worker.slots = backend->open_slots(order->store, order->plan->id, err)))
        return -1;
    worker.source = source_open(order, backend->is_cluster);
    /* With one slot the worker is the supervisor, since the scheduler signals this process. */
    if (worker.slots)
        fill_slots(&worker);
    else
        status = carry(order, source_next(worker.source), &(struct grant){0}, false);
    source_close(worker.source);
    return worker.slots ? submission_open(&sub, &answers, order->plan->id, err) : status;
}
