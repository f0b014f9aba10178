#include "client/submit/cancel_resume.h"

#include "config/check.h"
#include "core/pipeline.h"
#include "core/settings.h"
#include "jobs/job.h"
#include "jobs/run_jobs.h"
#include "jobs/settle.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/survivors.h"
#include "os/system.h"
#include "store/folder_claim.h"
#include "store/journal_file.h"
#include "store/records.h"

/* No worker is left for it, but one that a later `extend` adds would take it. */
static bool lacks_only_a_worker(const struct run *run)
{
    return run->state == STATE_LOST && run->ticket.batch && run->ticket.batch->pool;
}

/* 1 once the entry is in the journal, or if there is nothing to cancel. */
static int record_cancel(struct submission *sub, const struct ranges *runs,
                         struct ranges *cancelled, struct error *err)
{

    ranges_free(cancelled);
    RANGES_FOREACH (runs, index) {
        const struct run *run = &sub->runs[index - 1];
        if (run->certainty == CERTAIN_NOT || run_may_go_on(run) || lacks_only_a_worker(run))
            ranges_add(cancelled, index);
    }
    if (!cancelled->count && !submission_was_interrupted(sub->store, sub->plan.id, sub->plan.head))
        return 1;
    struct entry entry = {.time = clock_now(), .runs = *cancelled};
    return journal_claim(sub->store, sub->plan.id, sub->journal.count + 1, &entry, err);
}

static int cancel_jobs(const struct submission *sub, const struct ranges *cancelled, bool whole,
                       struct scheduler_cache *answers, struct error *err)
{
    AUTO_FREE struct job_ref *refs = NULL;
    AUTO_FREE char *log_folder = records_folder(&sub->plan, 0);
    size_t count = 0;

    RANGES_FOREACH (cancelled, index) {
        const struct run *run = &sub->runs[index - 1];
        struct job_ref ref;
        if (run_job_ref(run, &ref) && run->certainty != CERTAIN_RECORDED)
            *APPEND(refs, count) = ref;
        else
            job_ref_free(&ref);
        if (run_link_ref(run, &ref))
            *APPEND(refs, count) = ref;
        else
            job_ref_free(&ref);
    }
    for (size_t i = 0; i < count; i++)
        refs[i].log_folder = log_folder;
    int result = run_jobs_cancel(answers, refs, count, whole, err);
    for (size_t i = 0; i < count; i++)
        job_ref_free(&refs[i]);
    return result;
}

/* On this machine, of runs that count as ended because all of stint's processes were killed. */
static void end_survivors(const struct submission *sub, const struct ranges *runs)
{
    const double patience = 10;

    RANGES_FOREACH (runs, index) {
        const struct run *run = &sub->runs[index - 1];
        AUTO_FACTS facts =
            attempt_some_facts(state_is_live(run->state) ? NULL : attempts_last(&run->attempts),
                               WORDS(FACT_KEY(verdict), FACT_KEY(lingers)));
        AUTO_FREE char *records =
            !IS_CLIENT && attempt_may_linger(&facts) ? records_folder(&sub->plan, index) : NULL;
        long ended =
            records ? survivors_end(records, attempts_last(&run->attempts)->number, patience) : 0;
        if (ended)
            note("ended %ld process%s that had outlived run %ld.%ld", ended, ended > 1 ? "es" : "",
                 sub->plan.id, index);
    }
}

int submission_cancel(struct submission *sub, const struct ranges *runs,
                      struct scheduler_cache *answers, struct ranges *cancelled, struct error *err)
{
    bool whole = ranges_size(runs) == sub->plan.run_count;
    AUTO_ERROR unheard = {0};
    int recorded = 0;

    end_survivors(sub, runs);
    while (recorded == 0) {
        if (submission_refresh(sub, err) < 0)
            return -1;
        recorded = record_cancel(sub, runs, cancelled, err);
    }
    /* A full disk must not keep the jobs running: they stop on the scheduler's word alone. */
    if (recorded < 0)
        note("cannot record the cancel (%s); stopping the jobs all the same", err->message);
    /* Read again: a run that started before the entry was written has not seen it. */
    if (submission_refresh(sub, err) < 0)
        return -1;
    cancel_jobs(sub, cancelled, whole, answers, &unheard);
    if (!unheard.message)
        return recorded < 0 ? error_wrap(err, "local runs that were still waiting will start") : 0;
    if (recorded > 0)
        note("the cancel is recorded, and the jobs will stop when they read it, but the scheduler "
             "was not told: %s",
             unheard.message);
    return recorded > 0 ? 0 : error_set(err, "%s", unheard.message);
}

/* A run cannot go on without what it needs, and what it has blocked should go on with it. */
static struct ranges with_relatives(const struct submission *sub, const struct ranges *runs)
{
    const struct plan *plan = &sub->plan;
    AUTO_FREE bool *taken = xcalloc((size_t)plan->run_count + 1, sizeof *taken);
    struct ranges related = {0};

