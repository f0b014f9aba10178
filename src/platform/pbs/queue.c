#include "platform/pbs/queue.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "jobs/batch_system.h"
#include "os/clock.h"
#include "platform/pbs/client.h"
#include "platform/wrapper/outside.h"

enum {
    IDS_IN_A_CALL = 1000,
    /* Of Exit_status. */
    SIGNALLED = 256,
    OVER_VIRTUAL_MEMORY = -26,
    OVER_MEMORY = -27,
    OVER_WALLTIME = -29
};

static bool is_in_state(const json_t *record, const char *letters)
{
    return strchr(letters, *json_get_text_or(record, "job_state", "F"));
}

bool pbs_job_waits(const json_t *record)
{
    return is_in_state(record, "QHWT");
}

bool pbs_job_has_ended(const json_t *record)
{
    return is_in_state(record, "FX");
}

bool pbs_job_is_deleted(const json_t *record)
{
    return strstr(json_get_text_or(record, "comment", ""), "terminated by");
}

char *pbs_whole_id(const char *job_id)
{
    return xformat("%.*s%s", (int)strcspn(job_id, "["), job_id, strchr(job_id, '[') ? "[]" : "");
}

static void free_records(void *records)
{
    json_decref(records);
}

/* A job that was asked about and is unknown has null. */
static int learn(struct scheduler_cache *answers, const struct strvec *ids, struct error *err)
{
    AUTO_JSON *unknown = json_object();
    AUTO_STRVEC asked = {0};

    if (!answers->jobs) {
        answers->asked_at = clock_now();
        answers->jobs = json_object();
        answers->free_jobs = free_records;
    }
    for (size_t i = 0; i < ids->count; i++)
        if (!json_object_get(answers->jobs, ids->items[i]))
            json_object_set_new(unknown, ids->items[i], json_null());
    json_get_keys(unknown, &asked);
    if (pbs_ask_jobs(answers->jobs, &asked, PBS_TIMEOUT, err) < 0)
        return -1;
    return json_object_update_missing(answers->jobs, unknown);
}

/* By token, the ids of the jobs that have not ended. */
static json_t *read_tokens(struct scheduler_cache *answers, struct error *err)
{
    AUTO_STRVEC live = {0};

    if (pbs_live_jobs(&live, err) < 0 || learn(answers, &live, err) < 0)
        return NULL;
    json_t *tokens = json_object();
    for (size_t i = 0; i < live.count; i++) {
        const json_t *record = json_object_get(answers->jobs, live.items[i]);
        const char *at = strstr(json_get_text_or(record, "Variable_List", ""), TOKEN_VARIABLE "=");
        const char *value = at ? strchr(at, '=') + 1 : "";
        AUTO_FREE char *token = xstrndup(value, strcspn(value, ","));
        json_set_text(tokens, token, live.items[i]);
    }
    return tokens;
}

static bool is_elsewhere(const struct job_ref *ref)
{
    return ref->job.cluster && !text_equal(ref->job.cluster, pbs_server());
}

/* An id for each; "" for a job that was never confirmed and is not in the queue. */
static int identify(struct scheduler_cache *answers, const struct job_ref *refs, size_t count,
                    struct strvec *ids, struct error *err)
{
    AUTO_JSON *tokens = NULL;

    for (size_t i = 0; i < count; i++) {
        const struct job_ref *ref = &refs[i];
        if (ref->job.job_id || !ref->job.token || is_elsewhere(ref)) {
            strvec_add(ids, is_elsewhere(ref) ? "" : ref->job.job_id ?: "");
            continue;
        }
        if (!(tokens = tokens ?: read_tokens(answers, err)))
            return -1;
        const char *found = json_get_text_or(tokens, ref->job.token, "");
        if (*found && ref->element >= 0)
            strvec_format(ids, "%.*s[%ld]", (int)strcspn(found, "["), found, ref->element);
        else
            strvec_add(ids, found);
    }
    return 0;
}

/* An array lists those that wait, as in "3,5-9", which saves a record for each. */
static bool is_remaining(const json_t *array, const char *job_id)
{
    const char *text = json_get_text_or(array, "array_indices_remaining", "");
    long element = strchr(job_id, '[') ? strtol(strchr(job_id, '[') + 1, NULL, 10) : -1;

    for (long first; !pbs_job_has_ended(array) && number_scan(&text, &first);
         text += *text == ',') {
        long last = first;
        if (*text == '-')
            text++, number_scan(&text, &last);
        if (element >= first && element <= last)
            return true;
    }
    return false;
}

static const json_t *array_of(const struct scheduler_cache *answers, const char *job_id)
{
    AUTO_FREE char *whole = pbs_whole_id(job_id);

    return json_object_get(answers->jobs, whole);
}

static int learn_of_elements(struct scheduler_cache *answers, const struct strvec *ids,
                             struct error *err)
{
    AUTO_STRVEC wholes = {0};
    AUTO_STRVEC begun = {0};

    for (size_t i = 0; i < ids->count; i++)
        if (*ids->items[i])
            strvec_add_owned(&wholes, pbs_whole_id(ids->items[i]));
    if (learn(answers, &wholes, err) < 0)
        return -1;
    for (size_t i = 0; i < ids->count; i++)
        if (json_is_object(array_of(answers, ids->items[i])) &&
            !is_remaining(array_of(answers, ids->items[i]), ids->items[i]))
            strvec_add(&begun, ids->items[i]);
    return learn(answers, &begun, err);
}

