#include "client/submit/steer.h"

#include <stdlib.h>

#include "config/check.h"
#include "config/table.h"
#include "core/pipeline.h"
#include "core/settings.h"
#include "jobs/job.h"
#include "jobs/observe.h"
#include "jobs/run_jobs.h"
#include "os/clock.h"
#include "store/journal_file.h"
#include "store/records.h"

struct steering {
    struct submission *sub;
    struct scheduler_cache *answers;
    struct error *err;
};

enum queue {
    NO_QUEUE,
    ON_MACHINE,
    IN_OWN_JOB,
    IN_POOL
};

/* Of the runs that have their own on a cluster. They are all on the same one. */
struct jobs {
    const struct platform *platform; /* NULL if there are none. */
    struct job_ref *refs;
    size_t count;
    char *log_folder;
};

#define AUTO_JOBS CLEANUP(jobs_free) struct jobs

static void jobs_free(struct jobs *jobs)
{
    for (size_t i = 0; i < jobs->count; i++)
        job_ref_free(&jobs->refs[i]);
    free(jobs->refs);
    free(jobs->log_folder);
}

static enum queue queue_of(const struct run *run)
{
    CLEANUP(job_ref_free) struct job_ref ref;

    if (!run_job_ref(run, &ref))
        return NO_QUEUE;
    return ref.in_pool ? IN_POOL : job_platform(&ref.job)->is_cluster ? IN_OWN_JOB : ON_MACHINE;
}

/* Then it needs a new one, or new workers, at its release. */
static bool loses_job_when_held(const struct run *run)
{
    CLEANUP(job_ref_free) struct job_ref ref;

    return run_job_ref(run, &ref) && job_is_given_up_for_holds(&ref);
}

static struct ranges those_in(const struct submission *sub, const struct ranges *runs,
                              enum queue queue)
{
    struct ranges found = {0};

    RANGES_FOREACH (runs, index)
        if (queue_of(&sub->runs[index - 1]) == queue)
            ranges_add(&found, index);
    return found;
}

static struct jobs jobs_of(const struct submission *sub, const struct ranges *runs)
{
    struct jobs jobs = {.log_folder = records_folder(&sub->plan, 0)};
    AUTO_RANGES own = those_in(sub, runs, IN_OWN_JOB);

    RANGES_FOREACH (&own, index) {
        struct job_ref *ref = APPEND(jobs.refs, jobs.count);
        run_job_ref(&sub->runs[index - 1], ref);
        ref->log_folder = jobs.log_folder;
        jobs.platform = job_platform(&ref->job);
    }
    return jobs;
}

static int look_again(const struct steering *self)
{
    if (submission_refresh(self->sub, self->err) < 0)
        return -1;
    scheduler_cache_forget_jobs(self->answers);
    submission_observe(self->sub, self->answers);
    return 0;
}

static int record(const struct steering *self, struct entry entry)
{
    struct submission *sub = self->sub;
    int claimed = 0;

    entry.steers = true;
    entry.time = clock_now();
    while (!claimed) {
        claimed =
            journal_claim(sub->store, sub->plan.id, sub->journal.count + 1, &entry, self->err);
        if (claimed >= 0 && submission_refresh(sub, self->err) < 0)
            return -1;
    }
    return MIN(claimed, 0);
}

static int find_pending(const struct steering *self, const struct ranges *runs,
                        struct ranges *waiting)
{
    const struct submission *sub = self->sub;

    ranges_free(waiting);
    RANGES_FOREACH (runs, index) {
        const struct run *run = &sub->runs[index - 1];
        bool waits = run->state == STATE_PENDING && queue_of(run) != NO_QUEUE;
        if (run->stale)
            return error_set(self->err, "cannot tell whether run %ld.%ld still waits: %s",
                             sub->plan.id, index, run->reason);
        if (waits && json_get_long(sub->plan.head, "format") != STORE_FORMAT)
            return error_usage(self->err,
                               "submission %ld is in an earlier format, whose jobs may not obey; "
                               "let it end first, or cancel it and use rerun",
                               sub->plan.id);
        if (waits)
            ranges_add(waiting, index);
    }
    return 0;
}

/* A job that has started is past steering, although its run has not yet begun. */
static int find_waiting(const struct steering *self, const struct ranges *runs,
                        struct ranges *waiting)
{
    AUTO_RANGES pending = {0};

    if (find_pending(self, runs, &pending) < 0)
        return -1;
    ranges_free(waiting);
    RANGES_FOREACH (&pending, index)
        if (!self->sub->runs[index - 1].is_starting)
            ranges_add(waiting, index);
    return 0;
}