    for (long index = plan->run_count; index > 0; index--) {
        taken[index] = taken[index] || ranges_has(runs, index);
        AUTO_RANGES needs = taken[index] ? pipeline_needs(plan, index) : (struct ranges){0};
        RANGES_FOREACH (&needs, needed)
            taken[needed] = taken[needed] || (sub->runs[index - 1].state != STATE_COMPLETED &&
                                              !pipeline_tolerates(plan, index, needed));
    }
    for (long index = 1; index <= plan->run_count; index++) {
        bool blocked = sub->runs[index - 1].state == STATE_BLOCKED;
        AUTO_RANGES needs = blocked ? pipeline_needs(plan, index) : (struct ranges){0};
        RANGES_FOREACH (&needs, needed)
            blocked = blocked && (taken[needed] || state_is_success(sub->runs[needed - 1].state) ||
                                  pipeline_tolerates(plan, index, needed) ||
                                  state_is_live(sub->runs[needed - 1].state));
        taken[index] = taken[index] || blocked;
        if (taken[index])
            ranges_add(&related, index);
    }
    return related;
}

int refuse_if_input_is_gone(const struct submission *sub, long index, struct error *err)
{
    AUTO_RANGES needs = pipeline_needs(&sub->plan, index);

    RANGES_FOREACH (&needs, needed) {
        AUTO_FREE char *place = plan_reused(&sub->plan, needed)
                                    ? run_folder(&sub->plan, needed)
                                    : records_folder(&sub->plan, needed);
        if (sub->runs[needed - 1].state == STATE_COMPLETED && !file_exists(place))
            return error_usage(err,
                               "run %ld.%ld needs run %ld.%ld, whose files are gone from %s; "
                               "'stint rerun %ld' makes them again",
                               sub->plan.id, index, sub->plan.id, needed, place, sub->plan.id);
    }
    AUTO_RANGES inputs = pipeline_ancestors(&sub->plan, index);
    RANGES_FOREACH (&inputs, input)
        if (sub->runs[input - 1].state == STATE_COMPLETED &&
            folder_check_tenant(&sub->plan, input, err) < 0)
            return -1;
    return 0;
}

/* A run that its search has stopped goes on by name, or, if it never began, with a new budget. */
static bool stays_stopped(const struct resume_request *request, const struct run *run)
{
    AUTO_FACTS facts = attempt_facts(run->state == STATE_STOPPED ? run_current_attempt(run) : NULL);

    if (request->is_by_name && ranges_has(request->runs, run->index))
        return false;
    return run->state == STATE_STOPPED &&
           (facts.hosts.count || facts.stopped_at > 0 || !SPEC_HAS(request->overrides, budget));
}

static int choose_runs(const struct submission *sub, const struct resume_request *request,
                       struct ranges *chosen, struct ranges *overridden, struct error *err)
{
    AUTO_RANGES related = with_relatives(sub, request->runs);

    ranges_free(chosen);
    RANGES_FOREACH (&related, index) {
        const struct run *run = &sub->runs[index - 1];
        if (run->stale)
            return error_set(
                err, "cannot tell whether run %ld.%ld is still going, so nothing was resumed: %s",
                sub->plan.id, index, run->reason);
        if (state_is_live(run->state) || run->state == STATE_COMPLETED ||
            stays_stopped(request, run))
            continue;
        AUTO_JSON *settings = submission_run_settings(sub, index);
        /* More memory for the stage that failed is not meant for the ones that it blocked. */
        if (ranges_has(request->runs, index) &&
            (run->state != STATE_BLOCKED || ranges_size(request->runs) == 1)) {
            settings_merge(settings, request->overrides);
            ranges_add(overridden, index);
        }
        if (settings_check(settings, request->places, err) < 0 ||
            refuse_if_input_is_gone(sub, index, err) < 0)
            return -1;
        ranges_add(chosen, index);
    }
    return 0;
}

/* A scheduler may keep a job running that has nobody left in charge of it. */
static void rescue_abandoned(const struct submission *sub, const struct ranges *runs)
{
    RANGES_FOREACH (runs, index) {
        CLEANUP(job_ref_free) struct job_ref ref = {0};
        if (sub->runs[index - 1].is_abandoned && run_job_ref(&sub->runs[index - 1], &ref))
            job_platform(&ref.job)->rescue(ref.job.job_id);
    }
}

enum round_result submission_resume(struct submission *sub, const struct resume_request *request,
                                    struct scheduler_cache *answers, struct ranges *resumed,
                                    struct error *err)
{
    enum round_result result = ROUND_OVERTAKEN;

    while (result == ROUND_OVERTAKEN) {
        AUTO_GROUPS groups = {0};
        AUTO_RANGES overridden = {0};
        if (submission_refresh(sub, err) < 0)
            return ROUND_REFUSED;
        submission_observe(sub, answers);
        submission_give_notices(sub);
        rescue_abandoned(sub, request->runs);
        if (choose_runs(sub, request, resumed, &overridden, err) < 0)
            return ROUND_REFUSED;
        struct overrides overrides = {request->overrides, overridden};
        if (groups_make(&groups, sub, resumed, &overrides, answers, err) < 0)
            return ROUND_REFUSED;
        /* An empty round still closes an interrupted one. */
        if (!resumed->count &&
            !submission_was_interrupted(sub->store, sub->plan.id, sub->plan.head))
            return ROUND_SENT;
        AUTO_FREE char *program = round_keep_program(sub->store, err);
        struct round_request round = {.runs = resumed,
                                      .groups = &groups,
                                      .overrides = &overrides,
                                      .program = program,
                                      .verbose = request->verbose};
        result = program ? round_send(sub, &round, answers, err) : ROUND_REFUSED;
    }
    return result;
}
