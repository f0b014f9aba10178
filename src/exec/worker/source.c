#include "exec/worker/source.h"

#include <stdlib.h>
#include <string.h>

#include "core/pipeline.h"
#include "exec/worker/pool.h"
#include "jobs/observe.h"
#include "os/clock.h"
#include "store/journal_file.h"

enum progress {
    ELSEWHERE, /* Not ours, and not known to have ended. */
    CARRIED,   /* Of our pool, but another worker has it. */
    SET_ASIDE,
    WAITING,
    READY,
    TAKEN,
    COMPLETED,
    FAILED
};

/* A run that waits is on the list of just one of its needs, so that each end costs little. */
struct run_source {
    const struct order *order;
    bool (*wants)(void *context, long index);
    void *context;
    long edition; /* These two of the journal, when the lists were made. */
    size_t entries;
    long size;
    char *progress; /* These four by run. */
    long *first_waiter;
    long *next_waiter;
    long *needs_met;
    long lowest_ready;
    long left;
    bool waits_for_others;
    double look_at;
    struct submission sub; /* Loaded only to look at those others. */
};

static void conclude(struct run_source *source, long index, enum progress progress);

static void review(struct run_source *source, long index)
{
    AUTO_RANGES needs = pipeline_needs(source->order->plan, index);
    long needed;

    while ((needed = ranges_at(&needs, source->needs_met[index])) > 0 &&
           (source->progress[needed] == COMPLETED ||
            (source->progress[needed] == FAILED &&
             pipeline_tolerates(source->order->plan, index, needed))))
        source->needs_met[index]++;
    if (needed < 0) {
        source->progress[index] = READY;
        source->lowest_ready = MIN(source->lowest_ready, index);
    } else if (source->progress[needed] == FAILED) {
        source->left--;
        conclude(source, index, FAILED);
    } else {
        source->next_waiter[index] = source->first_waiter[needed];
        source->first_waiter[needed] = index;
        source->waits_for_others |= source->progress[needed] == ELSEWHERE;
    }
}

static void conclude(struct run_source *source, long index, enum progress progress)
{
    source->progress[index] = (char)progress;
    for (long waiter; (waiter = source->first_waiter[index]);) {
        source->first_waiter[index] = source->next_waiter[waiter];
        review(source, waiter);
    }
}

static void enlist(struct run_source *source, long index)
{
    source->progress[index] = WAITING;
    source->left++;
    review(source, index);
}

static void free_lists(struct run_source *source)
{
    free(source->first_waiter);
    free(source->next_waiter);
    free(source->needs_met);
}

/* Keeps the runs that have completed and, with `keeps_taken`, those that we carry. */
static void make_lists(struct run_source *source, bool keeps_taken)
{
    const struct order *order = source->order;
    AUTO_FREE char *before = source->progress;

    if (order->pool)
        journal_grow_plan(order->journal, order->plan, NULL);
    size_t size = (size_t)order->plan->run_count + 1;
    free_lists(source);
    source->progress = xcalloc(size, 1);
    source->first_waiter = xcalloc(size, sizeof(long));
    source->next_waiter = xcalloc(size, sizeof(long));
    source->needs_met = xcalloc(size, sizeof(long));
    for (long index = 1; index <= source->size; index++)
        if (before[index] == COMPLETED || (keeps_taken && before[index] == TAKEN))
            source->progress[index] = before[index];
    source->size = order->plan->run_count;
    /* A run that was stopped counts as completed, until it is resumed by name. */
    for (; source->entries < order->journal->count; source->entries++)
        RANGES_FOREACH (&order->journal->entries[source->entries].runs, index)
            if (index <= source->size && source->progress[index] == COMPLETED)
                source->progress[index] = ELSEWHERE;
    source->edition = journal_edition(order->journal);
    source->left = source->lowest_ready = 0;
    RANGES_FOREACH (&order->runs, index)
        enlist(source, index);
    for (long index = 1; order->pool && index <= source->size; index++)
        if (source->progress[index] == ELSEWHERE && pool_has(order, index))
            enlist(source, index);
}

/* A pool may have gained runs, and what was set aside may be wanted now. */
static void follow_journal(struct run_source *source)
{
    const struct order *order = source->order;

    if (source->edition == journal_edition(order->journal))
        return;
    if (order->pool) {
        make_lists(source, true);
        return;
    }
    source->edition = journal_edition(order->journal);
    RANGES_FOREACH (&order->runs, index)
        if (source->progress[index] == SET_ASIDE)
            review(source, index);
}

struct run_source *source_open(const struct order *order)
{
    struct run_source *source = xcalloc(1, sizeof *source);

    source->order = order;
    make_lists(source, false);
    return source;
}

void source_close(struct run_source *source)
{
    submission_free(&source->sub);
    free(source->progress);
    free_lists(source);
    free(source);
}