static int hold_jobs(const struct steering *self, const struct ranges *runs, bool held)
{
    AUTO_JOBS jobs = jobs_of(self->sub, runs);

    return jobs.platform && jobs.platform->hold
               ? jobs.platform->hold(self->answers, jobs.refs, jobs.count, held, self->err)
               : 0;
}

/* The scheduler first, so that the journal never tells of a hold that is none. */
static int set_held(const struct steering *self, const struct ranges *runs, bool held)
{
    if (!runs->count)
        return 0;
    if (hold_jobs(self, runs, held) < 0)
        return -1;
    return record(self, held ? (struct entry){.held = *runs} : (struct entry){.released = *runs});
}

static struct ranges those_held(const struct submission *sub, const struct ranges *runs, bool held)
{
    struct ranges found = {0};

    RANGES_FOREACH (runs, index)
        if (journal_holds(&sub->journal, index) == held)
            ranges_add(&found, index);
    return found;
}

static struct ranges ranges_among(const struct ranges *runs, const struct ranges *others,
                                  bool among)
{
    struct ranges found = {0};

    RANGES_FOREACH (runs, index)
        if (ranges_has(others, index) == among)
            ranges_add(&found, index);
    return found;
}

/* Those of the runs that wait on a cluster, and the runs that wait there for them. */
static struct ranges with_dependants(const struct submission *sub, const struct ranges *runs)
{
    struct ranges all = {0};

    for (const struct run *run = sub->runs; run < sub->runs + sub->plan.run_count; run++) {
        if (run->state != STATE_PENDING || queue_of(run) < IN_OWN_JOB)
            continue;
        AUTO_RANGES needs = pipeline_needs(&sub->plan, run->index);
        AUTO_RANGES moved = ranges_among(&needs, &all, true);
        if (moved.count || ranges_has(runs, run->index))
            ranges_add(&all, run->index);
    }
    return all;
}

/* Where the scheduler cannot hold them. A job that starts meanwhile finds the hold, and leaves. */
static int withdraw_held(const struct steering *self, const struct ranges *held)
{
    AUTO_RANGES all = with_dependants(self->sub, held);
    AUTO_JOBS jobs = jobs_of(self->sub, &all);

    return jobs.platform && !jobs.platform->hold
               ? jobs_cancel(self->answers, jobs.refs, jobs.count, false, self->err)
               : 0;
}

/* If any run stays held, all the jobs begin so, and the others are released afterwards. */
static void ask_for_held_jobs(struct groups *groups)
{
    for (struct group *group = groups->items; group && group < groups->items + groups->count;
         group++) {
        const char *option = platform_of(group->settings)->hold_option;
        const char *key = platform_of(group->settings)->submit_command;
        if (!option || settings_in_workers(group->settings))
            continue;
        AUTO_JSON *shared = group->settings;
        json_t *options = json_copy(json_object_get(shared, key)) ?: json_array();
        json_array_append_new(options, json_text(option));
        group->settings = json_copy(shared);
        json_object_set_new(group->settings, key, options);
    }
}

/* A new round takes the runs over, and their old jobs go. The runs must be held, so none starts. */
static enum round_result queue_anew(const struct steering *self, const struct ranges *runs,
                                    const struct overrides *overrides, const struct ranges *held)
{
    struct submission *sub = self->sub;
    AUTO_GROUPS groups = {0};
    AUTO_JOBS old = jobs_of(sub, runs);
    AUTO_ERROR unheard = {0};
    AUTO_RANGES free_to_start = ranges_among(runs, held, false);
    AUTO_FREE char *program = round_keep_program(sub->store, self->err);

    if (!program || groups_make(&groups, sub, runs, overrides, self->answers, self->err) < 0)
        return ROUND_REFUSED;
    if (held->count)
        ask_for_held_jobs(&groups);
    struct round_request round = {
        .runs = runs, .groups = &groups, .overrides = overrides, .held = *held, .program = program};
    long round_number = (long)sub->journal.count + 1;
    enum round_result result = round_send(sub, &round, self->answers, self->err);
    if (result == ROUND_OVERTAKEN || submission_refresh(sub, result ? NULL : self->err) < 0)
        return result ?: ROUND_FAILED;
    /* Otherwise not even the entry could be written. */
    bool is_taken_over = sub->runs[ranges_at(runs, 0) - 1].ticket.round->number >= round_number;
    if (is_taken_over && jobs_cancel(self->answers, old.refs, old.count, false, &unheard) < 0)
        note("the old jobs will start nothing, but are still in the queue: %s", unheard.message);
    if (result == ROUND_REFUSED && is_taken_over)
        error_wrap(self->err, "the runs have no jobs now, until 'stint resume %ld'", sub->plan.id);
    if (result == ROUND_SENT && held->count && hold_jobs(self, &free_to_start, false) < 0)
        return ROUND_FAILED;
    if (result == ROUND_SENT && held->count && withdraw_held(self, held) < 0)
        return ROUND_FAILED;
    return result;
}

