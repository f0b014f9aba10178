#include "slurm/job.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "os/environment.h"
#include "os/file.h"
#include "slurm/command.h"

enum {
    LONGEST_LOG_READ = 16 << 20
};

static long number_field(const char *line, const char *key)
{
    AUTO_FREE char *text = slurm_field(line, key);
    long number;

    return text && number_parse(text, &number) ? number : 0;
}

struct notice slurm_probe_parse(const char *line, long restarts)
{
    /* The job's name comes earlier in the line, and could hold anything. */
    const char *fields = strstr(line, " UserId=");
    AUTO_FREE char *state = fields ? slurm_field(fields, "JobState") : NULL;

    if (!state)
        return (struct notice){0};
    AUTO_FREE char *reason = slurm_field(fields, "Reason");
    AUTO_FREE char *limit = slurm_field(fields, "TimeLimit");
    struct notice probe = {
        .answered = true,
        .requeued = number_field(fields, "Restarts") > restarts || text_equal(state, "PENDING"),
        .preempted = number_field(fields, "PreemptTime") > 0 || text_equal(state, "PREEMPTED"),
        .timed_out = text_equal(reason, "TimeLimit") || text_equal(state, "TIMEOUT"),
        .start = (double)number_field(fields, "StartTime"),
    };
    probe.over = probe.requeued ||
                 words_find(WORDS("COMPLETING", "CANCELLED", "TIMEOUT", "PREEMPTED", "NODE_FAIL",
                                  "FAILED", "COMPLETED", "OUT_OF_MEMORY", "DEADLINE"),
                            state) >= 0;
    if (probe.preempted || !text_equal(limit, "UNLIMITED"))
        probe.end = (double)number_field(fields, "EndTime");
    return probe;
}

struct notice slurm_probe(const struct allocation *self, double timeout)
{
    AUTO_RESULT result = {0};

    if (slurm_run(WORDS("scontrol", "--oneliner", "show", "job", self->place.job.job_id), timeout,
                  &result, NULL) < 0)
        return (struct notice){0};
    return slurm_probe_parse(strbuf_text(&result.out), env_own_number("SLURM_RESTART_COUNT", 0));
}

static bool shows_oom(const char *log, long offset)
{
    AUTO_STRBUF text = {0};

    file_read_part(log, offset, LONGEST_LOG_READ, &text, NULL);
    return text_contains_any(strbuf_text(&text),
                             WORDS("oom-kill", "oom_kill", "xceeded memory limit",
                                   "xceeded job memory limit", "Out Of Memory"));
}

bool slurm_log_shows_oom(const struct allocation *self)
{
    return shows_oom(self->log, self->place.log_start);
}

enum ended_by slurm_log_cause(const struct allocation *self, long offset)
{
    static const struct {
        const char *words;
        enum ended_by cause;
    } causes[] = {
        {"TIME LIMIT", ENDED_TIME_LIMIT},
        {"PREEMPTION", ENDED_PREEMPTED},
        {"NODE FAILURE", ENDED_NODE_FAILURE},
        {"JOB REQUEUE", ENDED_REQUEUED},
        {"UNCORRECTABLE MEMORY", ENDED_NODE_FAILURE},
    };
    AUTO_STRBUF text = {0};

    file_read_part(self->log, offset, LONGEST_LOG_READ, &text, NULL);
    const char *start = strstr(strbuf_text(&text), "*** JOB ");
    if (!start)
        return ENDED_NOT_YET;
    AUTO_FREE char *line = xstrndup(start, strcspn(start, "\n"));
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (strstr(line, causes[i].words))
            return causes[i].cause;
    /* Where Slurm itself polices memory, it cancels the job. */
    return shows_oom(self->log, offset) ? ENDED_OUT_OF_MEMORY : ENDED_CANCELLED;
}

enum requeue_result slurm_requeue(const struct allocation *self)
{
    AUTO_RESULT result = {0};

    if (slurm_run(WORDS("scontrol", "requeue", self->place.job.job_id), SLURM_TIMEOUT, &result,
                  NULL) == 0)
        return REQUEUE_DONE;
    return slurm_was_unreachable(&result) ? REQUEUE_UNCLEAR : REQUEUE_REFUSED;
}

void slurm_cancel_job(const char *job_id)
{
    AUTO_RESULT result = {0};

    slurm_run(WORDS("scancel", job_id), SLURM_TIMEOUT, &result, NULL);
}

void slurm_exclude_nodes(const struct allocation *self, const char *hosts)
{
    AUTO_FREE char *job = xformat("JobId=%s", self->place.job.job_id);
    AUTO_FREE char *list = xformat("ExcNodeList=%s", hosts);
    AUTO_RESULT result = {0};

    slurm_run(WORDS("scontrol", "update", job, list), SLURM_TIMEOUT, &result, NULL);
}

/*
 * Slurm shows "afterok:7_1(unfulfilled),afterok:9(unfulfilled)". NULL if `old` is not among them.
 */
static char *replace_dependency(const char *shown, const char *old, const char *successor)
{
    AUTO_STRVEC conditions = {0};
    bool found = false;

    strvec_split(&conditions, shown, ',');
    for (size_t i = 0; i < conditions.count; i++) {
        char *condition = conditions.items[i];
        condition[strcspn(condition, "(")] = '\0';
        if (text_ends_with(condition, "_*"))
            condition[strlen(condition) - 2] = '\0';
        if (text_equal(text_after(condition, "afterok:"), old)) {
            string_replace(&conditions.items[i], xformat("afterok:%s", successor));
            found = true;
        }
    }
    return found ? strvec_join(&conditions, ",") : NULL;
}

void slurm_repoint(const char *job_id, const char *old, const char *successor)
{
    AUTO_RESULT shown = {0};
    AUTO_RESULT updated = {0};

    slurm_run(WORDS("scontrol", "--oneliner", "show", "job", job_id), SLURM_TIMEOUT, &shown, NULL);
    AUTO_FREE char *before = slurm_field(strbuf_text(&shown.out), "Dependency");
    AUTO_FREE char *after = before ? replace_dependency(before, old, successor) : NULL;
    if (!after)
        return;
    AUTO_FREE char *job = xformat("JobId=%s", job_id);
    AUTO_FREE char *dependency = xformat("Dependency=%s", after);
    slurm_run(WORDS("scontrol", "update", job, dependency), SLURM_TIMEOUT, &updated, NULL);
}
