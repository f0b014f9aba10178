#include "client/submit/extend.h"

#include "base/hash.h"
#include "base/text.h"
#include "client/submit/cancel_resume.h"
#include "client/submit/create.h"
#include "client/submit/done_index.h"
#include "client/submit/reuse.h"
#include "config/check.h"
#include "config/varied_check.h"
#include "core/settings.h"
#include "jobs/settle.h"
#include "os/clock.h"
#include "os/process.h"
#include "store/delivery.h"
#include "store/journal_file.h"

enum {
    QUIET_SECONDS = 3,
    /* A submitter on another machine cannot be seen, so it gets this long to finish. */
    UNSEEN_SECONDS = 60
};

static bool is_at_work(const json_t *submitter, double since)
{
    enum liveness liveness = process_liveness(submitter);

    return liveness == PROCESS_ALIVE ||
           (liveness == PROCESS_ELSEWHERE && clock_now() < since + UNSEEN_SECONDS);
}

static bool is_being_sent(const struct submission *sub)
{
    const json_t *head = sub->plan.head;

    for (size_t i = 0; i < sub->journal.count; i++) {
        const struct entry *entry = &sub->journal.entries[i];
        if (entry->is_round && !entry->finished && is_at_work(entry->submitter, entry->time))
            return true;
    }
    return !sub->journal.count &&
           is_at_work(json_object_get(head, "submitter"), json_get_double(head, "time"));
}

/* New jobs may have to wait for those of another command, and so need their ids. */
static int open_when_quiet(struct submission *sub, struct scheduler_cache *answers,
                           struct error *err)
{
    long id = sub->plan.id;
    double tell_at = clock_steady() + QUIET_SECONDS;

    submission_free(sub);
    if (submission_load(sub, answers->store, id, err) < 0)
        return -1;
    for (double pause = 0.01; is_being_sent(sub); pause = MIN(pause * 1.5, 1)) {
        if (tell_at > 0 && clock_steady() > tell_at) {
            note("waiting for another command that is sending runs of submission %ld", id);
            tell_at = 0;
        }
        clock_sleep(pause);
        if (submission_refresh(sub, err) < 0)
            return -1;
    }
    if (!sub->journal.count)
        return error_usage(err, "submission %ld was interrupted; first run 'stint resume %ld'", id,
                           id);
    submission_observe(sub, answers);
    submission_give_notices(sub);
    return 0;
}

static int check_runs(const struct submission *sub, const struct extend_request *request,
                      const struct ranges *added, struct ranges *overridden, struct error *err)
{
    const struct plan *plan = &sub->plan;

    for (size_t i = 0; i < plan->stage_count; i++)
        if (varied_check_stage(plan, &plan->stages[i], ranges_at(added, 0), NULL, err) < 0)
            return -1;
    RANGES_FOREACH (added, index) {
        if (refuse_if_input_is_gone(sub, index, err) < 0)
            return -1;
        if (!json_object_size(request->overrides) ||
            plan_stage_of(plan, index) != &plan->stages[plan->stage_count - 1])
            continue;
        AUTO_JSON *settings = plan_run_settings(plan, index);
        settings_merge(settings, request->overrides);
        if (settings_check(settings, request->places, err) < 0)
            return -1;
        ranges_add(overridden, index);
    }
    return 0;
}

static enum round_result send_growth(struct submission *sub, const struct extend_request *request,
                                     json_t *growth, const struct ranges *added,
                                     struct scheduler_cache *answers, struct error *err)
{
    AUTO_RANGES overridden = {0};
    AUTO_GROUPS groups = {0};

    if (check_runs(sub, request, added, &overridden, err) < 0)
        return ROUND_REFUSED;
    struct overrides overrides = {request->overrides, overridden};
    if (groups_make(&groups, sub, added, &overrides, answers, err) < 0 ||
        plan_prepare_again(sub->store, &sub->plan, !request->dry_run, err) < 0)
        return ROUND_REFUSED;
    if (request->dry_run)
        return ROUND_SENT;
    AUTO_FREE char *program = round_keep_program(sub->store, err);
    if (!program || refill_inputs(sub, added, err) < 0 ||
        (answers->delivery && !delivery_claim(sub->store, answers->delivery, sub->plan.id, err)))
        return ROUND_REFUSED;
    struct round_request round = {.runs = added,
                                  .groups = &groups,
                                  .overrides = &overrides,
                                  .adds = growth,
                                  .program = program,
                                  .verbose = request->verbose};
    enum round_result result = round_send(sub, &round, answers, err);
    if (result != ROUND_OVERTAKEN)
        done_index_note_growth(sub->store, sub->plan.id, ranges_at(added, ranges_size(added) - 1));
    return result;
}

/* A scheduler refuses only after the entry is written. */
static bool is_recorded(const struct submission *sub, size_t number, const json_t *growth)
{
    CLEANUP(journal_free) struct journal journal = {0};

    return journal_load(sub->store, sub->plan.id, &journal, NULL) == 0 && journal.count >= number &&
           json_equal(journal.entries[number - 1].adds, growth);
}

/* A command from another machine is repeated when its link drops. */
static bool was_added_before(const struct submission *sub, const struct delivery *delivery,
                             struct ranges *added)
{
    for (size_t i = 0; delivery && i < sub->journal.count; i++) {
        const struct entry *entry = &sub->journal.entries[i];
        if (text_equal(json_get_text(entry->adds, "request"), hash_text(delivery->token).hex))
            RANGES_FOREACH (&entry->runs, index)
                ranges_add(added, index);
    }
    return added->count;
}

enum round_result submission_extend(struct submission *sub, const struct extend_request *request,
                                    struct scheduler_cache *answers, struct ranges *added,
                                    struct error *err)
{
    enum round_result result = ROUND_OVERTAKEN;

    while (result == ROUND_OVERTAKEN) {
        if (open_when_quiet(sub, answers, err) < 0)
            return ROUND_REFUSED;
        if (was_added_before(sub, answers->delivery, added))
            return ROUND_SENT;
        long known = sub->plan.run_count;
        size_t number = sub->journal.count + 1;
        AUTO_JSON *growth = request->propose(&sub->plan, request->context, err);
        if (growth && !json_array_size(json_object_get(growth, "blocks")))
            return ROUND_SENT;
        if (growth && answers->delivery)
            json_set_text(growth, "request", hash_text(answers->delivery->token).hex);
        if (!growth || submission_grow(sub, growth, err) < 0)
            return ROUND_REFUSED;
        ranges_add_span(added, known + 1, sub->plan.run_count);
        result = send_growth(sub, request, growth, added, answers, err);
        if (result == ROUND_OVERTAKEN ||
            (result == ROUND_REFUSED && !is_recorded(sub, number, growth)))
            ranges_free(added);
    }
    return result;
}