void source_filter(struct run_source *source, bool (*wants)(void *context, long index),
                   void *context)
{
    source->wants = wants;
    source->context = context;
}

static const enum progress progress_by_status[] = {[POOL_FREE] = READY,
                                                   [POOL_CARRIED] = CARRIED,
                                                   [POOL_NOT_YET] = SET_ASIDE,
                                                   [POOL_COMPLETED] = COMPLETED,
                                                   [POOL_FAILED] = FAILED};

static enum progress vet(const struct run_source *source, long index)
{
    const struct order *order = source->order;

    if (!order->pool && journal_cancels(order->journal, order->round, index))
        return FAILED;
    if (journal_holds(order->journal, index) ||
        (source->wants && !source->wants(source->context, index)))
        return SET_ASIDE;
    return order->pool ? progress_by_status[pool_status_of(order, index)] : READY;
}

long source_next(struct run_source *source)
{
    const struct order *order = source->order;

    journal_refresh(order->store, order->plan->id, order->journal);
    follow_journal(source);
    return source_peek(source);
}

long source_peek(struct run_source *source)
{
    for (;;) {
        const char *ready = memchr(source->progress + source->lowest_ready, READY,
                                   (size_t)(source->size + 1 - source->lowest_ready));
        source->lowest_ready = ready ? ready - source->progress : source->size;
        long index = ready ? source->lowest_ready : 0;
        enum progress progress = index ? vet(source, index) : READY;
        if (progress == READY)
            return index;
        source->progress[index] = (char)progress;
        source->left -= progress != SET_ASIDE;
        if (progress >= COMPLETED)
            conclude(source, index, progress);
    }
}

void source_take(struct run_source *source, long index)
{
    source->progress[index] = TAKEN;
    source->left--;
}

void source_ended(struct run_source *source, long index, int status)
{
    /* Otherwise another job has the run, or its supervisor was killed, perhaps late. */
    bool is_settled = status != EXIT_CONTINUE && status >= 0;

    if (is_settled) {
        conclude(source, index, status ? FAILED : COMPLETED);
    } else if (source->order->pool) {
        source->progress[index] = CARRIED;
    } else {
        source->progress[index] = ELSEWHERE;
        source->waits_for_others |= source->first_waiter[index] != 0;
    }
}

static void look_at_pool(struct run_source *source)
{
    const struct order *order = source->order;

    if (!journal_is_finished(order->journal))
        journal_load(order->store, order->plan->id, order->journal, NULL);
    follow_journal(source);
    for (long index = 1; index <= source->size; index++) {
        bool is_carried = source->progress[index] == CARRIED;
        if (!is_carried && !(source->progress[index] <= SET_ASIDE && source->first_waiter[index]))
            continue;
        enum progress progress = progress_by_status[pool_status_of(order, index)];
        if (progress >= COMPLETED)
            conclude(source, index, progress);
        else if (is_carried && progress != CARRIED)
            enlist(source, index);
    }
}

static void look_at_other_jobs(struct run_source *source)
{
    const struct order *order = source->order;
    AUTO_SCHEDULER_CACHE answers = {.store = order->store};
    struct submission *sub = &source->sub;

    if ((sub->runs ? submission_refresh(sub, NULL)
                   : submission_load(sub, order->store, order->plan->id, NULL)) < 0)
        return;
    submission_observe(sub, &answers);
    source->waits_for_others = false;
    for (long index = 1; index <= source->size; index++) {
        const struct run *run = &sub->runs[index - 1];
        /* One of ours that seems to wait for us was killed before it could begin. */
        bool is_stranded = run->ticket.round && run->ticket.round->number == order->round &&
                           ranges_has(&order->runs, index) && !run_current_attempt(run);
        if (source->progress[index] != ELSEWHERE)
            continue;
        if (!state_is_live(run->state) || is_stranded)
            conclude(source, index, state_is_success(run->state) ? COMPLETED : FAILED);
        source->waits_for_others |= source->first_waiter[index] != 0;
    }
}

void source_look_around(struct run_source *source)
{
    double began = clock_steady();

    if (source->order->pool) {
        look_at_pool(source);
    } else if (source->waits_for_others && began >= source->look_at) {
        look_at_other_jobs(source);
        source->look_at = began + 10 * (clock_steady() - began);
    }
}

void source_start_over(struct run_source *source)
{
    const struct order *order = source->order;

    journal_load(order->store, order->plan->id, order->journal, NULL);
    make_lists(source, false);
    look_at_pool(source);
}

bool source_is_spent(const struct run_source *source)
{
    return !source->left;
}

struct ranges source_carried_elsewhere(const struct run_source *source)
{
    struct ranges runs = {0};

    for (long index = 1; index <= source->size; index++)
        if (source->progress[index] == CARRIED)
            ranges_add(&runs, index);
    return runs;
}
