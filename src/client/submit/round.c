#include "client/submit/round.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "client/submit/inputs.h"
#include "client/submit/job_request.h"
#include "client/submit/named_folders.h"
#include "client/submit/reuse.h"
#include "core/pipeline.h"
#include "core/settings.h"
#include "exec/worker/reconcile.h"
#include "jobs/avoidance.h"
#include "jobs/batch_system.h"
#include "jobs/job.h"
#include "jobs/observe.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/process.h"
#include "os/publish.h"
#include "plugins/environment/python_hook.h"
#include "snapshot/objects.h"
#include "store/journal_file.h"
#include "store/other_cpus.h"
#include "store/records.h"

struct sender {
    struct submission *sub;
    const struct round_request *request;
    struct scheduler_cache *answers;
    size_t number; /* Of the journal entry. */
    char *log_folder;
    long sent;
    struct job_call *call; /* These two are under way. */
    struct batch *batch;
    char *job_id;               /* Of the last call. */
    char **jobs;                /* By run: the cluster's job that has it now. */
    struct strvec needs;        /* Of the group under way. */
    struct strvec awaited;      /* Those of its needs that may fail. */
    struct strvec earlier_jobs; /* The arrays that were already going. */
};

char *round_keep_program(const struct store *store, struct error *err)
{
    AUTO_FREE char *program = store_keep_program(store, err);

    if (!program || python_hook_install(program, err) < 0)
        return NULL;
    return other_cpus_keep(store, program, err) < 0 ? NULL : TAKE(program);
}

static int record_batch(const struct job *job, void *context, struct error *err)
{
    struct sender *sender = context;
    struct batch answer = {.job = *job, .status = job->refusal ? BATCH_REFUSED : BATCH_SENT};
    bool is_first = !sender->batch->job.token;
    struct batch *batch = is_first ? sender->batch : &answer;

    batch->job = *job;
    batch->time = clock_now();
    if (is_first)
        batch->line = job_request_describe(sender->answers, &sender->call->dispatch, batch);
    /* An answer is synced with the round's last line; until then the token would find the job. */
    return journal_append(sender->sub->store, sender->sub->plan.id, sender->number, batch, is_first,
                          err);
}

static void announce(const struct sender *sender, const struct batch *batch)
{
    AUTO_FREE char *list = ranges_format(&batch->runs);

    if (sender->job_id)
        note("%s job %s: run%s %ld.%s", platform_of(sender->call->dispatch.settings)->title,
             sender->job_id, plural(ranges_size(&batch->runs)), sender->sub->plan.id, list);
    if ((sender->job_id || batch->pool) && sender->request->verbose)
        note("%s", batch->line);
}

/* None for a lone run of a task, or if the site's limit has changed so that two would be equal. */
static struct ranges elements_of(const struct sender *sender, const json_t *settings,
                                 const struct ranges *runs)
{
    const struct plan *plan = &sender->sub->plan;
    struct ranges elements = {0};
    long last = -1;

    if (ranges_size(runs) == 1 && plan_run_element(plan, ranges_at(runs, 0)) < 0)
        return elements;
    RANGES_FOREACH (runs, index) {
        long element = run_element(plan, settings, sender->answers, index);
        if (element <= last)
            return ranges_free(&elements), (struct ranges){0};
        ranges_add(&elements, last = element);
    }
    return elements;
}

/* The workers that there are may be enough, so this records the runs and then sees to those. */
static enum dispatch_result fill_pool(struct sender *sender, struct error *err)
{
    struct job job = {.backend = sender->call->platform->name,
                      .token = sender->call->token = unique_token(16)};

    if (record_batch(&job, sender, err) < 0)
        return DISPATCH_UNCLEAR;
    enum dispatch_result result = reconcile_submission(sender->answers, sender->sub->plan.id, err);
    scheduler_cache_forget_jobs(sender->answers);
    if (result == DISPATCH_SENT)
        return record_batch(&job, sender, err) < 0 ? DISPATCH_UNCLEAR : DISPATCH_SENT;
    job.refusal = dispatch_refusal(result, err);
    if (result != DISPATCH_UNCLEAR)
        record_batch(&job, sender, NULL);
    return result;
}

/* Workers wait for what a run needs by themselves. */
static bool must_await_needs(const json_t *settings)
{
    return platform_of(settings)->lacks_dependencies && !settings_in_workers(settings);
}

