#include "client/view/describe.h"

#include "base/ids.h"
#include "client/view/account_words.h"
#include "client/view/lineage.h"
#include "client/view/resource_use.h"
#include "client/view/run_metrics.h"
#include "client/view/words.h"
#include "client/view/worker_use.h"
#include "core/command.h"
#include "core/pipeline.h"
#include "store/folder_claim.h"
#include "store/log_writer.h"
#include "store/records.h"

/* Absent is null, so that every key is always there. */
static void copy_key(json_t *to, const json_t *from, const char *key)
{
    json_t *value = json_object_get(from, key);

    json_object_set_nocheck(to, key, value ? value : json_null());
}

static void set_owned(json_t *object, const char *key, char *text)
{
    json_object_set_new_nocheck(object, key, json_text(text));
    string_replace(&text, NULL);
}

/* A bare number would name a submission of the user's own machine. */
static void set_submission(json_t *object, const char *key, long id)
{
    if (*ids_prefix())
        set_owned(object, key, xformat("%s%ld", ids_prefix(), id));
    else
        json_set_long(object, key, id);
}

static void set_labels(json_t *object, const struct labels *labels, long index)
{
    AUTO_STRVEC tags = {0};

    labels_tags(labels, index, &tags);
    json_object_set_new_nocheck(object, "tags", json_words(strvec_words(&tags)));
    json_object_set_new_nocheck(object, "note", json_text(labels_note(labels, index)));
}

#define SHOWN_FACTS                                                                                \
    "number", "job_id", "hosts", "partition", "started", "deadline", "warned_at", "ended",         \
        "ended_by", "exit_code", "reason", "failure", "last_lines", "blocked", "nodes", "trials",  \
        "trial_stats", "notices", "stopped_at"

static json_t *describe_attempt(const struct attempt *attempt, const char *records)
{
    AUTO_FACTS facts = attempt_some_facts(attempt, WORDS(SHOWN_FACTS, FACT_KEY(spare_nodes)));
    json_t *object = json_object();

    for (const char *const *key = WORDS(SHOWN_FACTS); *key; key++)
        copy_key(object, facts.source, *key);
    json_object_set_new_nocheck(object, "usage", use_of_attempt(&facts, attempt->number, records));
    set_owned(object, "log", log_path(records, attempt->number, 0));
    return object;
}

json_t *describe_attempts(const struct submission *sub, const struct run *run)
{
    AUTO_FREE char *records = records_folder(&sub->plan, run->index);
    json_t *attempts = json_array();

    for (size_t i = 0; i < run->attempts.count; i++)
        json_array_append_new(attempts, describe_attempt(&run->attempts.items[i], records));
    return attempts;
}

static void set_earlier_run(json_t *object, const char *key, const json_t *record)
{
    AUTO_FREE char *id =
        record ? xformat("%s%s", ids_prefix(), json_get_text_or(record, "id", "")) : NULL;

    json_object_set_new_nocheck(object, key, json_text(id));
}

char *describe_folder(const struct submission *sub, const struct run *run)
{
    return state_is_live(run->state) || folder_check_tenant(&sub->plan, run->index, NULL) == 0
               ? run_folder(&sub->plan, run->index)
               : NULL;
}

