#include "client/view/page_run.h"

#include "client/view/describe.h"
#include "client/view/resource_use.h"
#include "client/view/secrets.h"

static double round_time(const struct submission *sub, long round)
{
    for (size_t i = 0; i < sub->journal.count; i++)
        if (sub->journal.entries[i].number == round)
            return sub->journal.entries[i].time;
    return json_get_double(sub->plan.head, "time");
}

/* A wait begins when the run is submitted or resumed, or when the attempt before it ends. */
static void add_waits(json_t *row, const struct submission *sub, const struct run *run)
{
    double previous_end = 0;

    for (size_t i = 0; i < run->attempts.count; i++) {
        json_t *attempt = json_array_get(json_object_get(row, "attempts"), i);
        double queued = round_time(sub, run->attempts.items[i].round);
        double started = json_get_double(attempt, "started");
        double measured = json_get_double(json_object_get(attempt, "usage"), "seconds");
        json_set_double(attempt, "queued", MIN(MAX(queued, previous_end), started));
        previous_end = MAX(json_get_double(attempt, "ended"), started + measured);
    }
    if (run->state == STATE_PENDING && run->ticket.round)
        json_set_double(row, "queued",
                        MAX(round_time(sub, run->ticket.round->number), previous_end));
}

static void add_use_in_words(const json_t *attempts)
{
    for (size_t i = 0; i < json_array_size(attempts); i++) {
        json_t *attempt = json_array_get(attempts, i);
        AUTO_STRVEC lines = {0};
        use_in_words(json_object_get(attempt, "usage"), &lines);
        json_object_set_new(attempt, "used", json_words(strvec_words(&lines)));
        json_object_del(attempt, "nodes");
    }
}

static void drop_nulls(json_t *object)
{
    const char *key;
    json_t *value;
    void *next;

    json_object_foreach_safe(object, next, key, value) if (json_is_null(value))
        json_object_del(object, key);
}

void page_run_trim(json_t *run)
{
    size_t i;
    json_t *attempt;

    drop_nulls(run);
    json_array_foreach (json_object_get(run, "attempts"), i, attempt) {
        drop_nulls(json_object_get(attempt, "usage"));
        json_object_del(attempt, "log");
        json_object_del(attempt, "used");
        drop_nulls(attempt);
    }
}

static void add_for_page(json_t *row, const struct submission *sub, const struct run *run)
{
    for (const char *const *key = WORDS("settings", "project", "code", "sbatch"); *key; key++)
        json_object_del(row, *key);
    add_waits(row, sub, run);
    add_use_in_words(json_object_get(row, "attempts"));
}

json_t *page_run_live(const struct submission *sub, const struct run *run)
{
    json_t *row = describe_run(sub, run);

    describe_run_fully(row, sub, run);
    add_for_page(row, sub, run);
    if (state_is_live(run->state)) {
        json_object_del(row, "elapsed");
        json_object_del(row, "account");
    }
    page_run_trim(row);
    return row;
}

json_t *page_run_masked(const struct row *listed)
{
    const struct submission *sub = listed->source->sub;
    const struct run *run = &sub->runs[listed->source->index - 1];
    json_t *row = row_describe(listed);

    describe_run_fully(row, sub, run);
    secrets_mask(row);
    add_for_page(row, sub, run);
    return row;
}
