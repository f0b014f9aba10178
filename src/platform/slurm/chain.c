#include "platform/slurm/chain.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "core/script.h"
#include "jobs/avoidance.h"
#include "jobs/batch_system.h"
#include "jobs/job.h"
#include "os/environment.h"
#include "os/folder.h"
#include "os/path.h"
#include "platform/slurm/command.h"
#include "platform/slurm/sbatch.h"
#include "store/chain.h"
#include "store/journal_file.h"
#include "store/records.h"
#include "store/run_load.h"

/* The run whose script has made the call. */
struct caller {
    struct store store;
    struct plan plan;
    struct journal journal;
    struct assignment run;
    struct attempts attempts;
    struct attempt_facts facts; /* Of the attempt under way. */
};

static void caller_free(struct caller *caller)
{
    attempt_facts_free(&caller->facts);
    attempts_free(&caller->attempts);
    assignment_free(&caller->run);
    journal_free(&caller->journal);
    plan_free(&caller->plan);
    store_close(&caller->store);
}

static bool scan_field(const char **cursor, long *number)
{
    return number_scan(cursor, number) && *number > 0 && *(*cursor)++ == ' ';
}

/* False in a job that has only inherited the variable. */
static bool caller_find(struct caller *caller, const char *chain)
{
    long id;
    long round;
    long index;

    if (!chain || !scan_field(&chain, &id) || !scan_field(&chain, &round) ||
        !scan_field(&chain, &index) || store_open(&caller->store, chain, NULL) < 0 ||
        store_load_plan(&caller->store, id, &caller->plan, NULL) < 0 ||
        journal_load(&caller->store, id, &caller->journal, NULL) < 0 ||
        (size_t)round > caller->journal.count || index > caller->plan.run_count)
        return false;
    caller->run = assignment_new(&caller->store, &caller->plan, &caller->journal, round, index);
    folder_look_afresh(caller->run.records);
    attempts_load(&caller->attempts, &caller->store, &caller->plan, &caller->journal, index, NULL);
    caller->facts = attempt_facts(attempts_last(&caller->attempts));
    const char *job = env_own("SLURM_JOB_ID");
    return caller->facts.script && !caller->facts.verdict &&
           (!job || text_equal(job, caller->facts.plain_job_id));
}

static bool is_same_file(const char *path, const char *other)
{
    AUTO_FREE char *one = realpath(path, NULL);
    AUTO_FREE char *two = realpath(other, NULL);

    return one && text_equal(one, two);
}

/* Its own file, edited or not; one of our copies, such as $0; or a copy that it has made. */
static bool is_same_script(const struct caller *caller, json_t *script)
{
    const struct assignment *run = &caller->run;
    AUTO_ASSIGNMENT now =
        assignment_new(run->store, run->plan, &caller->journal, run->round, run->index);
    const char *path = json_get_text(script, "path");
    AUTO_FREE char *records = records_folder(run->plan, 0);

    chain_apply_latest(&now, &caller->attempts, NULL);
    const json_t *current = spec_script(now.settings);
    if (path_below(records, path)) {
        json_set_text(script, "path", json_get_text(current, "path"));
        return true;
    }
    return is_same_file(path, json_get_text(current, "path")) ||
           text_equal(json_get_text(script, "text"), json_get_text(current, "text"));
}

/* An element of an array goes on as that element alone. Any other array is new work. */
static bool is_same_run(const struct assignment *run, json_t *settings)
{
    json_t *script = spec_script(settings);
    const json_t *array = json_object_get(script, "array");
    long element = plan_run_element(run->plan, run->index);

    if (array && (json_get_long(array, "count") != 1 || json_get_long(array, "min") != element))
        return false;
    if (array)
        json_object_set(script, "array", json_object_get(spec_script(run->settings), "array"));
    json_object_del(settings, KEY(params));
    json_object_del(settings, KEY(max_parallel));
    return true;
}

static struct hash request_hash(const json_t *settings)
{
    AUTO_STRVEC env = {0};
    AUTO_STRBUF text = {0};

    slurm_clean_environment(&env);
    env_remove(&env, WORDS("_", "SHLVL", "OLDPWD"), NULL);
    strvec_sort(&env);
    AUTO_JSON *request = json_pack("[Oo]", settings, json_words(strvec_words(&env)));
    json_write(&text, request);
    return hash_text(text.data);
}

struct link {
    struct caller *caller;
    const json_t *settings;
    struct resubmission made;
    const char *element;
    char *job_id;
};

