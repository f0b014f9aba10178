#include "store/submission.h"

#include <stdlib.h>

#include "store/ends.h"
#include "store/journal_file.h"
#include "store/records.h"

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

static bool derive_if_changed(struct submission *sub, struct run *run)
{
    long stamp = run_stamp(run);
    bool was_certain = run->certainty != CERTAIN_NOT;

    if (stamp == run->stamp)
        return false;
    run->stamp = stamp;
    run_status(run, NULL, 0);
    if (plan_reused(&sub->plan, run->index)) {
        AUTO_FREE char *reason =
            xformat("reused from run %s", json_get_text(plan_reused(&sub->plan, run->index), "id"));
        run_set_state(run, STATE_COMPLETED, CERTAIN_RECORDED, reason);
        run->exit_code = 0;
    }
    sub->unsaved = sub->unsaved || was_certain || run->certainty != CERTAIN_NOT;
    return true;
}

int run_read_on(struct run *run, const struct plan *plan, struct error *err)
{
    AUTO_FREE char *records = records_folder(plan, run->index);

    if (attempts_read(records, 1, &run->attempts, err) < 0)
        return -1;
    /* The earlier attempts may have been purged. */
    return run->ticket.seen > (long)run->attempts.count
               ? attempts_read(records, run->ticket.seen + 1, &run->attempts, err)
               : 0;
}

bool submission_refresh_run(struct submission *sub, struct run *run)
{
    AUTO_ERROR err = {0};
    int result = run_read_on(run, &sub->plan, &err);

    plan_learn_point(&sub->plan, run->index, &run->attempts);
    bool changed = derive_if_changed(sub, run);
    /* The last one is read again at each refresh until it is closed. */
    for (size_t i = 0; i < run->attempts.count; i++)
        if (i + 1 < run->attempts.count || attempt_is_closed(&run->attempts.items[i]))
            attempt_put_away(&run->attempts.items[i], &sub->fresh);
    if (result == 0 || run->certainty != CERTAIN_NOT)
        return changed;
    run->stale = true;
    shared_text_set(&run->reason, err.message);
    return true;
}

int submission_refresh(struct submission *sub, struct error *err)
{
    AUTO_RANGES started = {0};

    if (journal_load(sub->store, sub->plan.id, &sub->journal, err) < 0)
        return -1;
    for (size_t i = 0; i < sub->journal.count; i++)
        if (submission_grow(sub, sub->journal.entries[i].adds, err) < 0)
            return error_wrap(err, "cannot open submission %ld", sub->plan.id);
    AUTO_RANGES ended = ends_list(sub->store, &sub->plan);
    int listed = -1;
    for (struct run *run = sub->runs; run < sub->runs + sub->plan.run_count; run++) {
        run->ticket = journal_ticket(&sub->journal, run->index);
        plan_learn_point(&sub->plan, run->index, &run->attempts);
        if (run->certainty == CERTAIN_RECORDED && run_stamp(run) == run->stamp)
            continue;
        listed = listed < 0 ? records_list(&sub->plan, &started, NULL) == 0 : listed;
        bool has_end = ranges_has(&ended, run->index);
        if (has_end && end_read(sub->store, sub->plan.id, run->index, &run->attempts, err) < 0)
            return -1;
        if (has_end || !listed || ranges_has(&started, run->index))
            submission_refresh_run(sub, run);
        else
            derive_if_changed(sub, run);
        run_share_texts(run, run - (run > sub->runs));
    }
    return 0;
}

json_t *submission_run_settings(const struct submission *sub, long index)
{
    json_t *settings = plan_run_settings(&sub->plan, index);

    journal_apply_overrides(&sub->journal, (long)sub->journal.count, index, settings);
    return settings;
}