static void await_jobs(const struct platform *platform, const struct strvec *jobs)
{
    for (size_t i = 0; i < jobs->count; i++)
        for (double pause = 1;
             job_phase_of(&(struct job){.backend = platform->name}, jobs->items[i]) <= JOB_RUNNING;
             pause = MIN(pause * 1.5, 60))
            clock_sleep(pause);
}

static enum dispatch_result send_batch(struct sender *sender, const json_t *settings,
                                       const struct ranges *runs, long throttle,
                                       const struct strvec *after, struct error *err)
{
    AUTO_STRVEC command = {0};
    AUTO_STRVEC ends = {0};
    AUTO_RANGES elements = elements_of(sender, settings, runs);
    AUTO_FREE char *element_list = elements.count ? ranges_format(&elements) : NULL;
    strvec_add_all(&command,
                   WORDS(sender->request->program, "internal-supervise", sender->sub->store->home));
    strvec_format(&command, "%ld", sender->sub->plan.id);
    strvec_format(&command, "%zu", sender->number);
    strvec_add_owned(&command, ranges_format(runs));
    strvec_add_all(&ends, strvec_words(&sender->awaited));
    if (after)
        strvec_add_all(&ends, strvec_words(after));
    if (must_await_needs(settings))
        await_jobs(platform_of(settings), &ends);
    AUTO_JOB_CALL call = {platform_of(settings),
                          {.settings = settings,
                           .command = strvec_words(&command),
                           .log_folder = sender->log_folder,
                           .count = ranges_size(runs),
                           .elements = element_list,
                           .throttle = throttle,
                           .needs = &sender->needs,
                           .after = &ends},
                          record_batch,
                          .context = sender};
    struct batch batch = {.runs = *runs, .elements = elements};
    sender->call = &call;
    sender->batch = &batch;
    enum dispatch_result result = settings_in_workers(settings)
                                      ? fill_pool(sender, err)
                                      : job_submit(&call, sender->answers, err);
    if (result == DISPATCH_SENT) {
        string_replace(&sender->job_id, TAKE(call.job_id));
        sender->sent += ranges_size(runs);
        announce(sender, &batch);
        RANGES_FOREACH (runs, index)
            string_replace(&sender->jobs[index - 1],
                           sender->sub->plan.stage_count > 1
                               ? batch_job_id(&batch, sender->job_id, index)
                               : NULL);
    }
    sender->call = NULL;
    sender->batch = NULL;
    free((char *)batch.line);
    json_decref(batch.source);
    return result;
}

/* Workers choose their nodes as each is submitted. */
static json_t *settings_to_send(struct sender *sender, const struct group *group)
{
    const char *cluster = job_cluster_for(sender->answers, group->settings);
    AUTO_STRVEC avoided = {0};
    json_t *settings = avoiding_bad_nodes(sender->sub->store, &sender->sub->plan, group->settings,
                                          settings_in_workers(group->settings) ? NULL : cluster,
                                          sender->answers, &avoided);
    AUTO_FREE char *list = strvec_join(&avoided, ",");

    if (avoided.count && !sender->sent)
        note("avoiding %s, which failed a run lately; see: stint info", list);
    return settings;
}

/* A job limit refuses an array whole, so halve it until it fits or not even one job does. */
static enum dispatch_result send_group(struct sender *sender, const struct group *group,
                                       long throttle, struct strvec *lane, struct error *err)
{
    long total = ranges_size(&group->runs);
    AUTO_JSON *settings = settings_to_send(sender, group);

    for (long done = 0, size = total; done < total;) {
        AUTO_RANGES part = ranges_slice(&group->runs, done, size);
        enum dispatch_result result = send_batch(sender, settings, &part, throttle, lane, err);
        size = ranges_size(&part);
        if (result == DISPATCH_FULL && size > 1 && !settings_in_workers(group->settings)) {
            size /= 2;
            continue;
        }
        if (result != DISPATCH_SENT)
            return result;
        done += size;
        if (lane && sender->job_id) {
            strvec_free(lane);
            strvec_add(lane, sender->job_id);
        }
    }
    return DISPATCH_SENT;
}

static bool is_on_cluster(const struct plan *plan, long index)
{
    return platform_of(plan_stage_of(plan, index)->settings)->is_cluster;
}

