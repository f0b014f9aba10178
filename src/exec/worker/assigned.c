#include "exec/worker/assigned.h"

#include <sys/prctl.h>
#include <unistd.h>

#include "exec/worker/worker.h"
#include "jobs/settle.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/process_tree.h"
#include "os/signals.h"
#include "os/survivors.h"
#include "store/journal_file.h"

int worker_run_on_terminal(const struct order *order)
{
    return carry_run(order, ranges_at(&order->runs, 0), &(struct grant){.has_terminal = true});
}

static bool has_runs_left(void *source)
{
    return !source_is_spent(source);
}

/* The submitter waits for this, until the first runs have started. */
static void close_output(void *context)
{
    (void)context;
    dup2(STDERR_FILENO, STDOUT_FILENO);
}

static int work(const struct order *order, struct slots *slots, struct error *err)
{
    AUTO_LOOP loop = {0};
    AUTO_CLOSE signals = signals_open((const int[]){SIGCHLD, SIGHUP, SIGUSR1, SIGUSR2, 0});
    struct run_source *source = source_open(order);
    struct worker worker = {
        {order, source, slots, .context = source}, .pause = 0.25, .stands_by = has_runs_left};
    double at_once = 0;

    /* A run may have submitted these, but they are not part of it. */
    prctl(PR_SET_NAME, QUEUE_PROCESS_NAME);
    survivors_mark(NULL, 0);
    int status = slot_processes_open(&worker.processes, &loop, err);
    loop_signals(&loop, &signals, NULL, slot_processes_reap, &worker.processes);
    loop_timer(&loop, &at_once, close_output, NULL);
    if (status == 0)
        worker_work(&worker, &loop);
    close_output(NULL);
    source_close(source);
    return status;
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

int assigned_worker_run(struct order *order, struct error *err)
{
    const struct platform *platform =
        platform_of(plan_stage_of(order->plan, ranges_at(&order->runs, 0))->settings);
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
    struct slots *slots = platform->open_slots(order->store, order->plan->id, err);
    if (!slots || work(order, slots, err) < 0)
        return -1;
    return submission_open(&sub, &answers, order->plan->id, err);
}
