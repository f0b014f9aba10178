#include "exec/worker/source.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "core/pipeline.h"
#include "exec/worker/pool.h"
#include "jobs/observe.h"
#include "os/clock.h"
#include "store/journal_file.h"
#include "store/pool_ends.h"

enum progress {
    ELSEWHERE, /* Not ours, and not known to have ended. */
    CARRIED,   /* Of our pool, but another worker has it, or seems to. */
    SET_ASIDE,
    WAITING,
    READY,
    TAKEN,
    OUTDATED, /* Taken, and then named by a later entry, which may have resumed it. */
    COMPLETED,
    FAILED,  /* By its record. */
    GIVEN_UP /* Here, which need not hold for others. */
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
    bool is_past_earlier_work; /* As a node's, it has come to a run that nobody had taken. */
    long looked_at;            /* The last run that a look has read. */
    double look_at;
    struct submission sub; /* Loaded only to look at those others. */
};

static void conclude(struct run_source *source, long index, enum progress progress);

/* The first run from `index` on that is so, or 0. */
static long next_that_is(const struct run_source *source, enum progress progress, long index)
{
    const char *found =
        memchr(source->progress + index, (int)progress, (size_t)(source->size + 1 - index));

    return found ? found - source->progress : 0;
}

static void review(struct run_source *source, long index)
{
    AUTO_RANGES needs = pipeline_needs(source->order->plan, index);
    long needed;

    while ((needed = ranges_at(&needs, source->needs_met[index])) > 0 &&
           (source->progress[needed] == COMPLETED ||
            (source->progress[needed] >= FAILED &&
             pipeline_tolerates(source->order->plan, index, needed))))
        source->needs_met[index]++;
    if (needed < 0) {
        source->progress[index] = READY;
        source->lowest_ready = MIN(source->lowest_ready, index);
    } else if (source->progress[needed] >= FAILED) {
        source->left--;
        conclude(source, index, GIVEN_UP);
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

static void learn(struct run_source *source, const struct pool_ends *ends,
                  const struct ranges *runs, enum progress end)
{
    for (const struct span *span = runs->spans; span && span < runs->spans + runs->count; span++) {
        for (long index = MAX(span->first, 1); index <= MIN(span->last, source->size); index++) {
            index += (long)strspn(source->progress + index, (char[]){(char)end, 0});
            enum progress known = (enum progress)source->progress[index];
            if (index > MIN(span->last, source->size) || known >= TAKEN || known == WAITING ||
                !pool_ends_stand(ends, source->order->journal, index))
                continue;
            source->left -= known >= SET_ASIDE;
            conclude(source, index, end);
        }
    }
}

/* Takes in what others have shared, unless they know a later journal. */
static struct pool_ends learn_ends(struct run_source *source)
{
    struct pool_ends ends = pool_ends_read(source->order->plan);

    if (ends.entries <= (long)source->entries) {
        learn(source, &ends, &ends.completed, COMPLETED);
        learn(source, &ends, &ends.failed, FAILED);
    }
    return ends;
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
    source->progress = xcalloc(size + 1, 1);
    source->first_waiter = xcalloc(size, sizeof(long));
    source->next_waiter = xcalloc(size, sizeof(long));
    source->needs_met = xcalloc(size, sizeof(long));
    for (long index = 1; index <= source->size; index++)
        if (before[index] == COMPLETED ||
            (keeps_taken && (before[index] == TAKEN || before[index] == OUTDATED)))
            source->progress[index] = before[index];
    source->size = order->plan->run_count;
    /* A run that was stopped counts as completed, until it is resumed by name. */
    for (; source->entries < order->journal->count; source->entries++)
        RANGES_FOREACH (&order->journal->entries[source->entries].runs, index)
            if (index <= source->size && source->progress[index] != ELSEWHERE)
                source->progress[index] =
                    source->progress[index] == COMPLETED ? ELSEWHERE : OUTDATED;
    source->edition = journal_edition(order->journal);
    source->left = source->lowest_ready = 0;
    source->is_past_earlier_work = false;
    AUTO_POOL_ENDS shared = order->pool ? learn_ends(source) : (struct pool_ends){0};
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

static enum progress read_progress(struct run_source *source, long index)
{
    static const enum progress by_status[] = {
        [POOL_UNTOUCHED] = READY,   [POOL_FREE] = READY,    [POOL_CARRIED] = CARRIED,
        [POOL_NOT_YET] = SET_ASIDE, [POOL_FAILED] = FAILED, [POOL_COMPLETED] = COMPLETED,
        [POOL_GIVEN_UP] = GIVEN_UP};
    enum pool_status status = pool_status_of(source->order, index);

    source->is_past_earlier_work |=
        source->wants && status == POOL_UNTOUCHED && source->progress[index] == READY;
    return by_status[status];
}

static bool seems_taken(const struct run_source *source, long index)
{
    return index <= source->size && source->progress[index] == READY &&
           pool_was_taken(source->order, index);
}

/*
 * All take runs in order, so those that others took since we last did are a stretch, whose end is
 * found in a few look-ups. A run that this passes over wrongly is found by a later look.
 */
static void pass_over_taken(struct run_source *source, long taken)
{
    long first = taken + 1;
    long reach = 1;

    for (; seems_taken(source, taken + reach); reach *= 2)
        taken += reach;
    while (reach /= 2)
        taken += seems_taken(source, taken + reach) ? reach : 0;
    for (long index = first; index <= taken && source->progress[index] == READY; index++) {
        source->progress[index] = CARRIED;
        source->left--;
    }
}

static enum progress vet(struct run_source *source, long index)
{
    const struct order *order = source->order;

    if (!order->pool && journal_cancels(order->journal, order->round, index))
        return GIVEN_UP;
    if (journal_holds(order->journal, index) ||
        (source->wants && !source->wants(source->context, index)))
        return SET_ASIDE;
    enum progress progress = order->pool ? read_progress(source, index) : READY;
    /* Until then each is read, so that the runs which were handed back go on first. */
    if (source->is_past_earlier_work && progress != READY && progress != SET_ASIDE)
        pass_over_taken(source, index);
    return progress;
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
        long index = next_that_is(source, READY, source->lowest_ready);
        source->lowest_ready = index ?: source->size;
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
    bool is_in_pool = source->order->pool;

    if (is_settled && status) {
        conclude(source, index,
                 is_in_pool && read_progress(source, index) == FAILED ? FAILED : GIVEN_UP);
    } else if (is_settled && source->progress[index] != OUTDATED) {
        conclude(source, index, COMPLETED);
    } else if (is_in_pool) {
        source->progress[index] = CARRIED;
    } else {
        source->progress[index] = ELSEWHERE;
        source->waits_for_others |= source->first_waiter[index] != 0;
    }
}

/* The first run from `index` on whose end a look is for, or 0. */
static long next_awaited(const struct run_source *source, long index)
{
    long carried = next_that_is(source, CARRIED, index);

    for (; source->order->plan->stage_count > 1 && index <= (carried ?: source->size); index++)
        if (source->progress[index] <= SET_ASIDE && source->first_waiter[index])
            return index;
    return carried;
}

/* Each look goes on where the last one stopped. */
static void look_at_pool(struct run_source *source, enum look look)
{
    static const long most_reads[] = {
        [LOOK_WHILE_FULL] = 4, [LOOK_WITH_ROOM] = 64, [LOOK_AT_ALL] = LONG_MAX};
    const struct order *order = source->order;
    long index = look == LOOK_AT_ALL ? 0 : source->looked_at;

    if (!journal_is_finished(order->journal))
        journal_load(order->store, order->plan->id, order->journal, NULL);
    follow_journal(source);
    AUTO_POOL_ENDS shared = look != LOOK_WHILE_FULL && next_awaited(source, 1)
                                ? learn_ends(source)
                                : (struct pool_ends){0};
    index = next_awaited(source, index + 1) ? index : 0;
    for (long reads = 0; reads < most_reads[look] && (index = next_awaited(source, index + 1));
         reads++) {
        bool is_carried = source->progress[index] == CARRIED;
        enum progress progress = read_progress(source, index);
        if (progress >= COMPLETED)
            conclude(source, index, progress);
        else if (is_carried && progress != CARRIED)
            enlist(source, index);
    }
    source->looked_at = index;
}

static struct ranges runs_that_are(const struct run_source *source, enum progress progress)
{
    struct ranges runs = {0};

    for (long first = 0, last = 0; (first = next_that_is(source, progress, last + 1));) {
        last = first - 1 + (long)strspn(source->progress + first, (char[]){(char)progress, 0});
        ranges_add_span(&runs, first, last);
    }
    return runs;
}

void source_share_ends(struct run_source *source)
{
    follow_journal(source);
    AUTO_POOL_ENDS shared = learn_ends(source);
    AUTO_POOL_ENDS known = {(long)source->entries, runs_that_are(source, COMPLETED),
                            runs_that_are(source, FAILED)};
    long news = ranges_size(&known.completed) + ranges_size(&known.failed) -
                ranges_size(&shared.completed) - ranges_size(&shared.failed);
    if (known.entries > shared.entries || (known.entries == shared.entries && news > 0))
        pool_ends_publish(source->order->plan, &known);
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
            conclude(source, index, state_is_success(run->state) ? COMPLETED : GIVEN_UP);
        source->waits_for_others |= source->first_waiter[index] != 0;
    }
}

void source_look_around(struct run_source *source, enum look look)
{
    double began = clock_steady();

    if (source->order->pool) {
        look_at_pool(source, look);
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
    look_at_pool(source, LOOK_AT_ALL);
}

bool source_is_spent(const struct run_source *source)
{
    return !source->left && !source->order->pool;
}

struct ranges source_carried_elsewhere(const struct run_source *source)
{
    return runs_that_are(source, CARRIED);
}