static void note_live_jobs(struct sender *sender)
{
    const struct submission *sub = sender->sub;

    for (const struct run *run = sub->runs; run < sub->runs + sub->plan.run_count; run++) {
        if (!run->job_id || !state_is_live(run->state) || !is_on_cluster(&sub->plan, run->index))
            continue;
        AUTO_FREE char *whole = job_id_of_array(run->job_id);
        sender->jobs[run->index - 1] = xstrdup(run->job_id);
        strvec_add_unique(&sender->earlier_jobs, whole);
    }
}

/* Where no job can wait for the run, we do. */
static bool await_run(struct sender *sender, long index, bool may_fail)
{
    struct submission *sub = sender->sub;
    const struct run *run = &sub->runs[index - 1];
    bool is_local = !is_on_cluster(&sub->plan, index);

    if (run->state != STATE_COMPLETED)
        note("waiting for run %ld.%ld (%s)%s", sub->plan.id, index,
             stage_task(plan_stage_of(&sub->plan, index)), is_local ? " on this machine" : "");
    for (double pause = 0.01; submission_refresh(sub, NULL) == 0;
         pause = MIN(pause * 1.5, is_local ? 2 : 60)) {
        scheduler_cache_forget_jobs(sender->answers);
        submission_observe(sub, sender->answers);
        if (!state_is_live(sub->runs[index - 1].state))
            break;
        clock_sleep(pause);
    }
    run = &sub->runs[index - 1];
    if (!state_is_success(run->state) && !may_fail)
        note("run %ld.%ld is %s, so what needs it is blocked; see: stint show %ld.%ld",
             sub->plan.id, index, state_names[run->state], sub->plan.id, index);
    return state_is_success(run->state);
}

/* False if the group is blocked already. */
static bool collect_needs(struct sender *sender, const struct group *group)
{
    const struct submission *sub = sender->sub;

    strvec_free(&sender->needs);
    strvec_free(&sender->awaited);
    RANGES_FOREACH (&group->needs, index) {
        bool may_fail = pipeline_tolerates(&sub->plan, ranges_at(&group->runs, 0), index);
        if (plan_reused(&sub->plan, index) || state_is_success(sub->runs[index - 1].state))
            continue;
        bool is_awaited = must_await_needs(group->settings) || !is_on_cluster(&sub->plan, index);
        if (!is_awaited && sender->jobs[index - 1])
            strvec_add(may_fail ? &sender->awaited : &sender->needs, sender->jobs[index - 1]);
        else if (!(is_awaited && await_run(sender, index, may_fail)) && !may_fail &&
                 !settings_in_workers(group->settings))
            return false;
    }
    return true;
}

/*
 * max_parallel across a stage's arrays: each goes in a lane, where it waits for the one before it,
 * and the lanes' throttles add up to the limit.
 */
static enum dispatch_result send_stage(struct sender *sender, const struct group *groups,
                                       size_t count, struct error *err)
{
    size_t limit = (size_t)spec_max_parallel(groups[0].settings);
    size_t lanes = MIN(limit, count);
    AUTO_FREE struct strvec *after = xcalloc(lanes, sizeof *after);
    enum dispatch_result result = DISPATCH_SENT;

    for (size_t lane = 0; lane < lanes; lane++)
        strvec_add_all(&after[lane], strvec_words(&sender->earlier_jobs));
    for (size_t i = 0; i < count && result == DISPATCH_SENT; i++) {
        size_t lane = lanes ? i % lanes : 0;
        long throttle = lanes ? (long)(limit / lanes + (lane < limit % lanes)) : 0;
        if (collect_needs(sender, &groups[i]))
            result = send_group(sender, &groups[i], throttle, lanes ? &after[lane] : NULL, err);
    }
    for (size_t lane = 0; lane < lanes; lane++)
        strvec_free(&after[lane]);
    return result;
}

static enum dispatch_result send_groups(struct sender *sender, struct error *err)
{
    const struct groups *groups = sender->request->groups;
    long run_count = sender->sub->plan.run_count;
    enum dispatch_result result = DISPATCH_SENT;

    sender->jobs = xcalloc((size_t)run_count, sizeof *sender->jobs);
    note_live_jobs(sender);
    for (size_t first = 0, next = 0; first < groups->count && result == DISPATCH_SENT;
         first = next) {
        while (next < groups->count && groups->items[next].stage == groups->items[first].stage)
            next++;
        result = send_stage(sender, &groups->items[first], next - first, err);
    }
    for (long i = 0; i < run_count; i++)
        free(sender->jobs[i]);
    free(sender->jobs);
    strvec_free(&sender->needs);
    strvec_free(&sender->awaited);
    strvec_free(&sender->earlier_jobs);
    return result;
}

