#include "exec/worker/worker.h"

#include <sys/prctl.h>
#include <unistd.h>

#include "exec/worker/slot_processes.h"
#include "jobs/settle.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/process_tree.h"
#include "os/signals.h"
#include "os/survivors.h"
#include "store/journal_file.h"

/* Other workers cannot wake this one, so while a run waits it looks again this often. */
static const double look_again = 0.25;

int worker_run_on_terminal(const struct order *order)
{
    return carry_run(order, ranges_at(&order->runs, 0), &(struct grant){.has_terminal = true});
}

static int fill_slots(struct slot_processes *processes, struct error *err)
{
    AUTO_LOOP loop = {0};
    AUTO_CLOSE signals = signals_open((const int[]){SIGCHLD, SIGHUP, SIGUSR1, SIGUSR2, 0});
    double look_at = INFINITY;

    /* A run may have submitted these, but they are not part of it. */
    prctl(PR_SET_NAME, QUEUE_PROCESS_NAME);
    survivors_mark(NULL, 0);
    if (slot_processes_open(processes, &loop, err) < 0)
        return -1;
    loop_signals(&loop, &signals, NULL, slot_processes_reap, processes);
    loop_timer(&loop, &look_at, NULL, NULL);
    for (bool first = true;; first = false) {
        source_look_around(processes->source, LOOK_AT_ALL);
        slot_processes_fill(processes);
        if (first) /* The submitter waits for this. */
            dup2(STDERR_FILENO, STDOUT_FILENO);
        if (source_is_spent(processes->source) && !processes->count)
            break;
        look_at = source_is_spent(processes->source) ? INFINITY : clock_steady() + look_again;
        loop_turn(&loop);
    }
    slot_processes_close(processes);
    return 0;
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
    const struct entry *round = &order->journal->entries[order->round - 1];
    long first = ranges_at(&order->runs, 0);
    long own = ranges_size(&order->runs) == 1 ? first : -1;

    /* The calls that were refused as too large began with the same run. */
    for (size_t i = round->batch_count; own < 0 && i-- > 0;) {
        const struct batch *batch = &round->batches[i];
        if (ranges_at(&batch->runs, 0) != first ||
            ranges_size(&batch->runs) != ranges_size(&order->runs))
            continue;
        long position =
            batch->elements.count ? ranges_position(&batch->elements, element) : element;
        own = position < 0 ? -1 : ranges_at(&order->runs, position);
    }
    ranges_free(&order->runs);
    ranges_add(&order->runs, own);
    return own < 0 ? error_set(err, "this array element stands for no run") : 1;
}

int worker_run(struct order *order, struct error *err)
{
    const struct platform *platform =
        platform_of(plan_stage_of(order->plan, ranges_at(&order->runs, 0))->settings);
    struct slot_processes processes = {.order = order};
    AUTO_SCHEDULER_CACHE answers = {.store = order->store};
    AUTO_SUBMISSION sub = {0};
    int status =
        platform->is_cluster
            ? keep_own_run(order, platform->own_element ? platform->own_element() : -1, err)
            : await_record(order, err);

    if (status <= 0)
        return status;
    /* With one slot the worker is the supervisor, since the scheduler signals this process. */
    if (!platform->open_slots)
        return carry_run(order, ranges_at(&order->runs, 0), &(struct grant){0});
    if (!(processes.slots = platform->open_slots(order->store, order->plan->id, err)))
        return -1;
    processes.source = source_open(order);
    status = fill_slots(&processes, err);
    source_close(processes.source);
    return status < 0 ? -1 : submission_open(&sub, &answers, order->plan->id, err);
}
