#include "exec/supervise/needs.h"

#include "core/pipeline.h"
#include "core/search.h"
#include "core/state.h"
#include "exec/supervise/best.h"
#include "jobs/observe.h"
#include "os/clock.h"
#include "os/folder.h"
#include "os/publish.h"
#include "store/journal_file.h"
#include "store/records.h"
#include "store/run_load.h"

static enum state outcome_of(const struct supervisor *self, long index)
{
    AUTO_FREE char *records = records_folder(self->run->plan, index);
    CLEANUP(run_free) struct run run = {0};

    folder_look_afresh(records);
    run_load(&run, self->run->store, self->run->plan, self->journal, index, NULL);
    return run_end_on_record(&run);
}

/* One that is behind a failure will never have a record, yet a scheduler may start its dependants.
 */
static bool has_failed(const void *context, long index)
{
    const struct supervisor *self = context;
    enum state outcome = outcome_of(self, index);

    return outcome == STATE_PENDING ? pipeline_blocker(self->run->plan, index, has_failed, self) > 0
                                    : !state_is_success(outcome);
}

/* A scheduler may start this job early, as when it could not be told of the need's next job. */
static bool may_yet_end(const struct supervisor *self, long index)
{
    AUTO_SCHEDULER_CACHE answers = {.store = self->run->store, .is_on_cluster = true};
    AUTO_SUBMISSION sub = {0};

    if (!self->scheduler || submission_load(&sub, self->run->store, self->run->plan->id, NULL) < 0)
        return false;
    submission_observe(&sub, &answers);
    return state_is_live(sub.runs[index - 1].state);
}

bool needs_are_met(struct supervisor *self)
{
    AUTO_RANGES needs = pipeline_needs(self->run->plan, self->run->index);
    double until = clock_steady() + (self->scheduler ? LATE_RECORD_SECONDS : 0);

    RANGES_FOREACH (&needs, index) {
        bool is_tolerated = pipeline_tolerates(self->run->plan, self->run->index, index);
        enum state outcome;
        while ((outcome = outcome_of(self, index)) == STATE_PENDING &&
               !(is_tolerated && journal_ticket(self->journal, index).cancelled) &&
               self->terminated_at == 0 &&
               !pipeline_blocker(self->run->plan, index, has_failed, self)) {
            if (clock_steady() >= until && !may_yet_end(self, index))
                break;
            if (clock_steady() >= until)
                until = clock_steady() + LATE_RECORD_SECONDS;
            supervisor_pause(self, 2);
        }
        if (!is_tolerated && !state_is_success(outcome)) {
            note("it needs run %ld.%ld, which has no record of completing", self->run->plan->id,
                 index);
            return false;
        }
    }
    return true;
}

static void list_folder(struct strbuf *list, const struct plan *plan, long index)
{
    AUTO_FREE char *folder = run_folder(plan, index);

    strbuf_format(list, "%s\n", folder);
}

static int list_gathered(struct strbuf *list, const struct supervisor *self,
                         const struct stage *stage, struct error *err)
{
    const struct assignment *run = self->run;
    AUTO_ERROR unread = {0};
    AUTO_RANGES needs = pipeline_needs(run->plan, run->index);
    bool is_search = search_has_study(stage->settings);
    size_t count = 0;
    AUTO_FREE long *best = is_search ? best_runs(self, stage, &count, &unread) : NULL;

    if (unread.message)
        return error_set(err, "%s", unread.message);
    if (search_of(stage->settings).metric && !SPEC_HAS(run->settings, best_from))
        count = MIN(count, (size_t)(spec_best(run->settings) ?: (long)count));
    for (size_t i = 0; best && i < count; i++)
        list_folder(list, run->plan, best[i]);
    RANGES_FOREACH (&needs, index)
        if (!is_search && plan_stage_of(run->plan, index) == stage &&
            !(follows_a_search(run) && outcome_of(self, index) == STATE_STOPPED))
            list_folder(list, run->plan, index);
    return 0;
}

int needs_write_lists(const struct supervisor *self, struct error *err)
{
    const struct assignment *run = self->run;
    AUTO_STRVEC gathered = {0};

    json_add_to_strvec(spec_gather(run->settings), &gathered);
    for (const struct stage *stage = run->plan->stages;
         stage < run->plan->stages + run->plan->stage_count; stage++) {
        if (!strvec_has(&gathered, stage_task(stage)))
            continue;
        AUTO_FREE char *path = assignment_gather_file(run, stage_task(stage));
        AUTO_STRBUF list = {0};
        if (list_gathered(&list, self, stage, err) < 0 ||
            file_publish(path, &list, 0644, DISPOSABLE, err) < 0)
            return -1;
    }
    return 0;
}

/* Dependants may have been added, or their jobs sent, after this one started. */
static void learn_of_dependants(struct supervisor *self)
{
    if (self->run->plan->stage_count > 1 &&
        journal_load(self->run->store, self->run->plan->id, self->journal, NULL) == 0)
        journal_grow_plan(self->journal, (struct plan *)self->run->plan, NULL);
}

/* A dependant that failed may be resumed, so only one that completed is done with the code. */
static bool is_done_with(const struct supervisor *self, long index)
{
    AUTO_RANGES dependants = pipeline_dependants(self->run->plan, index);

    /* From the last, which is the likeliest not to have run yet. */
    for (long position = ranges_size(&dependants); position-- > 0;) {
        long dependant = ranges_at(&dependants, position);
        if (outcome_of(self, dependant) != STATE_COMPLETED || !is_done_with(self, dependant))
            return false;
    }
    return true;
}

void needs_clear_code(struct supervisor *self, struct run_folders *folders)
{
    const struct assignment *run = self->run;
    bool completed = attempts_last(&self->attempts)->verdict == VERDICT_COMPLETED;
    AUTO_RANGES runs = completed ? pipeline_ancestors(run->plan, run->index) : (struct ranges){0};
    AUTO_RANGES cleared = {0};

    learn_of_dependants(self);
    long known = run->plan->run_count;
    ranges_add(&runs, run->index);
    RANGES_FOREACH (&runs, index) {
        if (completed && !is_done_with(self, index))
            continue;
        run_folder_clear(folders, run->store, run->plan, index);
        ranges_add(&cleared, index);
    }
    /* `extend` writes the journal and then looks at the folders, so one of us sees the other. */
    learn_of_dependants(self);
    RANGES_FOREACH (&cleared, index)
        if (completed && run->plan->run_count > known && !is_done_with(self, index))
            run_folder_refill(folders, run->store, run->plan, index, NULL);
}
