/* A run's part in a search. For any other run these do nothing, and touch no file. */
#include <math.h>

#include "base/text.h"
#include "core/pipeline.h"
#include "exec/supervise/best.h"
#include "exec/supervise/hooks.h"
#include "jobs/job.h"
#include "os/clock.h"
#include "plugins/metrics/number.h"
#include "plugins/search/rungs.h"
#include "plugins/search/study_file.h"
#include "store/records.h"
#include "store/run_load.h"

enum {
    NAMES_LISTED = 20
};

struct application {
    const struct supervisor *self;
    long attempt;
    struct refusal refusal;
};

static double gpus_held(const struct supervisor *self)
{
    const struct assignment *run = self->run;

    if (run->shape.gpu_share)
        return (double)run->shape.gpu_share / WHOLE_GPU;
    return (double)MAX(run->shape.gpus_per_node * (spec_nodes(run->settings) ?: 1),
                       (long)self->allocation->place.gpus.count);
}

static char *list_metrics(const json_t *metrics)
{
    AUTO_STRVEC names = {0};

    json_get_keys(metrics, &names);
    size_t count = names.count;
    while (names.count > NAMES_LISTED)
        strvec_remove(&names, names.count - 1);
    AUTO_FREE char *list = strvec_join(&names, ", ");
    if (count > NAMES_LISTED)
        return xformat("the metrics were %s and %zu more", list, count - NAMES_LISTED);
    return count ? xformat("the metrics were %s", list) : xstrdup("no metric appeared at all");
}

static char *explain_silence(const struct supervisor *self, const char *metric, long silent)
{
    CLEANUP(attempts_free) struct attempts attempts = {0};

    attempts_load(&attempts, self->run->store, self->run->plan, self->journal, silent, NULL);
    AUTO_FACTS facts = attempt_facts(attempts_last(&attempts));
    AUTO_FREE char *names = list_metrics(facts.metrics);
    return xformat("not started, since the first %d runs never reported '%s'; %s", SILENT_RUNS,
                   metric, names);
}

/* A run that has begun always goes on. */
static struct refusal refusal_by(const struct study *study, const struct supervisor *self)
{
    const struct search *search = &study->search;
    const struct sample *silent = study_silent_run(study, self->run->round);

    if (silent)
        return (struct refusal){VERDICT_FAILED, explain_silence(self, search->metric, silent->run)};
    if (search->budget > 0 && study_hours(study, clock_now()) >= search->budget)
        return (struct refusal){VERDICT_STOPPED,
                                xformat("not started, since the budget of %.3g %shours is spent",
                                        search->budget, gpus_held(self) > 0 ? "GPU-" : "")};
    return (struct refusal){0};
}

static json_t *decide_start(const struct study *study, void *context)
{
    struct application *application = context;
    const struct supervisor *self = application->self;
    const struct sample *sample = study_find(study, self->run->index);

    if (!sample)
        application->refusal = refusal_by(study, self);
    if (application->refusal.verdict || (sample && sample->attempt >= application->attempt))
        return NULL;
    AUTO_JSON *point = !sample && study->space.count ? study_draw(study, self->run->index) : NULL;
    return study_entry_write(
        &(struct study_entry){.event = STUDY_START,
                              .run = self->run->index,
                              .attempt = application->attempt,
                              .round = self->run->round,
                              .time = clock_now(),
                              .point = point,
                              .rate = gpus_held(self) > 0 ? gpus_held(self) : 1,
                              .deadline = (double)self->times.unix_deadline});
}

static int claim_closed(const char *records, long attempt, long round,
                        const struct refusal *refusal, struct attempts *attempts, struct error *err)
{
    double now = clock_now();
    struct attempt_facts event = {.event = EVENT_END,
                                  .round = round,
                                  .started = now,
                                  .ended = now,
                                  .ended_by = ENDED_SEARCH,
                                  .verdict = refusal->verdict,
                                  .reason = refusal->reason};

    return attempt_claim(records, attempt, &event, DURABLE, attempts, err);
}

/* The scheduler would drop the jobs that wait for a cancelled one to succeed. */
static bool is_needed(const struct assignment *run)
{
    const struct stage *own = plan_stage_of(run->plan, run->index);

    for (size_t i = 0; i < run->plan->stage_count; i++)
        if (stage_names(&run->plan->stages[i], KEY(needs), own))
            return true;
    return false;
}

/* The id of its job, if the run has been closed. */
static char *close_other(const struct supervisor *self, const struct study *study, long index,
                         const struct refusal *refusal)
{
    const struct assignment *run = self->run;
    struct ticket ticket = journal_ticket(self->journal, index);
    AUTO_JSON *settings = plan_run_settings(run->plan, index);
    AUTO_FREE char *records = records_folder(run->plan, index);
    CLEANUP(attempts_free) struct attempts attempts = {0};

    journal_apply_overrides(self->journal, run->round, index, settings);
    if (!ticket.batch || !ticket.batch->job.job_id || ticket.round->number != run->round ||
        ticket.cancelled || study_find(study, index) ||
        search_of(settings).budget != study->search.budget ||
        claim_closed(records, ticket.seen + 1, run->round, refusal, &attempts, NULL) <= 0)
        return NULL;
    return batch_job_id(ticket.batch, ticket.batch->job.job_id, index);
}