/* Without the record of an answer, the token still finds the job. */
static int record(const struct job *job, void *context, struct error *err)
{
    struct link *link = context;
    const struct assignment *run = &link->caller->run;
    struct attempt_facts event = {EVENT_RESUBMISSION, .resubmission = link->made};
    bool is_answer = job->job_id || job->refusal;

    if (job->job_id)
        link->job_id =
            link->element ? xformat("%s_%s", job->job_id, link->element) : xstrdup(job->job_id);
    event.resubmission.job = *job;
    event.resubmission.job.job_id = link->job_id;
    if (!is_answer && chain_save_link(run, job->token, link->settings, err) < 0)
        return -1;
    int result =
        attempt_record_late(run->records, attempts_last(&link->caller->attempts), &event, err);
    return is_answer ? 0 : result;
}

/* How the parent's job must end for the link to start. */
static void read_conditions(const char *dependency, const struct attempt_facts *parent,
                            struct resubmission *made)
{
    AUTO_STRVEC conditions = {0};

    strvec_split(&conditions, dependency, ',');
    for (size_t i = 0; i < conditions.count; i++) {
        AUTO_STRVEC parts = {0};
        strvec_split(&parts, conditions.items[i], ':');
        if (!strvec_has(&parts, parent->job.job_id) && !strvec_has(&parts, parent->plain_job_id))
            continue;
        made->needs_success |= text_equal(parts.items[0], "afterok");
        made->needs_failure |= text_equal(parts.items[0], "afternotok");
    }
}

static int send_link(struct caller *caller, const json_t *settings, const char *request,
                     char **job_id, struct error *err)
{
    struct assignment *run = &caller->run;
    struct job parent = caller->facts.job;
    AUTO_SCHEDULER_CACHE answers = {.store = run->store};
    AUTO_STRVEC avoided = {0};

    chain_apply(run, settings);
    const json_t *script = spec_script(run->settings);
    const char *dependency = json_get_text_or(script, "dependency", "");
    long number = json_object_get(script, "array") ? plan_run_element(run->plan, run->index) : -1;
    AUTO_FREE char *element = number < 0 ? NULL : xformat("%ld", number);
    struct link link = {caller, settings, {.request = request}, .element = element};
    AUTO_JSON *asked = avoiding_bad_nodes(run->store, run->plan, run->settings, parent.cluster,
                                          &answers, &avoided);
    AUTO_JOB_CALL call = {.dispatch = {asked, .elements = element}, record, &link};
    /* "," and "?" cannot be mixed. Such a link waits for its parent after it has started. */
    if (strchr(dependency, '?'))
        parent.job_id = NULL;
    else
        read_conditions(dependency, &caller->facts, &link.made);
    job_submit_next(&call, run, caller->journal.entries[run->round - 1].program, &parent, err);
    *job_id = link.job_id;
    return *job_id ? 1 : -1;
}

/* By the job's own log, which says so before the script gets its TERM. */
static bool job_was_cancelled(const struct assignment *run, const struct attempt_facts *attempt)
{
    AUTO_FREE char *folder = records_folder(run->plan, 0);
    AUTO_FREE char *log = job_log_path("slurm", folder, attempt->job.job_id);

    return platform_of(run->settings)
               ->ended_by(&(struct allocation){.log = log}, attempt->log_start) == ENDED_CANCELLED;
}

int script_resubmit(const char *chain, const struct script_call *call, struct resubmitted *made,
                    struct error *err)
{
    CLEANUP(caller_free) struct caller caller = {0};
    const struct assignment *run = &caller.run;
    AUTO_FREE char *cwd = getcwd(NULL, 0);

    if (!cwd || !caller_find(&caller, chain))
        return 0;
    AUTO_JSON *settings = script_link_settings(plan_stage_of(run->plan, run->index), call, cwd);
    if (!settings || !is_same_script(&caller, spec_script(settings)) || !is_same_run(run, settings))
        return 0;
    if (journal_cancels(&caller.journal, run->round, run->index) ||
        job_was_cancelled(run, &caller.facts))
        return error_set(err, "run %s has been cancelled, so it is not submitted again", run->id);
    made->submission = run->plan->id;
    struct hash request = request_hash(settings);
    AUTO_FACTS earlier = chain_resubmitter(&caller.attempts);
    const char *queued = earlier.resubmission.job.job_id;
    /* This job has been requeued since it made that one. */
    bool is_outdated = queued && !caller.facts.resubmission.job.token;
    if (is_outdated)
        job_withdraw(&caller.facts.job, queued);
    if (!queued || is_outdated || job_phase_of(&caller.facts.job, queued) > JOB_RUNNING)
        return send_link(&caller, settings, request.hex, &made->job_id, err);
    /* Two traps may make the same call. Any other is for more work, beside the chain. */
    if (!text_equal(earlier.resubmission.request, request.hex))
        return 0;
    note("job %s already carries this run on, so no second one was made", queued);
    made->job_id = xstrdup(queued);
    return 1;
}
