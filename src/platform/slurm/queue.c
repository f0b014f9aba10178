#include "platform/slurm/queue.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "os/signals.h"
#include "platform/slurm/command.h"

struct row {
    long job;
    bool is_foreign;
    bool lacks_batch_node;
    struct ranges elements; /* Empty unless it is part of an array. */
    char *state;
    int wait_status;
    double start;
    double end;
    char *reason;
    char *comment;
};

struct slurm_queue {
    struct row *rows; /* Sorted by job. */
    size_t count;
    char *failure;
};

void slurm_queue_free(struct slurm_queue *queue)
{
    if (!queue)
        return;
    for (struct row *row = queue->rows; row && row < queue->rows + queue->count; row++) {
        ranges_free(&row->elements);
        free(row->state);
        free(row->reason);
        free(row->comment);
    }
    free(queue->rows);
    free(queue->failure);
    free(queue);
}

/* "4", "[1-3,9%2]" or "0-8:2". Slurm writes a stride by itself when the ids happen to have one. */
static void parse_elements(struct ranges *elements, const char *text)
{
    enum {
        LARGEST_INDEX = 4000000
    };
    long previous = -1;

    text += *text == '[';
    for (long first; number_scan(&text, &first) && first > previous; text += *text == ',') {
        long last = first;
        long stride = 1;
        if (*text == '-' && (text++, !number_scan(&text, &last)))
            return;
        if (*text == ':' && (text++, !number_scan(&text, &stride)))
            return;
        if (last < first || last > LARGEST_INDEX || stride < 1)
            return;
        for (; stride > 1 && first <= last; first += stride)
            ranges_add(elements, first);
        if (stride == 1)
            ranges_add_span(elements, first, last);
        previous = last;
    }
}

/*
 * squeue: job|elements|state|status|start|end|reason|batch host|nodes|comment|command. sacct:
 * job[_elements]|state|status|end. The status is code:signal, except that squeue before 23.02
 * prints the raw wait status.
 */
static void parse_row(struct slurm_queue *queue, const char *line, bool from_accounting)
{
    AUTO_STRVEC fields = {0};
    long job;

    strvec_split(&fields, line, '|');
    const char *id = fields.count >= (from_accounting ? 4U : 10U) ? text_trim(fields.items[0]) : "";
    if (!number_scan(&id, &job) || strchr(id, '.'))
        return;
    char **field = fields.items + (from_accounting ? 1 : 2);
    struct row *row = APPEND(queue->rows, queue->count);
    char *rest;
    row->job = job;
    parse_elements(&row->elements,
                   from_accounting ? id + (*id == '_') : text_trim(fields.items[1]));
    row->state = xstrndup(field[0], strcspn(field[0], " +"));
    row->wait_status = (int)(strtol(field[1], &rest, 10) & 0xffff);
    if (*rest == ':')
        row->wait_status = row->wait_status << 8 | (int)(strtol(rest + 1, NULL, 10) & 0x7f);
    if (from_accounting) {
        row->end = (double)strtol(field[2], NULL, 10);
        return;
    }
    row->start = (double)strtol(field[2], NULL, 10);
    row->end = (double)strtol(field[3], NULL, 10);
    row->reason = text_trim(xstrdup(field[4]));
    row->lacks_batch_node = text_equal(row->state, "RUNNING") &&
                            !hostlist_has(text_trim(field[6]), text_trim(field[5]));
    const char *token = strstr(line, "stint:");
    row->comment = xstrdup(token);
    /* A site or the user can replace the comment, but not the command. */
    row->is_foreign =
        fields.count > 10 && !token && !text_contains_any(line, WORDS("|/dev/stdin", "/script-"));
}

static int compare_rows(const void *a, const void *b)
{
    long left = ((const struct row *)a)->job;
    long right = ((const struct row *)b)->job;

    return (left > right) - (left < right);
}

struct slurm_queue *slurm_queue_parse(const char *text, bool from_accounting)
{
    struct slurm_queue *queue = xcalloc(1, sizeof *queue);
    AUTO_STRVEC lines = {0};

