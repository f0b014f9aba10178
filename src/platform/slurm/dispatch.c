#include "platform/slurm/dispatch.h"

#include <string.h>

#include "base/text.h"
#include "jobs/batch_system.h"
#include "os/clock.h"
#include "platform/slurm/command.h"
#include "platform/slurm/continuing.h"
#include "platform/slurm/queue.h"
#include "platform/slurm/sbatch.h"
#include "platform/slurm/site.h"
#include "platform/slurm/steer.h"

enum {
    IDS_IN_A_CALL = 1000,
    LONGEST_WORD = 8000
};

int slurm_check(struct scheduler_cache *answers, const json_t *settings, struct error *err)
{
    if (slurm_site_load(answers, SITE_RECENT, err) < 0)
        return -1;
    if (slurm_site_check(answers->site, settings, err) == 0)
        return 0;
    /* Never refuse on the word of a cache. */
    if (slurm_site_load(answers, SITE_NOW, err) < 0)
        return -1;
    /* Nor on our own reading of its rules alone. */
    if (slurm_site_check(answers->site, settings, err) == 0 ||
        (slurm_site_may_take(answers->site, settings) && slurm_test_request(settings, NULL) == 0))
        return 0;
    return -1;
}

/* At a limit on jobs Slurm tests nothing else, and then our own reading of its rules must do. */
bool slurm_could_start(struct scheduler_cache *answers, const json_t *settings)
{
    AUTO_ERROR err = {0};

    return slurm_test_request(settings, &err) == 0 ||
           (sbatch_tells_of_job_limit(err.message) &&
            slurm_site_load(answers, SITE_ANY_AGE, NULL) == 0 &&
            slurm_site_check(answers->site, settings, NULL) == 0);
}

const char *slurm_cluster_name(const struct scheduler_cache *answers)
{
    return json_get_text(answers->site, "cluster");
}

long slurm_most_nodes(const struct scheduler_cache *answers)
{
    long largest = 0;
    const char *name;
    json_t *partition;

    json_object_foreach (json_object_get(answers->site, "partitions"), name, partition) {
        long nodes = 0;
        number_parse(json_get_text_or(partition, "TotalNodes", ""), &nodes);
        largest = MAX(largest, nodes);
    }
    return largest;
}

/* Runs count from 1, so element 0 stays unused. */
long slurm_largest_batch(const struct scheduler_cache *answers)
{
    return MAX(json_get_long(answers->site, "max_array_size") - 1, 1);
}

char *slurm_describe(struct scheduler_cache *answers, const struct dispatch *dispatch,
                     struct batch *batch)
{
    AUTO_STRVEC argv = {0};

    sbatch_words(dispatch, &argv);
    batch->kill_wait = json_get_long(answers->site, "kill_wait");
    record_read(site_habit_fields, &batch->site, json_object_get(answers->site, "habits"));
    batch->array = dispatch->count > 1 || dispatch->elements;
    return shell_join(strvec_words(&argv));
}

/* Slurm has the same words for a limit that is reached and for one that is 0. */
static enum dispatch_result look_into_limit(struct scheduler_cache *answers,
                                            const struct dispatch *dispatch, struct error *err)
{
    /* MaxArraySize may have shrunk. */
    if (dispatch->count > 1) {
        slurm_site_load(answers, SITE_NOW, NULL);
        return DISPATCH_FULL;
    }
    AUTO_FREE char *barred_by = slurm_site_bars(answers->site, dispatch->settings);
    if (!barred_by)
        return DISPATCH_FULL;
    error_set(
        err,
        "%s allows no jobs: its limit on submitted jobs is 0; choose another --account or --qos, "
        "or ask the administrators",
        barred_by);
    return DISPATCH_REFUSED;
}

enum dispatch_result slurm_submit(struct scheduler_cache *answers, const struct dispatch *dispatch,
                                  job_recorder *record, void *context, struct error *err)
{
    AUTO_FREE char *job_id = NULL;
    AUTO_JSON *unconditional =
        dispatch->is_successor ? slurm_without_conditions(dispatch->settings) : NULL;
    struct dispatch call = *dispatch;

    call.settings = unconditional ?: call.settings;
    enum dispatch_result result = sbatch_submit(&call, &job_id, err);
    if (result == DISPATCH_FULL && !answers->is_on_cluster)
        return look_into_limit(answers, dispatch, err);
    if (!job_id)
        return result;
    if (dispatch->is_reserve)
        slurm_mute(job_id);
    return record(&(struct job){.job_id = job_id}, context, err) < 0 ? DISPATCH_UNCLEAR
                                                                     : DISPATCH_SENT;
}

