#include "submit/steer.h"

#include <stdlib.h>

#include "model/settings.h"
#include "spec/check.h"
#include "store/journal_file.h"
#include "submit/reconcile.h"

/* 1 once the entry is in the journal, or if there is nothing to cancel. */
static int record_cancel(struct submission *sub, const struct ranges *runs,
                         struct ranges *cancelled, struct error *err)
{
    AUTO_JSON *event = event_new("cancel");

    ranges_free(cancelled);
    RANGES_FOREACH (runs, index)
        if (sub->runs[index - 1].certainty == CERTAIN_NOT || run_may_go_on(&sub->runs[index - 1]))
            ranges_add(cancelled, index);
    if (!cancelled->count && !submission_was_interrupted(sub->store, sub->plan.id, sub->plan.head))
        return 1;
    event_set_runs(event, cancelled);
    return journal_claim(sub->store, sub->plan.id, sub->journal.count + 1, event, err);
}

static int tell_backend(const struct submission *sub, const struct backend *backend,
                        const struct ranges *cancelled, bool whole, struct inquiry *inquiry,
                        struct error *err)
{
    AUTO_FREE struct job_ref *refs = NULL;
    size_t count = 0;

    RANGES_FOREACH (cancelled, index) {
        const struct run *run = &sub->runs[index - 1];
        struct job_ref ref;
        if (run_job_ref(run, &ref) && run->certainty != CERTAIN_RECORDED &&
            backend_of(ref.facts) == backend)
            *APPEND(refs, count) = ref;
        else
            job_ref_free(&ref);
    }
    int result = count ? backend->cancel(inquiry, refs, count, whole, err) : 0;
    for (size_t i = 0; i < count; i++)
        job_ref_free(&refs[i]);
    return result;
}

int submission_cancel(struct submission *sub, const struct ranges *runs, struct inquiry *inquiry,
                      struct ranges *cancelled, struct error *err)
{
    bool whole = ranges_size(runs) == sub->plan.run_count;
    AUTO_ERROR unheard = {0};
    int recorded = 0;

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
    if (tell_backend(sub, &local_backend, cancelled, whole, inquiry, &unheard) == 0 &&
        tell_backend(sub, &slurm_backend, cancelled, whole, inquiry, &unheard) == 0)
        return recorded < 0 ? error_wrap(err, "local runs that were still waiting will start") : 0;
    if (recorded > 0)
        note("the cancel is recorded, and the jobs will stop when they read it, but Slurm was not "
             "told: %s",
             unheard.message);
    return recorded > 0 ? 0 : error_set(err, "%s", unheard.message);
}

static int choose_runs(const struct submission *sub, const struct resume_request *request,
                       struct ranges *chosen, struct error *err)
{
    ranges_free(chosen);
    RANGES_FOREACH (request->runs, index) {
        const struct run *run = &sub->runs[index - 1];
        if (run->stale)
            return error_set(
                err, "cannot tell whether run %ld.%ld is still going, so nothing was resumed: %s",
                sub->plan.id, index, run->reason);
        if (state_is_live(run->state) || run->state == STATE_COMPLETED)
            continue;
        AUTO_JSON *settings = submission_run_settings(sub, index);
        settings_merge(settings, request->overrides);
        if (settings_check(settings, request->places, err) < 0)
            return -1;
        ranges_add(chosen, index);
    }
    return 0;
}

enum round_result submission_resume(struct submission *sub, const struct resume_request *request,
                                    struct inquiry *inquiry, struct ranges *resumed,
                                    struct error *err)
{
    enum round_result result = ROUND_OVERTAKEN;

    while (result == ROUND_OVERTAKEN) {
        AUTO_GROUPS groups = {0};
        if (submission_refresh(sub, err) < 0)
            return ROUND_REFUSED;
        submission_reconcile(sub, inquiry);
        if (choose_runs(sub, request, resumed, err) < 0 ||
            groups_make(&groups, sub, resumed, request->overrides, inquiry, err) < 0)
            return ROUND_REFUSED;
        /* An empty round still closes an interrupted one. */
        if (!resumed->count &&
            !submission_was_interrupted(sub->store, sub->plan.id, sub->plan.head))
            return ROUND_SENT;
        AUTO_FREE char *program = round_keep_program(sub->store, err);
        struct round_request round = {.runs = resumed,
                                      .groups = &groups,
                                      .overrides = request->overrides,
                                      .program = program,
                                      .verbose = request->verbose};
        result = program ? round_send(sub, &round, inquiry, err) : ROUND_REFUSED;
    }
    return result;
}
