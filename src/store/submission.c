#include "store/submission.h"

#include <stdlib.h>

#include "os/pool.h"
#include "os/progress.h"
#include "store/ends.h"
#include "store/journal_file.h"
#include "store/records.h"

enum {
    RUNS_READ_TOGETHER = 1024,
    RUNS_FOR_A_THREAD = 64
};

void submission_free(struct submission *sub)
{
    for (long i = 0; sub->runs && i < sub->plan.run_count; i++)
        run_free(&sub->runs[i]);
    free(sub->runs);
    spool_free(&sub->saved);
    spool_free(&sub->fresh);
    for (size_t i = 0; sub->origins && i < sub->origins->count; i++) {
        submission_free(sub->origins->items[i]);
        free(sub->origins->items[i]);
    }
    free(sub->origins ? sub->origins->items : NULL);
    free(sub->origins);
    labels_free(&sub->labels);
    journal_free(&sub->journal);
    plan_free(&sub->plan);
    *sub = (struct submission){0};
}

static void add_runs(struct submission *sub, long known)
{
    if (known == sub->plan.run_count)
        return;
    sub->runs = xrealloc(sub->runs, (size_t)sub->plan.run_count * sizeof *sub->runs);
    for (long i = known; i < sub->plan.run_count; i++)
        sub->runs[i] = (struct run){.index = i + 1};
}

int submission_grow(struct submission *sub, json_t *growth, struct error *err)
{
    long known = sub->plan.run_count;
    int result = plan_grow(&sub->plan, growth, err);

    add_runs(sub, known);
    return result;
}

void submission_adopt(struct submission *sub, const struct store *store, struct plan *plan)
{
    *sub = (struct submission){.store = store, .plan = *plan};
    *plan = (struct plan){0};
    sub->origins = xcalloc(1, sizeof *sub->origins);
    add_runs(sub, 0);
}

long run_stamp(const struct run *run)
{
    const struct ticket *ticket = &run->ticket;
    const struct attempt *last = attempts_last(&run->attempts);
    const size_t parts[] = {
        ticket->round ? (size_t)ticket->round->number : 0,
        ticket->round && ticket->round->finished,
        ticket->round && ticket->batch ? (size_t)(ticket->batch - ticket->round->batches) + 1 : 0,
        ticket->batch ? ticket->batch->status : 0,
        ticket->cancelled,
        last ? (size_t)last->number : 0,
        last ? attempt_length(last) : 0,
    };
    size_t mixed = 0;

    for (size_t i = 0; i < COUNT_OF(parts); i++)
        mixed = (mixed * 8191 + parts[i]) % 1000000000000037;
    return (long)mixed + 1;
}

bool run_take_reuse(struct run *run, const struct plan *plan)
{
    const json_t *reused = plan_reused(plan, run->index);

    if (!reused)
        return false;
    AUTO_FREE char *reason = xformat("reused from run %s", json_get_text(reused, "id"));
    run_set_state(run, STATE_COMPLETED, CERTAIN_RECORDED, reason);
    run->exit_code = 0;
    return true;
}

static bool derive_if_changed(struct submission *sub, struct run *run)
{
    long stamp = run_stamp(run);
    bool was_certain = run->certainty != CERTAIN_NOT;

    if (stamp == run->stamp)
        return false;
    run->stamp = stamp;
    run_status(run, NULL, 0);
    run_take_reuse(run, &sub->plan);
    sub->unsaved = sub->unsaved || was_certain || run->certainty != CERTAIN_NOT;
    return true;
}

static int read_on(struct run *run, const struct plan *plan, long round, struct error *err)
{
    AUTO_FREE char *records = records_folder(plan, run->index);

    if (attempts_read_round(records, 1, round, &run->attempts, err) < 0)
        return -1;
    /* The earlier attempts may have been purged. */
    return run->ticket.seen > (long)run->attempts.count
               ? attempts_read_round(records, run->ticket.seen + 1, round, &run->attempts, err)
               : 0;
}

int run_read_on(struct run *run, const struct plan *plan, struct error *err)
{
    return read_on(run, plan, 0, err);
}