static bool is_this_cluster(const struct scheduler_cache *answers, const struct job_ref *ref)
{
    return answers->is_on_cluster ||
           (answers->site && text_equal(ref->job.cluster, json_get_text(answers->site, "cluster")));
}

static void free_queue(void *queue)
{
    slurm_queue_free(queue);
}

static const struct slurm_queue *queue_of(struct scheduler_cache *answers)
{
    if (!answers->jobs) {
        answers->asked_at = clock_now();
        answers->jobs =
            slurm_queue_read(is_for_a_reader(answers) ? answers->store->owner : getuid());
        answers->free_jobs = free_queue;
    }
    return answers->jobs;
}

/* NULL if the job was never confirmed and the queue does not have its token. */
static char *job_id_of(struct scheduler_cache *answers, const struct job_ref *ref)
{
    if (ref->job.job_id || !ref->job.token)
        return xstrdup(ref->job.job_id);
    AUTO_FREE char *whole = slurm_queue_find_token(queue_of(answers), ref->job.token);
    return whole && ref->element >= 0 ? xformat("%s_%ld", whole, ref->element) : TAKE(whole);
}

static void add_whole_id(struct strvec *ids, const char *job_id)
{
    AUTO_FREE char *whole = job_id_of_array(job_id);

    strvec_add_unique(ids, whole);
}

static void ask_accounting(struct scheduler_cache *answers, const struct job_ref *refs,
                           struct job_status *statuses, size_t count)
{
    AUTO_STRVEC missing = {0};

    for (size_t i = 0; i < count; i++)
        if (statuses[i].phase == JOB_ABSENT && refs[i].job.job_id && missing.count < IDS_IN_A_CALL)
            add_whole_id(&missing, refs[i].job.job_id);
    if (!missing.count)
        return;
    struct slurm_queue *past = slurm_queue_read_accounting(&missing);
    for (size_t i = 0; i < count; i++) {
        const char *id = refs[i].job.job_id;
        if (statuses[i].phase != JOB_ABSENT || !id)
            continue;
        struct job_status status = slurm_queue_status(past, id);
        bool array_is_known =
            slurm_queue_has_array_of(past, id) || slurm_queue_has_array_of(answers->jobs, id);
        if (status.phase == JOB_EXITED || status.phase == JOB_STOPPED) {
            status.job_id = statuses[i].job_id;
            statuses[i] = status;
            continue;
        }
        job_status_free(&status);
        /* scancel of a waiting element leaves no trace, but its array goes on without it. */
        if (!refs[i].started && refs[i].element >= 0 && array_is_known)
            statuses[i] = (struct job_status){
                .phase = JOB_STOPPED,
                .cause = ENDED_CANCELLED,
                .job_id = statuses[i].job_id,
                .detail = xstrdup("it was taken out of the queue before it started")};
    }
    slurm_queue_free(past);
}

static void add_complaint(const struct job_ref *ref, struct job_status *status)
{
    AUTO_FREE char *path = job_log_path("slurm", ref->log_folder, status->job_id);

    status->detail = job_log_complaint(path) ?: status->detail;
}

void slurm_query(struct scheduler_cache *answers, const struct job_ref *refs,
                 struct job_status *statuses, size_t count)
{
    if (!answers->is_on_cluster)
        slurm_site_load(answers, SITE_ANY_AGE, NULL);
    for (size_t i = 0; i < count; i++) {
        if (!is_this_cluster(answers, &refs[i])) {
            statuses[i] = (struct job_status){
                .detail = xformat("it is on cluster %s, which does not answer here",
                                  refs[i].job.cluster ? refs[i].job.cluster : "?")};
            continue;
        }
        AUTO_FREE char *job_id = job_id_of(answers, &refs[i]);
        /* A job that has a process of ours as its worker was made by the user. */
        bool is_own = job_id && !refs[i].job.process;
        if (is_own && slurm_queue_is_foreign(queue_of(answers), job_id))
            statuses[i] = (struct job_status){
                .phase = JOB_STOPPED,
                .detail =
                    xformat("its job vanished, and Slurm has given the id %s to another", job_id)};
        else
            statuses[i] = slurm_queue_status(queue_of(answers), job_id ? job_id : "-1");
        statuses[i].is_abandoned = statuses[i].is_abandoned && is_own;
        statuses[i].job_id = TAKE(job_id);
    }
    ask_accounting(answers, refs, statuses, count);
    for (size_t i = 0; i < count; i++)
        if (statuses[i].phase == JOB_EXITED && statuses[i].exit_code && statuses[i].job_id &&
            refs[i].log_folder)
            add_complaint(&refs[i], &statuses[i]);
}

