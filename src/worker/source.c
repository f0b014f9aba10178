#include "worker/source.h"

#include <stdlib.h>
#include <string.h>

#include "model/pipeline.h"
#include "os/clock.h"
#include "settle/observe.h"
#include "store/journal_file.h"

enum standing {
    ELSEWHERE, /* Another worker's, and not known to have ended. */
    WAITING,
    READY,
    TAKEN,
    COMPLETED,
    FAILED
};

/* A run that waits is on the list of just one of its needs, so that each end costs little. */
struct run_source {
    const struct order *order;
    bool vetted;
    char *standings; /* These three by run. */
    long *first_waiter;
    long *next_waiter;
    long *needs_met;
    long lowest_ready;
    long left;
    bool waits_for_others;
    double look_at;
    struct submission sub; /* Loaded only to look at those others. */
};

static void conclude(struct run_source *source, long index, enum standing standing);

static void review(struct run_source *source, long index)
{
    AUTO_RANGES needs =
        source->vetted ? (struct ranges){0} : pipeline_needs(source->order->plan, index);
    long needed;

    while ((needed = ranges_at(&needs, source->needs_met[index])) > 0 &&
           source->standings[needed] == COMPLETED)
        source->needs_met[index]++;
    if (needed < 0) {
        source->standings[index] = READY;
        source->lowest_ready = MIN(source->lowest_ready, index);
    } else if (source->standings[needed] == FAILED) {
        source->left--;
        conclude(source, index, FAILED);
    } else {
        source->next_waiter[index] = source->first_waiter[needed];
        source->first_waiter[needed] = index;
        source->waits_for_others |= source->standings[needed] == ELSEWHERE;
    }
}

static void conclude(struct run_source *source, long index, enum standing standing)
{
    source->standings[index] = (char)standing;
    for (long waiter; (waiter = source->first_waiter[index]);) {
        source->first_waiter[index] = source->next_waiter[waiter];
        review(source, waiter);
    }
}

struct run_source *source_open(const struct order *order, bool vetted)
{
    struct run_source *source = xcalloc(1, sizeof *source);
    size_t size = (size_t)order->plan->run_count + 1;

    *source = (struct run_source){order,
                                  vetted,
                                  xcalloc(size, 1),
                                  xcalloc(size, sizeof(long)),
                                  xcalloc(size, sizeof(long)),
                                  xcalloc(size, sizeof(long)),
                                  .left = ranges_size(&order->runs)};
    RANGES_FOREACH (&order->runs, index) {
        source->standings[index] = WAITING;
        review(source, index);
    }
    return source;
}

void source_close(struct run_source *source)
{
    submission_free(&source->sub);
    free(source->standings);
    free(source->first_waiter);
    free(source->next_waiter);
    free(source->needs_met);
    free(source);
}

long source_next(struct run_source *source)
{
    const struct order *order = source->order;

    for (;;) {
        const char *ready = memchr(source->standings + source->lowest_ready, READY,
                                   (size_t)(order->plan->run_count + 1 - source->lowest_ready));
        long index = ready ? ready - source->standings : 0;
        source->lowest_ready = ready ? index : order->plan->run_count;
        if (!index || source->vetted)
            return index;
        journal_refresh(order->store, order->plan->id, order->journal);
        if (!journal_cancels(order->journal, order->round, index))
            return index;
        source_take(source, index);
        conclude(source, index, FAILED);
    }
}

void source_take(struct run_source *source, long index)
{
    source->standings[index] = TAKEN;
    source->left--;
}

void source_ended(struct run_source *source, long index, int status)
{
    /*
     * Otherwise another job has the run, or its supervisor was killed, perhaps late.
     */
    bool is_settled = status != EXIT_CONTINUE && status >= 0;

    if (is_settled) {
        conclude(source, index, status ? FAILED : COMPLETED);
        return;
    }
    source->standings[index] = ELSEWHERE;
    source->waits_for_others |= source->first_waiter[index] != 0;
}

void source_look_around(struct run_source *source)
{
    const struct order *order = source->order;
    AUTO_SCHEDULER_CACHE answers = {.store = order->store};
    struct submission *sub = &source->sub;
    double began = clock_steady();

    if (!source->waits_for_others || began < source->look_at ||
        (sub->runs ? submission_refresh(sub, NULL)
                   : submission_load(sub, order->store, order->plan->id, NULL)) < 0)
        return;
    submission_observe(sub, &answers);
    source->waits_for_others = false;
    for (long index = 1; index <= order->plan->run_count; index++) {
        const struct run *run = &sub->runs[index - 1];
        /* One of ours that seems to wait for us was killed before it could begin. */
        bool is_stranded = run->ticket.round && run->ticket.round->number == order->round &&
                           ranges_has(&order->runs, index) && !run_current_attempt(run);
        if (source->standings[index] != ELSEWHERE)
            continue;
        if (!state_is_live(run->state) || is_stranded)
            conclude(source, index, state_is_success(run->state) ? COMPLETED : FAILED);
        source->waits_for_others |= source->first_waiter[index] != 0;
    }
    source->look_at = began + 10 * (clock_steady() - began);
}

bool source_is_spent(const struct run_source *source)
{
    return !source->left;
}
