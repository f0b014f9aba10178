#include "platform/gridengine/queue.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "jobs/batch_system.h"
#include "os/clock.h"
#include "platform/gridengine/client.h"
#include "platform/qsub/options.h"
#include "platform/wrapper/outside.h"
#include "platform/wrapper/wrapper.h"

enum {
    IDS_IN_A_CALL = 1000,
    QACCT_TIMEOUT = 20,
    /* Of qacct's "failed". */
    RESCHEDULED = 25,
    SIGNALLED = 100
};

/* "3,5-9:2" */
static void read_tasks(struct ranges *tasks, const char *text)
{
    for (long first; number_scan(&text, &first); text += *text == ',') {
        long last = first;
        long step = 1;
        if (*text == '-' && (text++, number_scan(&text, &last)) && *text == ':')
            text++, number_scan(&text, &step);
        for (long task = first; task <= last; task += MAX(step, 1))
            ranges_add(tasks, task);
    }
}

static struct queue *queue_read_of(const char *user, double timeout)
{
    struct queue *queue = xcalloc(1, sizeof *queue);
    AUTO_ERROR err = {0};
    AUTO_FREE char *xml =
        grid_output(WORDS("qstat", "-xml", "-r", "-s", "prs", "-u", user), timeout, &err);
    const char *cursor = xml;

    if (!xml || !strstr(xml, "</job_info>"))
        queue->failure = xformat("Grid Engine does not answer: %s", err.message ?: "no list came");
    for (char *job; (job = xml_next(&cursor, "job_list")); free(job)) {
        struct queue_row *row = APPEND(queue->rows, queue->count);
        AUTO_FREE char *number = xml_text(job, "JB_job_number");
        AUTO_FREE char *tasks = xml_text(job, "tasks");
        AUTO_FREE char *started = xml_text(job, "JAT_start_time");
        AUTO_FREE char *limit = xml_text(job, "hard_request name=\"h_rt\"");
        struct tm time = {.tm_isdst = -1};
        number_parse(number, &row->job);
        read_tasks(&row->tasks, tasks);
        row->state = xml_text(job, "state");
        row->started = strptime(started, "%FT%T", &time) ? (double)mktime(&time) : 0;
        row->time_limit = qsub_seconds(limit);
    }
    return queue;
}

struct queue *queue_read(double timeout)
{
    return queue_read_of("$user", timeout);
}

void queue_free(void *memory)
{
    struct queue *queue = memory;

    for (size_t i = 0; i < queue->count; i++) {
        ranges_free(&queue->rows[i].tasks);
        free(queue->rows[i].state);
    }
    free(queue->rows);
    free(queue->failure);
    free(queue);
}

const struct queue_row *queue_find(const struct queue *queue, const char *job_id)
{
    char *rest;
    long job = strtol(job_id, &rest, 10);
    long task = *rest ? strtol(rest + 1, NULL, 10) : 0;

    for (size_t i = 0; i < queue->count; i++)
        if (queue->rows[i].job == job && (!task || ranges_has(&queue->rows[i].tasks, task)))
            return &queue->rows[i];
    return NULL;
}

bool queue_row_waits(const struct queue_row *row)
{
    return strchr(row->state, 'q');
}

static const struct queue *queue_of(struct scheduler_cache *answers)
{
    if (!answers->jobs) {
        answers->asked_at = clock_now();
        answers->jobs = queue_read_of(is_for_a_reader(answers) ? "*" : "$user", GRID_TIMEOUT);
        answers->free_jobs = queue_free;
    }
    return answers->jobs;
}

/* Only the long listing shows a job's context, where its token is. Returns -1 if there is no
 * answer. */
static int find_token(const struct queue *queue, const char *token, char **job_id)
{
    AUTO_FREE char *mark = xformat(TOKEN_CONTEXT "=%s", token);

    for (size_t done = 0; done < queue->count && !*job_id;) {
        AUTO_STRBUF ids = {0};
        AUTO_RESULT result = {0};
        for (size_t end = MIN(done + IDS_IN_A_CALL, queue->count); done < end; done++)
            strbuf_format(&ids, "%s%ld", ids.length ? "," : "", queue->rows[done].job);
        struct command command = {.argv = WORDS("qstat", "-j", ids.data), .timeout = GRID_TIMEOUT};
        if (command_run(&command, &result, NULL) < 0 &&
            !strstr(strbuf_text(&result.err), "do not exist"))
            return -1;
        char *found = strstr(strbuf_text(&result.out), mark);
        if (found) {
            *found = '\0';
            *job_id = grid_field(result.out.data, "job_number:");
        }
    }
    return 0;
}

