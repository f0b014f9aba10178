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
#include "plugins/search/score.h"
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

/* The first objective's metric that has no number among these; NULL if all have. */
static const char *missing_metric(const struct search *search, const json_t *metrics)
{
    double value;

    for (size_t i = 0; i < search->objective_count; i++)
        if (!metric_as_number(json_object_get(metrics, search->objectives[i].metric), &value))
            return search->objectives[i].metric;
    return NULL;
}

static char *explain_silence(const struct supervisor *self, const struct search *search,
                             long silent)
{
    CLEANUP(attempts_free) struct attempts attempts = {0};

    attempts_load(&attempts, self->run->store, self->run->plan, self->journal, silent, NULL);
    AUTO_FACTS facts = attempt_facts(attempts_last(&attempts));
    AUTO_FREE char *names = list_metrics(facts.metrics);
    return xformat("not started, since the first %d runs never reported '%s'; %s", SILENT_RUNS,
                   missing_metric(search, facts.metrics) ?: search->metric, names);
}

static char *explain_crashes(const struct supervisor *self, const struct search *search,
                             long crashed)
{
    CLEANUP(attempts_free) struct attempts attempts = {0};

    attempts_load(&attempts, self->run->store, self->run->plan, self->journal, crashed, NULL);
    AUTO_FACTS facts = attempt_facts(attempts_last(&attempts));
    const char *words = json_text_at(facts.last_lines, json_array_size(facts.last_lines) - 1);
    return xformat("not started, since %ld run%s in a row failed and none has completed "
                   "(max_failures); run %ld.%ld %s%s%s",
                   search->max_failures, plural(search->max_failures), self->run->plan->id, crashed,
                   facts.reason ?: "is one", words && *words ? ": " : "", words ?: "");
}

/* A run that has begun always goes on. */
static struct refusal refusal_by(const struct study *study, const struct supervisor *self)
{
    const struct search *search = &study->search;
    const struct sample *silent = study_silent_run(study, self->run->round);
    const struct sample *crashed = study_crashed_run(study, self->run->round);

    if (crashed)
        return (struct refusal){VERDICT_FAILED,
                                .reason = explain_crashes(self, search, crashed->run)};
    if (silent)
        return (struct refusal){VERDICT_FAILED,
                                .reason = explain_silence(self, search, silent->run)};
    if (search->budget > 0 && study_hours(study, clock_now()) >= search->budget)
        return (struct refusal){
            VERDICT_STOPPED,
            .reason = xformat("not started, since the budget of %.3g %shours is spent",
                              search->budget, gpus_held(self) > 0 ? "GPU-" : "")};
    return (struct refusal){0};
}

static char *explain_stop(const struct study *study, const struct sample *sample)
{
    const struct search *search = &study->search;
    double loss = study_rung_loss(study, sample, sample->stopped_rung);
    AUTO_FREE char *share = search->rungs.reduction == 4 ? xstrdup(", not in the best quarter")
                                                         : xformat(", not in the best %.0f%%",
                                                                   100 / search->rungs.reduction);

    return xformat("at %.*s %.0f, %s%s was %.6g%s", RUNGS_AXIS(&search->rungs),
                   search->rungs.steps[sample->stopped_rung],
                   search->takes_means ? "its point's mean " : "", search->objectives[0].name,
                   search->objectives[0].sign * loss, isfinite(loss) ? share : "");
}

static struct refusal refusal_by_peer(const struct study *study, long leader)
{
    const struct sample *behind = study_find_peer(study, leader, true);
    AUTO_FREE char *why = behind ? explain_stop(study, behind) : NULL;

    return behind ? (struct refusal){VERDICT_STOPPED, xformat("not started, since %s", why),
                                     study->search.rungs.steps[behind->stopped_rung]}
                  : (struct refusal){0};
}

static bool was_stopped_early(const struct attempts *attempts)
{
    for (size_t i = 0; i < attempts->count; i++) {
        AUTO_FACTS facts = attempt_facts(&attempts->items[i]);
        if (facts.stopped_at > 0)
            return true;
    }
    return false;
}