static int claim_round(const struct submission *sub, const struct round_request *request,
                       struct error *err)
{
    AUTO_JSON *submitter = process_identity(getpid());
    AUTO_JSON *seen = json_object();
    AUTO_JSON *variables = plan_snapshot(&sub->plan) ? variables_take(&sub->plan) : NULL;
    struct entry entry = {.is_round = true,
                          .time = clock_now(),
                          .runs = *request->runs,
                          .submitter = submitter,
                          .adds = request->adds,
                          .held = request->held,
                          .variables = json_object_size(variables) ? variables : NULL,
                          .program = request->program};

    if (request->overrides && json_object_size(request->overrides->settings)) {
        entry.overrides = request->overrides->settings;
        entry.overridden = request->overrides->runs;
    }
    RANGES_FOREACH (request->runs, index) {
        const struct attempt *last = attempts_last(&sub->runs[index - 1].attempts);
        AUTO_FREE char *key = last ? xformat("%ld", index) : NULL;
        if (last)
            json_set_long(entry.seen = seen, key, last->number);
    }
    return journal_claim(sub->store, sub->plan.id, sub->journal.count + 1, &entry, err);
}

/* A scheduler may accept a job whose log folder is missing, and then fail it without a word. */
static int make_folders(const struct plan *plan, const char *log_folder, struct error *err)
{
    AUTO_FREE char *root = runs_root(plan);
    bool is_new = !file_exists(root);
    struct stat project;

    if (folder_make_durable(log_folder, err) < 0)
        return -1;
    /* Whoever may not read the project may not read its copies. */
    if (is_new && stat(plan_project(plan), &project) == 0 && (project.st_mode & 055) != 055)
        chmod(root, 0700 | (project.st_mode & 050));
    return 0;
}

static enum round_result explain(const struct sender *sender, enum dispatch_result result,
                                 struct error *err)
{
    long id = sender->sub->plan.id;
    long total = ranges_size(sender->request->runs);
    const json_t *settings = sender->sub->plan.stages[0].settings;
    AUTO_FREE char *cause = xstrdup(err->message);

    if (result == DISPATCH_SENT)
        return ROUND_SENT;
    if (result == DISPATCH_FULL) {
        error_set(err,
                  "the site's limit on jobs stopped submission %ld after %ld of %ld runs; when "
                  "some have ended, send the rest with: stint resume %ld%s",
                  id, sender->sent, total, id,
                  spec_script(settings) || settings_in_workers(settings)
                      ? ""
                      : "\nstint: with --workers N, as few as N jobs carry any number of runs");
        return ROUND_FULL;
    }
    if (result == DISPATCH_REFUSED && !sender->sent) {
        error_usage(err, "the request was refused, and nothing was submitted:\n%s", cause);
        return ROUND_REFUSED;
    }
    error_set(err,
              "%s\nstint: submission %ld stopped after %ld of %ld runs; 'stint resume %ld' sends "
              "what is missing, and nothing twice",
              cause, id, sender->sent, total, id);
    return ROUND_FAILED;
}

enum round_result round_send(struct submission *sub, const struct round_request *request,
                             struct scheduler_cache *answers, struct error *err)
{
    AUTO_FREE char *log_folder = records_folder(&sub->plan, 0);

    struct sender sender = {.sub = sub,
                            .request = request,
                            .answers = answers,
                            .number = sub->journal.count + 1,
                            .log_folder = log_folder};
    if (named_folders_claim(sub, request->runs, answers, err) < 0)
        return ROUND_REFUSED;
    int claimed =
        make_folders(&sub->plan, log_folder, err) < 0 ? -1 : claim_round(sub, request, err);

    if (claimed < 0)
        return error_wrap(err, "nothing was submitted"), ROUND_REFUSED;
    if (!claimed)
        return error_set(err, "another command has just changed submission %ld", sub->plan.id),
               ROUND_OVERTAKEN;

    /* Until the claim, a dependant that ended could still clear the inputs; see needs_clear_code.
     */
    if (request->adds)
        refill_inputs(sub, request->runs, NULL);
    enum dispatch_result result = send_groups(&sender, err);
    if (request->tell_id && (result != DISPATCH_REFUSED || sender.sent))
        request->tell_id(sub->plan.id);
    journal_append(sub->store, sub->plan.id, sender.number, NULL, true, NULL);
    free(sender.job_id);
    return explain(&sender, result, err);
}