/* Leaves `job_id` NULL if the job was never confirmed, and the queue does not have it. */
static int identify(struct scheduler_cache *answers, const struct job_ref *ref, json_t *tokens,
                    char **job_id, struct error *err)
{
    const char *token = ref->job.token;

    if (ref->job.cluster && !text_equal(ref->job.cluster, grid_cluster()))
        return error_set(err, "it is on cluster %s, which does not answer here", ref->job.cluster);
    if (queue_of(answers)->failure)
        return error_set(err, "%s", queue_of(answers)->failure);
    if (ref->job.job_id || !token) {
        *job_id = xstrdup(ref->job.job_id);
        return 0;
    }
    if (!json_object_get(tokens, token)) {
        AUTO_FREE char *found = NULL;
        if (find_token(queue_of(answers), token, &found) < 0)
            return error_set(err, "Grid Engine does not answer");
        json_object_set_new(tokens, token, json_text(found));
    }
    const char *whole = json_get_text(tokens, token);
    *job_id = whole && ref->element >= 0 ? xformat("%s.%ld", whole, ref->element) : xstrdup(whole);
    return 0;
}

/* One call tells of a whole array. `outputs` keeps the answers by job. */
static const char *about_job(json_t *outputs, const char *command, const char *job_id,
                             double timeout)
{
    AUTO_FREE char *whole = job_id_of_array(job_id);

    if (!json_object_get(outputs, whole)) {
        AUTO_FREE char *text = grid_output(WORDS(command, "-j", whole), timeout, NULL);
        json_set_text(outputs, whole, text ?: "");
    }
    return json_get_text(outputs, whole);
}

/* Of a job's records the last is its own: those of its tasks on other nodes come before it. */
static char *last_record(const char *records, const char *job_id)
{
    const char *task = strchr(job_id, '.') ? strchr(job_id, '.') + 1 : "undefined";
    char *last = NULL;

    for (const char *start = strstr(records, "\nqname"), *end; start; start = end) {
        end = strstr(start + 1, "\nqname");
        AUTO_FREE char *record = xstrndup(start, end ? (size_t)(end - start) : strlen(start));
        AUTO_FREE char *its_task = grid_field(record, "taskid ");
        if (text_equal(its_task, task))
            string_replace(&last, TAKE(record));
    }
    return last;
}

static struct job_status status_of_past(const struct job_ref *ref, const char *job_id,
                                        json_t *outputs)
{
    /* Such a job leaves no record. */
    bool never_ran = wrapped_never_ran(ref, job_id);
    AUTO_FREE char *record =
        never_ran ? NULL : last_record(about_job(outputs, "qacct", job_id, QACCT_TIMEOUT), job_id);
    AUTO_FREE char *failed = grid_field(record, "failed ");
    AUTO_FREE char *exited = grid_field(record, "exit_status ");
    AUTO_FREE char *ended = grid_field(record, "end_time ");
    long failure = strtol(failed ?: "", NULL, 10);
    struct tm time = {.tm_isdst = -1};

    if (never_ran || (failure == RESCHEDULED && !ref->started))
        return wrapped_status_of_deleted();
    if (!failed || !exited || failure == RESCHEDULED)
        return wrapped_status_by_log(ref, job_id);
    if (failure == SIGNALLED)
        return (struct job_status){JOB_STOPPED, ENDED_CANCELLED,
                                   .detail = xstrdup("its job was killed, as by qdel")};
    if (failure)
        return (struct job_status){JOB_STOPPED, ENDED_EXIT,
                                   .detail = xformat("Grid Engine ended its job: %s", failed)};
    struct job_status status = wrapped_status_of_exited(ref, job_id, (int)strtol(exited, NULL, 10));
    status.time = ended && strptime(ended, "%a %b %d %T %Y", &time) ? (double)mktime(&time) : 0;
    return status;
}

static struct job_status status_of_row(const struct queue_row *row, const char *job_id,
                                       json_t *outputs)
{
    bool is_held = strchr(row->state, 'h');

    /* It stays in the queue, but starts only if somebody clears the error. */
    if (strchr(row->state, 'E')) {
        AUTO_FREE char *cause =
            grid_field(about_job(outputs, "qstat", job_id, GRID_TIMEOUT), "error reason");
        const char *words = cause && strstr(cause, "]: ") ? strstr(cause, "]: ") + 3 : cause;
        return (struct job_status){
            JOB_STOPPED, ENDED_EXIT,
            .detail = xformat("Grid Engine could not start its job (%s); 'qdel %s' removes it",
                              words ?: "see qstat -j", job_id)};
    }
    if (!queue_row_waits(row))
        return (struct job_status){.phase = JOB_RUNNING};
    return (struct job_status){
        JOB_WAITING, .detail = xstrdup(is_held ? "held, or waiting for another job" : "queued")};
}