static json_t *decide_start(const struct study *study, void *context)
{
    struct application *application = context;
    const struct supervisor *self = application->self;
    const struct sample *sample = study_find(study, self->run->index);
    AUTO_RANGES peers = plan_peers(self->run->plan, self->run->index);
    long leader = ranges_at(&peers, 0);
    struct study_entry entry = {.event = STUDY_START,
                                .run = self->run->index,
                                .attempt = application->attempt,
                                .round = self->run->round,
                                .time = clock_now(),
                                .leader = study->search.takes_means ? leader : 0,
                                .peers = study->search.takes_means ? ranges_size(&peers) : 0,
                                .is_spared = was_stopped_early(&self->attempts),
                                .rate = gpus_held(self) > 0 ? gpus_held(self) : 1,
                                .deadline = (double)self->times.unix_deadline};

    if (!sample && !entry.is_spared)
        application->refusal = refusal_by_peer(study, leader);
    if (!sample && !application->refusal.verdict)
        application->refusal = refusal_by(study, self);
    if (application->refusal.verdict || (sample && sample->attempt >= application->attempt))
        return NULL;
    if (sample)
        return study_entry_write(&entry);
    AUTO_JSON *point = entry.point = study->space.count ? study_draw(study, leader) : NULL;
    AUTO_JSON *params =
        study->space_number ? study_all_params(study, self->run->params, point) : NULL;
    entry.params = params;
    entry.space = study->space_number;
    return study_entry_write(&entry);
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
                                  .stopped_at = refusal->stopped_at,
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
        search_of(settings).max_failures != study->search.max_failures ||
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
    AUTO_STUDY study = study_of(run);

    if (!refusal.verdict && search_keeps_study(run->settings)) {
        int result = study_add(&study, run, decide_start, &application, err);
        refusal = application.refusal;
        if (result < 0)
            return ENTRANCE_FAILED;
    }
    if (refusal.verdict) {
        int claimed =
            claim_closed(run->records, attempt, run->round, &refusal, &self->attempts, err);
        if (claimed > 0 && application.refusal.verdict && refusal.stopped_at <= 0 &&
            self->scheduler && !is_needed(run))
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
        event->stopped_at = study->search.rungs.steps[sample->stopped_rung];
        set_reason(event, explain_stop(study, sample));
    }
    if (report.lacks_axis && event->verdict == VERDICT_COMPLETED) {
        set_reason(event, xformat("%s, and never reported the axis of early_stop, '%.*s'",
                                  event->reason, RUNGS_AXIS(&study->search.rungs)));
        event->caveat = true;
    }
    return report.step;
}

/* As an entry has them. A run that goes on may have no time left to look for its best. */
static json_t *last_values(const struct search *search, const struct supervisor *self,
                           const struct attempt_facts *event)
{
    struct metric_run run = metric_run_of(self->run, &self->attempts);
    double values[MOST_OBJECTIVES];
    AUTO_JSON *list = json_array();

    score_values(search, verdict_is_final(event->verdict) ? &run : NULL, event, values);
    for (size_t i = 0; i < search->objective_count; i++)
        json_array_append_new(list, metric_number(values[i]));
    return json_incref(search->objective_count > 1 ? list : json_array_get(list, 0));
}

/* Tells the study how the attempt ended, and adds to the event what the study has to say. */
static void candidate_leave(const struct supervisor *self, const struct findings *found,
                            struct attempt_facts *event)
{
    if (!search_keeps_study(self->run->settings))
        return;
    AUTO_STUDY study = study_of(self->run);
    AUTO_ERROR err = {0};
    const char *missing = missing_metric(&study.search, event->metrics);
    double step = study.search.rungs.count ? judge_last_values(&study, self, event) : 0;
    AUTO_JSON *value = missing ? NULL : last_values(&study.search, self, event);
    struct study_entry entry = {.event = STUDY_END,
                                .run = self->run->index,
                                .attempt = attempts_last(&self->attempts)->number,
                                .time = found->any_word ? event->ended : 0,
                                .value = value,
                                .step = step,
                                .verdict = event->verdict};

    if (missing && event->verdict == VERDICT_COMPLETED) {
        AUTO_FREE char *names = list_metrics(event->metrics);
        set_reason(event, xformat("%s, and never reported a number as '%s'; %s", event->reason,
                                  missing, names));
        event->caveat = true;
    }
    if (study_add(&study, self->run, decide_end, &entry, &err) < 0)
        note("run %s is missing from its search: %s", self->run->id, err.message);
}

const struct hook search_hook = {.enter = candidate_enter, .judged = candidate_leave};