/* `failure` is why its records could not be read, or NULL. */
static bool take_in(struct submission *sub, struct run *run, const char *failure)
{
    plan_learn_point(&sub->plan, run->index, &run->attempts);
    bool changed = derive_if_changed(sub, run);
    /* The last one is read again at each refresh until it is closed. */
    for (size_t i = 0; i < run->attempts.count; i++)
        if (i + 1 < run->attempts.count || attempt_is_closed(&run->attempts.items[i]))
            attempt_put_away(&run->attempts.items[i], &sub->fresh);
    if (!failure || run->certainty != CERTAIN_NOT)
        return changed;
    run->stale = true;
    shared_text_set(&run->reason, failure);
    return true;
}

bool submission_refresh_run(struct submission *sub, struct run *run)
{
    AUTO_ERROR err = {0};

    return take_in(sub, run, run_read_on(run, &sub->plan, &err) < 0 ? err.message : NULL);
}

/* Runs whose records are read side by side. Their text is in memory until they are taken in. */
struct reading {
    struct submission *sub;
    struct ranges ended;
    struct unread {
        struct run *run;
        struct error err;
    } * items;
    size_t count;
};

static void reading_free(struct reading *self)
{
    for (size_t i = 0; i < self->count; i++)
        error_clear(&self->items[i].err);
    free(self->items);
    ranges_free(&self->ended);
}

static int read_one(size_t item, void *context, struct error *err)
{
    const struct reading *self = context;
    const struct submission *sub = self->sub;
    struct run *run = self->items[item].run;

    if (ranges_has(&self->ended, run->index) &&
        end_read(sub->store, sub->plan.id, run->index, &run->attempts, err) < 0)
        return -1;
    read_on(run, &sub->plan, run->ticket.round ? run->ticket.round->number : 0,
            &self->items[item].err);
    return 0;
}

static int read_together(struct reading *self, struct error *err)
{
    if (pool_try(self->count, self->count / RUNS_FOR_A_THREAD, read_one, self, err) < 0)
        return -1;
    for (size_t i = 0; i < self->count; i++) {
        struct run *run = self->items[i].run;
        take_in(self->sub, run, self->items[i].err.message);
        run_share_texts(run, run - (run > self->sub->runs));
        error_clear(&self->items[i].err);
    }
    self->count = 0;
    return 0;
}

int submission_refresh(struct submission *sub, struct error *err)
{
    AUTO_RANGES started = {0};

    if (journal_load(sub->store, sub->plan.id, &sub->journal, err) < 0)
        return -1;
    for (size_t i = 0; i < sub->journal.count; i++)
        if (submission_grow(sub, sub->journal.entries[i].adds, err) < 0)
            return error_wrap(err, "cannot open submission %ld", sub->plan.id);
    CLEANUP(reading_free)
    struct reading reading = {sub, .ended = ends_list(sub->store, &sub->plan)};
    AUTO_PROGRESS progress = {"reading runs", .total = (size_t)sub->plan.run_count};
    int listed = -1;
    for (struct run *run = sub->runs; run < sub->runs + sub->plan.run_count; run++) {
        run->ticket = journal_ticket(&sub->journal, run->index);
        plan_learn_point(&sub->plan, run->index, &run->attempts);
        if (run->certainty == CERTAIN_RECORDED && run_stamp(run) == run->stamp)
            continue;
        listed = listed < 0 ? records_list(&sub->plan, &started, NULL) == 0 : listed;
        if (!listed || ranges_has(&started, run->index) || ranges_has(&reading.ended, run->index))
            *APPEND(reading.items, reading.count) = (struct unread){.run = run};
        else if (derive_if_changed(sub, run))
            run_share_texts(run, run - (run > sub->runs));
        if (reading.count < RUNS_READ_TOGETHER)
            continue;
        if (read_together(&reading, err) < 0)
            return -1;
        progress.done = (size_t)run->index - 1;
        progress_step(&progress);
    }
    return read_together(&reading, err);
}

json_t *submission_run_settings(const struct submission *sub, long index)
{
    json_t *settings = plan_run_settings(&sub->plan, index);

    journal_apply_overrides(&sub->journal, (long)sub->journal.count, index, settings);
    return settings;
}
