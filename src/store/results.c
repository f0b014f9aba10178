#include "store/results.h"

#include "os/clock.h"
#include "os/file.h"
#include "os/publish.h"
#include "store/journal_file.h"

/* An inferred end is checked against the records for this long before listings trust it. */
enum {
    RECHECK_SECONDS = 4 * LATE_RECORD_SECONDS
};

static const char file_name[] = "results.jsonl";

static void load_run(struct run *run, const json_t *line)
{
    const json_t *attempts = json_object_get(line, "attempts");
    int state = words_find(state_names, json_get_text(line, "state"));

    for (size_t i = 0; i < json_array_size(attempts); i++)
        attempt_restore(APPEND(run->attempts.items, run->attempts.count),
                        json_array_get(attempts, i));
    if (state < 0)
        return;
    run->inferred_at = json_get_double(line, "inferred_at");
    run_set_state(run, (enum state)state,
                  json_get_bool(line, "recorded") ? CERTAIN_RECORDED : CERTAIN_INFERRED,
                  json_get_text(line, "reason"));
    run->job_id = xstrdup(json_get_text(line, "job_id"));
    run->exit_code = (int)json_get_long(line, "exit_code");
    run->stamp = json_get_long(line, "basis");
    run->owes_notice = json_get_bool(line, "owes_notice");
    run->doubt_until = json_get_double(line, "doubt_until");
}

static void results_load(struct submission *sub)
{
    AUTO_FREE char *path = store_submission_path(sub->store, sub->plan.id, file_name);
    AUTO_STRBUF text = {0};
    long previous = 0;

    if (file_read(path, &text, NULL) < 0)
        return;
    const char *cursor = text.data;
    for (json_t *line; (line = json_read_next(&cursor, text.data + text.length));
         json_decref(line)) {
        long index = json_get_long(line, "run");
        double recheck_until = json_get_double(line, "recheck_until");
        if (recheck_until > 0 && recheck_until < clock_now())
            sub->unsaved = true;
        if (index > previous && index <= sub->plan.run_count) {
            load_run(&sub->runs[index - 1], line);
            previous = index;
        }
    }
}

int submission_load(struct submission *sub, const struct store *store, long id, struct error *err)
{
    AUTO_PLAN plan = {0};

    if (store_load_plan(store, id, &plan, err) < 0)
        return -1;
    submission_adopt(sub, store, &plan);
    results_load(sub);
    return submission_refresh(sub, err);
}

static void write_run(struct strbuf *out, const struct run *run)
{
    AUTO_JSON *line = json_object();

    json_set_long(line, "run", run->index);
    if (run->certainty != CERTAIN_NOT) {
        json_set_text(line, "state", state_names[run->state]);
        json_set_bool(line, "recorded", run->certainty == CERTAIN_RECORDED);
        json_set_text(line, "reason", run->reason);
        json_set_text(line, "job_id", run->job_id);
        json_set_long(line, "exit_code", run->exit_code);
        json_set_long(line, "basis", run->stamp);
    }
    if (run->certainty == CERTAIN_INFERRED) {
        json_set_double(line, "inferred_at", run->inferred_at);
        json_set_bool(line, "owes_notice", run->owes_notice);
        json_set_double(line, "doubt_until", run->doubt_until);
    }
    /* The attempts are JSON text already, so they go in before the closing brace. */
    json_write(out, line);
    strbuf_set_length(out, out->length - 1);
    strbuf_add_text(out, ",\"attempts\":[");
    for (size_t i = 0; i < run->attempts.count; i++)
        strbuf_format(out, "%s%.*s", i ? "," : "", (int)run->attempts.items[i].stored.length - 1,
                      run->attempts.items[i].stored.data);
    strbuf_add_text(out, "]}\n");
}

static void write_tally(struct strbuf *out, const struct submission *sub)
{
    AUTO_JSON *line = json_object();
    struct tally tally = submission_tally(sub, NULL);
    double recheck_until = 0;
    bool ended = true;

    for (const struct run *run = sub->runs; run < sub->runs + sub->plan.run_count; run++) {
        ended = ended && run->certainty != CERTAIN_NOT;
        if (run->certainty == CERTAIN_INFERRED)
            recheck_until = MAX(recheck_until, run->inferred_at + RECHECK_SECONDS);
    }
    json_set_long(line, "entries", (long)sub->journal.count);
    json_set_bool(line, "ended", ended);
    if (recheck_until > clock_now())
        json_set_double(line, "recheck_until", recheck_until);
    for (size_t state = 0; state < STATE_COUNT; state++)
        json_set_long(json_ensure_object(line, "counts"), state_names[state], tally.counts[state]);
    json_write_line(out, line);
}

void results_save(struct submission *sub)
{
    AUTO_FREE char *path = store_submission_path(sub->store, sub->plan.id, file_name);
    AUTO_STRBUF text = {0};

    if (!sub->unsaved)
        return;
    write_tally(&text, sub);
    for (const struct run *run = sub->runs; run < sub->runs + sub->plan.run_count; run++)
        if (run->certainty != CERTAIN_NOT || run->attempts.count)
            write_run(&text, run);
    sub->unsaved = file_publish(path, &text, 0644, DURABLE, NULL) < 0;
}

struct tally submission_tally(const struct submission *sub, const struct ranges *runs)
{
    struct tally tally = {0};

    for (const struct run *run = sub->runs; run < sub->runs + sub->plan.run_count; run++) {
        if (!runs || ranges_has(runs, run->index)) {
            tally.counts[run->state]++;
            tally.stale += run->stale;
        }
    }
    return tally;
}

bool results_load_tally(const struct store *store, long id, struct tally *tally)
{
    AUTO_FREE char *path = store_submission_path(store, id, file_name);
    AUTO_JSON *line = json_file_first_line(path);

    if (!json_get_bool(line, "ended") || json_object_get(line, "recheck_until") ||
        journal_has_entry(store, id, (size_t)json_get_long(line, "entries") + 1))
        return false;
    for (size_t state = 0; state < STATE_COUNT; state++)
        tally->counts[state] = json_get_long(json_object_get(line, "counts"), state_names[state]);
    return true;
}