void queue_query(struct scheduler_cache *answers, const struct job_ref *refs,
                 struct job_status *statuses, size_t count)
{
    AUTO_JSON *tokens = json_object();
    AUTO_JSON *listings = json_object();
    AUTO_JSON *records = json_object();

    for (size_t i = 0; i < count; i++) {
        AUTO_ERROR err = {0};
        char *job_id = NULL;
        if (identify(answers, &refs[i], tokens, &job_id, &err) < 0) {
            statuses[i] = (struct job_status){.detail = TAKE(err.message)};
            continue;
        }
        const struct queue_row *row = job_id ? queue_find(queue_of(answers), job_id) : NULL;
        statuses[i] = row      ? status_of_row(row, job_id, listings)
                      : job_id ? status_of_past(&refs[i], job_id, records)
                               : (struct job_status){.phase = JOB_ABSENT};
        statuses[i].job_id = job_id;
    }
}

static int list_ids(struct scheduler_cache *answers, const struct job_ref *refs, size_t count,
                    struct strvec *ids, struct error *err)
{
    AUTO_JSON *tokens = json_object();

    for (size_t i = 0; i < count; i++) {
        char *job_id = NULL;
        if (identify(answers, &refs[i], tokens, &job_id, err) < 0)
            return -1;
        strvec_add_owned(ids, job_id ?: xstrdup("0"));
    }
    return 0;
}

/* Calls `command` on those that are in the queue. One that has just left it is no failure. */
static int call_on(struct scheduler_cache *answers, const char *command, const struct strvec *ids,
                   struct error *err)
{
    for (size_t done = 0; done < ids->count;) {
        AUTO_STRVEC argv = {0};
        AUTO_RESULT result = {0};
        strvec_add(&argv, command);
        for (; done < ids->count && argv.count < IDS_IN_A_CALL; done++)
            if (queue_find(queue_of(answers), ids->items[done]))
                strvec_add(&argv, ids->items[done]);
        struct command call = {.argv = strvec_words(&argv), .timeout = GRID_TIMEOUT};
        if (argv.count > 1 && command_run(&call, &result, err) < 0 &&
            !text_contains_any(strbuf_text(&result.out),
                               WORDS("not exist", "already in deletion")) &&
            !strstr(strbuf_text(&result.err), "not exist"))
            return -1;
    }
    scheduler_cache_forget_jobs(answers);
    return 0;
}

int queue_hold(struct scheduler_cache *answers, const struct job_ref *refs, size_t count, bool held,
               struct error *err)
{
    AUTO_STRVEC ids = {0};

    return list_ids(answers, refs, count, &ids, err) < 0
               ? -1
               : call_on(answers, held ? "qhold" : "qrls", &ids, err);
}

static bool any_is_queued(const struct queue *queue, const struct strvec *ids)
{
    for (size_t i = 0; i < ids->count; i++)
        if (queue_find(queue, ids->items[i]))
            return true;
    return false;
}

/* qdel kills at once. So a job that runs is first asked to end, and has time to clear up. */
int queue_cancel(struct scheduler_cache *answers, const struct job_ref *refs, size_t count,
                 bool whole, struct error *err)
{
    AUTO_STRVEC ids = {0};
    AUTO_STRVEC asked = {0};
    AUTO_STRVEC others = {0};

    if (list_ids(answers, refs, count, &ids, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        const struct queue_row *row = queue_find(queue_of(answers), ids.items[i]);
        bool is_asked = row && !queue_row_waits(row) && wrapped_ask_to_end(&refs[i], ids.items[i]);
        strvec_add(is_asked ? &asked : &others, ids.items[i]);
    }
    if (call_on(answers, "qdel", &others, err) < 0)
        return -1;
    double until = clock_steady() + CANCEL_POLL_SECONDS + KILL_WAIT;
    while (asked.count && any_is_queued(queue_of(answers), &asked) && clock_steady() < until) {
        clock_sleep(1);
        scheduler_cache_forget_jobs(answers);
    }
    if (call_on(answers, "qdel", &asked, err) < 0)
        return -1;
    wrapped_forget(refs, count, whole);
    return 0;
}