int submission_hold(struct submission *sub, const struct ranges *runs,
                    struct scheduler_cache *answers, struct ranges *steered, struct error *err)
{
    struct steering self = {sub, answers, err};
    AUTO_RANGES waiting = {0};

    if (find_waiting(&self, runs, &waiting) < 0 || set_held(&self, &waiting, true) < 0 ||
        look_again(&self) < 0 || find_waiting(&self, &waiting, steered) < 0)
        return -1;
    if (withdraw_held(&self, steered) < 0)
        return -1;
    AUTO_RANGES still_waiting = *steered;
    *steered = (struct ranges){0};
    /* A job that is starting may yet find the hold. */
    RANGES_FOREACH (&waiting, index)
        if (ranges_has(&still_waiting, index) || (sub->runs[index - 1].state == STATE_PENDING &&
                                                  loses_job_when_held(&sub->runs[index - 1])))
            ranges_add(steered, index);
    /* Those that started first must not be held when they next wait. */
    AUTO_RANGES started = ranges_among(&waiting, steered, false);
    set_held(&(struct steering){sub, answers, NULL}, &started, false);
    return 0;
}

/* Workers leave when all that is left is held, so their runs go in a round, which submits new ones.
 */
static enum round_result release_once(const struct steering *self, const struct ranges *runs,
                                      struct ranges *steered)
{
    AUTO_RANGES held = those_held(self->sub, runs, true);

    if (find_pending(self, &held, steered) < 0)
        return ROUND_FAILED;
    /* One that was running after all must not be held when it next waits. */
    AUTO_RANGES begun = {0};
    RANGES_FOREACH (&held, index)
        if (self->sub->runs[index - 1].state == STATE_RUNNING)
            ranges_add(&begun, index);
    if (begun.count && record(self, (struct entry){.released = begun}) < 0)
        return ROUND_FAILED;
    AUTO_RANGES pooled = {0};
    RANGES_FOREACH (steered, index)
        if (loses_job_when_held(&self->sub->runs[index - 1]))
            ranges_add(&pooled, index);
    AUTO_RANGES others = ranges_among(steered, &pooled, false);
    AUTO_RANGES moved = with_dependants(self->sub, &pooled);
    AUTO_RANGES following = ranges_among(&moved, &pooled, false);
    AUTO_RANGES still_held = those_held(self->sub, &following, true);
    enum round_result result =
        moved.count ? queue_anew(self, &moved, NULL, &still_held) : ROUND_SENT;
    return result ?: set_held(self, &others, false) < 0 ? ROUND_FAILED : ROUND_SENT;
}

int submission_release(struct submission *sub, const struct ranges *runs,
                       struct scheduler_cache *answers, struct ranges *steered, struct error *err)
{
    struct steering self = {sub, answers, err};
    enum round_result result;

    while ((result = release_once(&self, runs, steered)) == ROUND_OVERTAKEN)
        if (look_again(&self) < 0)
            return -1;
    return result == ROUND_SENT ? look_again(&self) : -1;
}

/* Whether jobs are asked for by it, and not only told it when they start. */
static bool shapes_jobs(const char *name)
{
    const struct setting *setting = setting_find(name);

    return (setting->traits & OF_REQUEST) ||
           words_find(WORDS("Resources", "Workers", "Sweep"), setting->group) >= 0;
}

static bool needs_new_jobs(const struct submission *sub, const struct ranges *runs,
                           const json_t *changes)
{
    AUTO_JOBS own = jobs_of(sub, runs);
    AUTO_RANGES pooled = those_in(sub, runs, IN_POOL);
    const char *name;
    json_t *value;

    json_object_foreach ((json_t *)changes, name, value) {
        bool is_taken = own.platform && own.platform->can_update &&
                        own.platform->can_update(own.refs, own.count, name, value);
        if (shapes_jobs(name) && (pooled.count || (own.count && !is_taken)))
            return true;
    }
    return false;
}