/* Or each of the others would wait in the queue for its nodes, only to find the same. */
static void close_others(const struct supervisor *self, const struct study *study,
                         const struct refusal *refusal)
{
    const struct ranges *runs = &plan_stage_of(self->run->plan, self->run->index)->runs;
    AUTO_SCHEDULER_CACHE answers = {.is_on_cluster = true};
    AUTO_FREE struct job_ref *jobs = NULL;
    size_t count = 0;

    RANGES_FOREACH (runs, index) {
        char *id = close_other(self, study, index, refusal);
        if (id)
            *APPEND(jobs, count) =
                (struct job_ref){{self->allocation->place.job.backend, .job_id = id}, .own_id = id};
    }
    jobs_cancel(&answers, jobs, count, false, NULL);
    while (count)
        job_ref_free(&jobs[--count]);
}

static enum entrance candidate_enter(struct supervisor *self, long attempt, struct error *err)
{
    struct assignment *run = self->run;
    struct application application = {self, .attempt = attempt};
    CLEANUP(refusal_free) struct refusal refusal = {0};
    AUTO_JSON *point = best_point(self, &refusal);
    AUTO_STUDY study = study_new(run->settings);

    if (!refusal.verdict && search_has_study(run->settings)) {
        int result = study_add(&study, run, decide_start, &application, err);
        refusal = application.refusal;
        if (result < 0)
            return ENTRANCE_FAILED;
    }
    if (refusal.verdict) {
        int claimed =
            claim_closed(run->records, attempt, run->round, &refusal, &self->attempts, err);
        if (claimed > 0 && application.refusal.verdict && self->scheduler && !is_needed(run))
            close_others(self, &study, &refusal);
        return claimed < 0 ? ENTRANCE_FAILED : claimed ? ENTRANCE_CLOSED : ENTRANCE_OVERTAKEN;
    }
    if (!point || plan_point(run->plan, run->index))
        return ENTRANCE_OPEN;
    if (study.space.count)
        json_object_update_new(json_ensure_object(point, "params"),
                               study_params(&study, study_find(&study, run->index)));
    assignment_take_point(run, point);
    return ENTRANCE_OPEN;
}

static json_t *decide_end(const struct study *study, void *entry)
{
    (void)study;
    return study_entry_write(entry);
}

static void set_reason(struct attempt_facts *event, char *reason)
{
    json_t *text = json_text(reason);

    json_array_append_new(event->source, text);
    event->reason = json_string_value(text);
    string_replace(&reason, NULL);
}

static char *explain_stop(const struct study *study, const struct sample *sample)
{
    double loss = sample->rung_losses[sample->stopped_rung];

    return xformat("at step %.0f, %s was %.6g%s",
                   rung_step(study->search.first_rung, sample->stopped_rung), study->search.metric,
                   study->search.sign * loss, isfinite(loss) ? ", not in the best quarter" : "");
}

/* A run that would go on in another attempt is stopped now, which saves it the wait for that. */
static double judge_last_values(struct study *study, const struct supervisor *self,
                                struct attempt_facts *event)
{
    bool goes_on = !verdict_is_final(event->verdict);
    struct progress_report report = rungs_read_on(study, self->run, &self->attempts, goes_on, true);

    study_load(study, self->run, NULL);
    const struct sample *sample = study_find(study, self->run->index);
    if (sample && sample->stopped_in == self->run->round &&
        (goes_on || event->verdict == VERDICT_STOPPED)) {
        event->verdict = VERDICT_STOPPED;
        event->ended_by = ENDED_SEARCH;
        event->stopped_at = rung_step(study->search.first_rung, sample->stopped_rung);
        set_reason(event, explain_stop(study, sample));
    }
    return report.step;
}

/* Tells the study how the attempt ended, and adds to the event what the study has to say. */
static void candidate_leave(const struct supervisor *self, const struct findings *found,
                            struct attempt_facts *event)
{
    if (!search_has_study(self->run->settings))
        return;
    AUTO_STUDY study = study_new(self->run->settings);
    AUTO_ERROR err = {0};
    const char *metric = study.search.metric;
    double step = study.search.first_rung ? judge_last_values(&study, self, event) : 0;
    double value;
    struct study_entry entry = {.event = STUDY_END,
                                .run = self->run->index,
                                .attempt = attempts_last(&self->attempts)->number,
                                .time = found->any_word ? event->ended : 0,
                                .value = metric ? json_object_get(event->metrics, metric) : NULL,
                                .step = step,
                                .verdict = event->verdict};

    if (metric && event->verdict == VERDICT_COMPLETED && !metric_as_number(entry.value, &value)) {
        AUTO_FREE char *names = list_metrics(event->metrics);
        set_reason(event, xformat("%s, and never reported a number as '%s'; %s", event->reason,
                                  metric, names));
        event->caveat = true;
    }
    if (study_add(&study, self->run, decide_end, &entry, &err) < 0)
        note("run %s is missing from its search: %s", self->run->id, err.message);
}

const struct hook search_hook = {.enter = candidate_enter, .judged = candidate_leave};