static struct job_status stopped(enum ended_by cause, const char *detail)
{
    return (struct job_status){JOB_STOPPED, cause, .detail = xstrdup(detail)};
}

static struct job_status status_of_ended(const struct job_ref *ref, const char *job_id,
                                         const json_t *record)
{
    const char *exited = json_get_text(record, "Exit_status");
    const char *comment = json_get_text_or(record, "comment", "");
    long code = strtol(exited ?: "", NULL, 10);

    if (wrapped_never_ran(ref, job_id) && !strstr(comment, "Job run at"))
        return wrapped_status_of_deleted();
    if (pbs_job_is_deleted(record))
        return stopped(ENDED_CANCELLED, "its job was deleted, as by qdel");
    if (!exited)
        return wrapped_status_by_log(ref, job_id);
    if (code == OVER_WALLTIME)
        return stopped(ENDED_TIME_LIMIT, "its job ran out of time");
    if (code == OVER_MEMORY || code == OVER_VIRTUAL_MEMORY)
        return stopped(ENDED_OUT_OF_MEMORY, "its job ran out of memory");
    if (code < 0 || code >= SIGNALLED)
        return (struct job_status){
            JOB_STOPPED, code < 0 ? ENDED_EXIT : ENDED_NOT_YET,
            .detail = xformat("PBS ended its job with status %ld: %s", code, comment)};
    if (code && wrapped_never_ran(ref, job_id))
        return stopped(ENDED_EXIT,
                       "its job could not write its log; the nodes must share runs_dir");
    return wrapped_status_of_exited(ref, job_id, (int)code);
}

static struct job_status status_of(const struct scheduler_cache *answers, const struct job_ref *ref,
                                   const char *job_id)
{
    const json_t *array = array_of(answers, job_id);
    bool remains = is_remaining(array, job_id);
    const json_t *record = remains ? array : json_object_get(answers->jobs, job_id);
    const char *comment = is_in_state(record, "B") ? NULL : json_get_text(record, "comment");
    bool is_held = is_in_state(record, "H");

    if (remains || pbs_job_waits(record))
        return (struct job_status){
            JOB_WAITING, .detail = xstrdup(comment
                                               ?: is_held ? "held, or waiting for another job"
                                                          : "queued")};
    return pbs_job_has_ended(record) ? status_of_ended(ref, job_id, record)
                                     : (struct job_status){.phase = JOB_RUNNING};
}

void pbs_query(struct scheduler_cache *answers, const struct job_ref *refs,
               struct job_status *statuses, size_t count)
{
    AUTO_STRVEC ids = {0};
    AUTO_ERROR err = {0};
    bool has_failed = identify(answers, refs, count, &ids, &err) < 0 ||
                      learn_of_elements(answers, &ids, &err) < 0;

    for (size_t i = 0; i < count; i++) {
        if (has_failed) {
            statuses[i] = (struct job_status){.detail = xstrdup(err.message)};
        } else if (is_elsewhere(&refs[i])) {
            statuses[i] = (struct job_status){
                .detail = xformat("it is on cluster %s, which does not answer here",
                                  refs[i].job.cluster)};
        } else if (!*ids.items[i]) {
            statuses[i] = (struct job_status){.phase = JOB_ABSENT};
        } else {
            statuses[i] = status_of(answers, &refs[i], ids.items[i]);
            statuses[i].job_id = text_ends_with(ids.items[i], "[]") ? job_id_of_array(ids.items[i])
                                                                    : xstrdup(ids.items[i]);
        }
    }
}

/* Plain jobs, or of one array. One qdel of a job and an element has crashed OpenPBS's server. */
static bool are_alike(const char *a, const char *b)
{
    return strchr(a, '[') ? strncmp(a, b, strcspn(a, "[") + 1) == 0 : !strchr(b, '[');
}

int pbs_cancel(struct scheduler_cache *answers, const struct job_ref *refs, size_t count,
               bool whole, struct error *err)
{
    AUTO_STRVEC ids = {0};
    AUTO_JSON *distinct = json_object();
    AUTO_STRVEC doomed = {0};

    if (identify(answers, refs, count, &ids, err) < 0)
        return -1;
    /* From the last, so that no job starts because the one that it waits for has gone. */
    for (size_t i = count; i-- > 0;) {
        AUTO_FREE char *id = whole ? pbs_whole_id(ids.items[i]) : xstrdup(ids.items[i]);
        if (is_elsewhere(&refs[i]))
            return error_set(err, "it is on cluster %s, which does not answer here",
                             refs[i].job.cluster);
        if (*id)
            json_set_bool(distinct, id, true);
    }
    json_get_keys(distinct, &doomed);
    for (size_t done = 0; done < doomed.count;) {
        AUTO_STRVEC argv = {0};
        AUTO_RESULT result = {0};
        const char *first = doomed.items[done];
        for (strvec_add(&argv, "qdel"); done < doomed.count && argv.count < IDS_IN_A_CALL &&
                                        are_alike(first, doomed.items[done]);)
            strvec_add(&argv, doomed.items[done++]);
        struct command command = {.argv = strvec_words(&argv), .timeout = PBS_TIMEOUT};
        if (command_run(&command, &result, err) < 0 && !pbs_only_missed_jobs(&result))
            return -1;
    }
    scheduler_cache_forget_jobs(answers);
    wrapped_forget(refs, count, whole);
    return 0;
}