static int update_in_place(const struct steering *self, const struct overrides *overrides)
{
    AUTO_JOBS jobs = jobs_of(self->sub, &overrides->runs);

    if (jobs.platform && jobs.platform->update &&
        jobs.platform->update(self->answers, jobs.refs, jobs.count, overrides->settings,
                              self->err) < 0)
        return -1;
    return record(self,
                  (struct entry){.overrides = overrides->settings, .overridden = overrides->runs});
}

/* They were asked for with the old request, and would count against `workers`. */
static void dismiss_idle_workers(const struct steering *self, const struct ranges *moved)
{
    AUTO_RANGES pooled = those_in(self->sub, moved, IN_POOL);
    AUTO_FREE char *records = records_folder(&self->sub->plan, 0);
    struct tally tally = submission_tally(self->sub, NULL);

    if (pooled.count &&
        tally.counts[STATE_PENDING] + tally.counts[STATE_RUNNING] == ranges_size(moved))
        workers_cancel(self->answers, records, NULL);
}

static int update_by_new_jobs(const struct steering *self, json_t *changes, struct ranges *steered)
{
    struct submission *sub = self->sub;
    AUTO_RANGES wanted = ranges_slice(steered, 0, ranges_size(steered));
    AUTO_RANGES first = with_dependants(sub, &wanted);
    AUTO_RANGES held_by_user = those_held(sub, &first, true);
    AUTO_RANGES held_by_us = those_held(sub, &first, false);
    enum round_result result =
        set_held(self, &held_by_us, true) < 0 ? ROUND_FAILED : ROUND_OVERTAKEN;

    while (result == ROUND_OVERTAKEN) {
        if (look_again(self) < 0 || find_waiting(self, &wanted, steered) < 0)
            break;
        AUTO_RANGES moved = with_dependants(sub, steered);
        AUTO_RANGES still_held = those_held(sub, &held_by_user, true);
        AUTO_RANGES held = ranges_among(&still_held, &moved, true);
        struct overrides overrides = {changes, *steered};
        dismiss_idle_workers(self, &moved);
        result = moved.count ? queue_anew(self, &moved, &overrides, &held) : ROUND_SENT;
    }
    /* Those that started first, and their dependants; or all of them, after a failure. */
    AUTO_RANGES left_held = those_held(sub, &held_by_us, true);
    set_held(&(struct steering){sub, self->answers, NULL}, &left_held, false);
    return result == ROUND_SENT ? 0 : -1;
}

/* The old jobs would be gone by the time that the scheduler refuses the new ones. */
static int refuse_if_hopeless(const struct groups *groups, struct scheduler_cache *answers,
                              struct error *err)
{
    for (const struct group *group = groups->items; group && group < groups->items + groups->count;
         group++) {
        if (!job_could_start(answers, group->settings))
            return error_usage(err,
                               "%s would refuse jobs with these settings, so nothing was "
                               "changed; see 'stint info' for what it has",
                               platform_of(group->settings)->title);
    }
    return 0;
}

int submission_update(struct submission *sub, const struct ranges *runs, json_t *changes,
                      const json_t *places, struct scheduler_cache *answers, struct ranges *steered,
                      struct error *err)
{
    struct steering self = {sub, answers, err};
    AUTO_GROUPS checked = {0};

    if (find_waiting(&self, runs, steered) < 0)
        return -1;
    if (!steered->count)
        return 0;
    RANGES_FOREACH (steered, index) {
        AUTO_JSON *settings = submission_run_settings(sub, index);
        settings_merge(settings, changes);
        if (settings_check(settings, places, err) < 0)
            return -1;
    }
    struct overrides overrides = {changes, *steered};
    if (groups_make(&checked, sub, steered, &overrides, answers, err) < 0)
        return -1;
    /* A new round leaves out the runs on this machine, which read the journal. */
    AUTO_RANGES on_cluster = with_dependants(sub, steered);
    AUTO_RANGES local = ranges_among(steered, &on_cluster, false);
    bool is_in_place = !needs_new_jobs(sub, steered, changes);
    if (!is_in_place && refuse_if_hopeless(&checked, answers, err) < 0)
        return -1;
    overrides.runs = is_in_place ? *steered : local;
    if ((overrides.runs.count && update_in_place(&self, &overrides) < 0) ||
        (!is_in_place && update_by_new_jobs(&self, changes, steered) < 0))
        return -1;
    return look_again(&self);
}