/* For a call that changes these jobs, after which the queue is read anew. */
static int list_own_jobs(struct scheduler_cache *answers, const struct job_ref *refs, size_t count,
                         bool whole, struct strvec *ids, struct error *err)
{
    if (!answers->is_on_cluster && slurm_site_load(answers, SITE_ANY_AGE, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        /* The same id on another cluster is another job. */
        if (!is_this_cluster(answers, &refs[i]))
            return error_set(err, "the jobs are on cluster %s",
                             refs[i].job.cluster ? refs[i].job.cluster : "?");
        AUTO_FREE char *job_id = job_id_of(answers, &refs[i]);
        if (job_id && !answers->is_on_cluster && slurm_queue_is_foreign(queue_of(answers), job_id))
            continue;
        if (job_id && whole)
            add_whole_id(ids, job_id);
        else if (job_id)
            strvec_add(ids, job_id);
    }
    scheduler_cache_forget_jobs(answers);
    return 0;
}

int slurm_hold(struct scheduler_cache *answers, const struct job_ref *refs, size_t count, bool held,
               struct error *err)
{
    AUTO_STRVEC ids = {0};

    return list_own_jobs(answers, refs, count, false, &ids, err) < 0
               ? -1
               : slurm_hold_jobs(&ids, held, err);
}

/* An array has one throttle, which can stand for max_parallel only if it is the only array. */
bool slurm_can_update_jobs(const struct job_ref *refs, size_t count, const char *setting,
                           const json_t *value)
{
    for (size_t i = 0; text_equal(setting, KEY(max_parallel)) && i < count; i++)
        if (refs[i].element < 0 || refs[i].source != refs[0].source)
            return false;
    return slurm_can_update(setting, value);
}

int slurm_update(struct scheduler_cache *answers, const struct job_ref *refs, size_t count,
                 const json_t *changes, struct error *err)
{
    AUTO_STRVEC ids = {0};

    return list_own_jobs(answers, refs, count, false, &ids, err) < 0
               ? -1
               : slurm_update_jobs(&ids, changes, err);
}

/* scancel asks the controller once for each word, and one word can name many of an array. */
static void join_elements(struct strvec *ids)
{
    AUTO_STRVEC each = *ids;
    AUTO_STRBUF word = {0};

    *ids = (struct strvec){0};
    strvec_sort(&each);
    for (size_t i = 0; i < each.count; i++) {
        const char *id = each.items[i];
        size_t whole = strcspn(id, "_");
        if (!id[whole]) {
            strvec_add(ids, id);
            continue;
        }
        strbuf_format(&word, "%.*s%s%s", word.length ? 0 : (int)whole, id, word.length ? "," : "_[",
                      id + whole + 1);
        if (i + 1 == each.count || strncmp(id, each.items[i + 1], whole + 1) != 0 ||
            word.length > LONGEST_WORD) {
            strvec_format(ids, "%s]", word.data);
            strbuf_free(&word);
        }
    }
}

int slurm_cancel(struct scheduler_cache *answers, const struct job_ref *refs, size_t count,
                 bool whole, struct error *err)
{
    AUTO_STRVEC ids = {0};

    if (list_own_jobs(answers, refs, count, whole, &ids, err) < 0)
        return -1;
    join_elements(&ids);
    for (size_t done = 0; done < ids.count;) {
        AUTO_STRVEC argv = {0};
        strvec_add_all(&argv, WORDS("scancel", "--quiet"));
        while (done < ids.count && argv.count < IDS_IN_A_CALL)
            strvec_add(&argv, ids.items[done++]);
        if (slurm_run(strvec_words(&argv), SLURM_TIMEOUT, NULL, err) < 0)
            return -1;
    }
    return 0;
}