    strvec_split(&lines, text, '\n');
    for (size_t i = 0; i < lines.count; i++)
        parse_row(queue, lines.items[i], from_accounting);
    if (queue->count)
        qsort(queue->rows, queue->count, sizeof *queue->rows, compare_rows);
    return queue;
}

struct slurm_queue *slurm_queue_read(uid_t owner)
{
    AUTO_FREE char *user = xformat("--user=%u", owner);
    AUTO_RESULT result = {0};
    AUTO_ERROR err = {0};
    const char *format = "--Format=ArrayJobID:|,ArrayTaskID:|,State:|,exit_code:|,StartTime:|,"
                         "EndTime:|,Reason:|,BatchHost:|,NodeList:|,Comment:|,Command:";
    int answered = slurm_run(WORDS("squeue", "--noheader", "--all", "--states=all", user, format),
                             SLURM_TIMEOUT, &result, &err);
    struct slurm_queue *queue =
        slurm_queue_parse(answered == 0 ? strbuf_text(&result.out) : "", false);

    const char *rows = strbuf_text(&result.out);

    /* With SLURM_CLUSTERS, a heading comes even under --noheader. */
    rows += text_after(rows, "CLUSTER: ") ? strcspn(rows, "\n") : 0;
    /* squeue can complain, or a site's wrapper reshape the rows, and still exit 0. */
    if (answered == 0 && !queue->count &&
        (strstr(strbuf_text(&result.err), "error") || strpbrk(rows, "0123456789")))
        answered = error_set(&err, "squeue's answer cannot be read");
    if (answered < 0)
        queue->failure =
            xformat("Slurm does not answer: %.*s", (int)strcspn(err.message, "\n"), err.message);
    return queue;
}

struct slurm_queue *slurm_queue_read_accounting(const struct strvec *job_ids)
{
    AUTO_FREE char *ids = strvec_join(job_ids, ",");
    /* sacct ignores SLURM_CLUSTERS. */
    AUTO_FREE char *cluster =
        slurm_chosen_cluster() ? xformat("--clusters=%s", slurm_chosen_cluster()) : NULL;
    AUTO_RESULT result = {0};
    int answered = slurm_run(WORDS("sacct", "--noheader", "--parsable2", "--allocations",
                                   "--format=JobID,State,ExitCode,End", "--jobs", ids, cluster),
                             SLURM_TIMEOUT, &result, NULL);

    return slurm_queue_parse(answered == 0 ? strbuf_text(&result.out) : "", true);
}

char *slurm_queue_find_token(const struct slurm_queue *queue, const char *token)
{
    for (size_t i = 0; i < queue->count; i++)
        if (queue->rows[i].comment && strstr(queue->rows[i].comment, token))
            return xformat("%ld", queue->rows[i].job);
    return NULL;
}