json_t *describe_run(const struct submission *sub, const struct run *run)
{
    const struct attempt *current = run_current_attempt(run);
    const struct attempt *last = attempts_last(&run->attempts);
    AUTO_FACTS facts = attempt_some_facts(last, WORDS(FACT_KEY(params), FACT_KEY(failure)));
    AUTO_JSON *settings = plan_run_settings(&sub->plan, run->index);
    json_t *params = json_incref(facts.params);
    json_t *object = json_object();
    json_t *attempts = describe_attempts(sub, run);

    params = params ? params : plan_run_params(&sub->plan, run->index);
    set_owned(object, "id", run_id(sub, run->index));
    set_submission(object, "submission", sub->plan.id);
    json_set_long(object, "index", run->index);
    set_owned(object, "name", run_name(sub, run->index));
    json_set_text(object, "state", state_names[run->state]);
    json_set_bool(object, "stale", run->stale);
    json_set_bool(object, "held",
                  run->state == STATE_PENDING && journal_holds(&sub->journal, run->index));
    set_earlier_run(object, "reuses", plan_reused(&sub->plan, run->index));
    set_earlier_run(object, "continues", plan_continued(&sub->plan, run->index));
    json_object_set_new_nocheck(object, "exit_code",
                                run->exit_code < 0 ? json_null() : json_integer(run->exit_code));
    json_object_set_new_nocheck(object, "reason", json_text(run->reason));
    json_set_bool(object, "caveat", run_has_caveat(run));
    json_object_set_new_nocheck(object, "job_id", json_text(run->job_id));
    json_object_set_new_nocheck(object, "expected_start",
                                run->expected_start > 0 ? json_real(run->expected_start)
                                                        : json_null());
    json_set_double(object, "elapsed", run_elapsed(run));
    set_owned(object, "dir", describe_folder(sub, run));
    set_owned(object, "command", run_command_text(settings, params));
    json_object_set_new_nocheck(object, "params",
                                pipeline_shown_params(&sub->plan, run->index, params));
    json_object_set_new_nocheck(object, "config", run_config(sub, run));
    AUTO_METRIC_SUMMARY metrics = run_metrics(sub, run);
    json_object_set(object, "metrics", metrics.values);
    copy_key(object, settings, KEY(minimize));
    copy_key(object, settings, KEY(maximize));
    copy_key(object, settings, KEY(mean_over));
    json_object_set(object, "metric_notes", metrics.notes);
    copy_key(object, current && run->state == STATE_FAILED ? facts.source : NULL, "failure");
    json_set_double(object, "gpu_hours", use_gpu_hours(attempts));
    json_object_set_new_nocheck(object, "attempts", attempts);
    set_labels(object, &sub->labels, run->index);
    return object;
}

/* For a program that failed without naming what it missed. */
static void advise_on_left_out(const struct plan *plan, const struct run *run,
                               struct strvec *advice)
{
    AUTO_FACTS facts = attempt_facts(run->state == STATE_FAILED ? run_current_attempt(run) : NULL);
    AUTO_FREE char *names =
        json_join(json_object_get(json_object_get(plan->head, "code"), "left_out"), ", ");

    if (*names && facts.failure && facts.ended_by == ENDED_EXIT && !facts.notices.count)
        strvec_format(advice,
                      "the run started without %s, which is ignored and named like an output; if "
                      "the program reads it, add it to links",
                      names);
}

void describe_run_fully(json_t *object, const struct submission *sub, const struct run *run)
{

    json_t *settings = submission_run_settings(sub, run->index);
    AUTO_STRVEC advice = {0};
    struct account account = {0};

    use_advise(json_object_get(object, "attempts"), settings, &advice);
    advise_on_left_out(&sub->plan, run, &advice);
    account_add_run(&account, sub, run);
    json_object_set_new_nocheck(object, "account", account_describe(&account, settings));
    json_object_set_new_nocheck(object, "lineage", lineage_describe(sub, run));
    json_object_set_new_nocheck(object, "settings", settings);
    json_object_set_new_nocheck(object, "advice", json_words(strvec_words(&advice)));
    copy_key(object, sub->plan.head, "project");
    copy_key(object, sub->plan.head, "code");
    json_object_set_new_nocheck(object, "sbatch",
                                json_text(run->ticket.batch ? run->ticket.batch->line : NULL));
    set_owned(object, "next_step", run_next_step(sub, run, NULL));
}

json_t *describe_submission(long id, const json_t *head, const struct tally *tally,
                            const struct labels *labels)
{
    const json_t *stages = json_object_get(head, "stages");
    AUTO_JSON *settings = layers_merge(json_array_get(stages, json_array_size(stages) - 1), NULL);
    json_t *object = json_object();

    set_submission(object, "id", id);
    set_owned(object, "name", stage_name(&(struct stage){.settings = settings}));
    copy_key(object, settings, KEY(profile));
    copy_key(object, settings, KEY(backend));
    json_set_double(object, "submitted", json_get_double(head, "time"));
    for (const char *const *key = WORDS("project", "command_line", "code", "rerun_of"); *key; key++)
        copy_key(object, head, *key);
    for (size_t state = 0; state < STATE_COUNT; state++)
        json_set_long(object, "runs", json_get_long(object, "runs") + tally->counts[state]);
    for (size_t state = 0; state < STATE_COUNT; state++)
        json_set_long(json_ensure_object(object, "counts"), state_names[state],
                      tally->counts[state]);
    json_set_bool(object, "stale", tally->stale);
    worker_use_describe(object, id, head);
    set_labels(object, labels, 0);
    json_t *run_tags = json_ensure_object(object, "run_tags");
    for (size_t i = 0; i < labels->count; i++) {
        AUTO_FREE char *runs = ranges_format(&labels->tags[i].runs);
        json_set_text(run_tags, labels->tags[i].name, *runs ? runs : NULL);
    }
    return object;
}