static size_t first_row_of(const struct slurm_queue *queue, long job)
{
    size_t low = 0;

    for (size_t high = queue->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (queue->rows[middle].job < job)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool slurm_queue_has_array_of(const struct slurm_queue *queue, const char *job_id)
{
    long job = strtol(job_id, NULL, 10);
    size_t at = first_row_of(queue, job);

    return at < queue->count && queue->rows[at].job == job;
}

bool slurm_queue_is_foreign(const struct slurm_queue *queue, const char *job_id)
{
    return slurm_queue_has_array_of(queue, job_id) &&
           queue->rows[first_row_of(queue, strtol(job_id, NULL, 10))].is_foreign;
}

static char *reason_in_words(const char *reason)
{
    /* The first pattern that fits decides. */
    static const char *const meanings[][2] = {
        {"Resources", "next in line, and waiting for nodes to come free"},
        {"Priority", "other jobs are ahead of it"},
        {"JobArrayTaskLimit", "max_parallel runs are already running"},
        {"BeginTime",
         "Slurm holds it until its start time, as it does for a while after a requeue"},
        {"DependencyNeverSatisfied", "it can never start: a job that it depends on has failed"},
        {"Dependency", "waiting for an earlier job to end"},
        {"*[Hh]eld*", "it is held until someone runs 'scontrol release'"},
        {"*PerJob*", "it can never start: it asks for more than one job may have"},
        {"Partition*Limit", "it can never start: it asks for more than the partition allows"},
        {"BadConstraints", "it can never start: no node fits the request"},
        {"Invalid*", "it can never start: its account or QoS is not valid"},
        {"Partition[DI]*", "its partition is closed"},
        {"QOS*", "its QoS is at a limit until other jobs end"},
        {"Assoc*", "its account is at a limit until other jobs end"},
        {"ReqNodeNotAvail*", "the nodes that it needs are down, drained or reserved"},
        {"Nodes required*", "the nodes that it needs are down, drained or reserved"},
    };

    if (!reason || !*reason || text_equal(reason, "None"))
        return xstrdup("waiting for Slurm to schedule it");
    for (size_t i = 0; i < COUNT_OF(meanings); i++)
        if (fnmatch(meanings[i][0], reason, 0) == 0)
            return xformat("%s (%.*s)", meanings[i][1], 40, reason);
    return xformat("waiting in Slurm's queue (%s)", reason);
}

static struct job_status status_of_row(const struct row *row)
{
    static const struct {
        const char *state;
        enum ended_by cause;
    } stops[] = {
        {"CANCELLED", ENDED_CANCELLED},         {"TIMEOUT", ENDED_TIME_LIMIT},
        {"DEADLINE", ENDED_TIME_LIMIT},         {"PREEMPTED", ENDED_PREEMPTED},
        {"NODE_FAIL", ENDED_NODE_FAILURE},      {"BOOT_FAIL", ENDED_NODE_FAILURE},
        {"OUT_OF_MEMORY", ENDED_OUT_OF_MEMORY},
    };
    enum {
        LAUNCH_FAILURE_SIGNAL = 53
    };
    int signal_number = status_to_signal(row->wait_status);
    bool is_held = row->reason && strcasestr(row->reason, "held");

    for (size_t i = 0; i < COUNT_OF(stops); i++)
        if (text_equal(row->state, stops[i].state))
            return (struct job_status){.phase = JOB_STOPPED, .cause = stops[i].cause};
    if (words_find(WORDS("PENDING", "REQUEUED", "REQUEUE_HOLD", "REQUEUE_FED", "SPECIAL_EXIT",
                         "RESV_DEL_HOLD", "EXPEDITING"),
                   row->state) >= 0)
        return (struct job_status){.phase = JOB_WAITING,
                                   .time = is_held ? 0 : row->start,
                                   .is_held = is_held,
                                   .detail = reason_in_words(row->reason)};
    /* A state that we do not know may be a live one. */
    if (!text_equal(row->state, "COMPLETED") && !text_equal(row->state, "FAILED"))
        return (struct job_status){.phase = JOB_RUNNING, .is_abandoned = row->lacks_batch_node};
    /* Slurm gives that reason for a batch script that was killed, too. */
    if (signal_number == LAUNCH_FAILURE_SIGNAL ||
        (!signal_number && text_equal(row->reason, "JobLaunchFailure")))
        return (struct job_status){
            .phase = JOB_STOPPED,
            .cause = ENDED_EXIT,
            .detail = xstrdup(
                "Slurm could not start its job; check that the nodes can write to runs_dir")};
    if (signal_number)
        return (struct job_status){
            .phase = JOB_STOPPED,
            .detail = xformat("its supervisor was killed by %s", signal_name(signal_number))};
    int code = status_to_exit_code(row->wait_status);
    return (struct job_status){
        .phase = JOB_EXITED, .time = row->end, .exit_code = code || *row->state == 'C' ? code : 1};
}

static const struct row *row_of(const struct slurm_queue *queue, const char *job_id)
{
    char *rest;
    long job = strtol(job_id, &rest, 10);

    for (size_t i = first_row_of(queue, job); i < queue->count && queue->rows[i].job == job; i++)
        if (*rest != '_' || ranges_has(&queue->rows[i].elements, strtol(rest + 1, NULL, 10)))
            return &queue->rows[i];
    return NULL;
}

struct job_status slurm_queue_status(const struct slurm_queue *queue, const char *job_id)
{
    const struct row *row = row_of(queue, job_id);

    if (queue->failure)
        return (struct job_status){.phase = JOB_UNKNOWN, .detail = xstrdup(queue->failure)};
    return row ? status_of_row(row) : (struct job_status){.phase = JOB_ABSENT};
}
