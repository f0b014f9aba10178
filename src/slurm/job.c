#include "slurm/job.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "os/environment.h"
#include "os/file.h"
#include "slurm/command.h"

enum {
    LONGEST_LOG_READ = 16 << 20,
    NODE_TIMEOUT = 15
};

char *slurm_own_job_id(void)
{
    const char *array = env_own("SLURM_ARRAY_JOB_ID");
    const char *element = env_own("SLURM_ARRAY_TASK_ID");

    return array && element ? xformat("%s_%s", array, element) : xstrdup(env_own("SLURM_JOB_ID"));
}

static long number_field(const char *line, const char *key)
{
    AUTO_FREE char *text = slurm_field(line, key);
    long number;

    return text && number_parse(text, &number) ? number : 0;
}

struct job_probe slurm_probe_parse(const char *line, long restarts)
{
    /* The job's name comes earlier in the line, and could hold anything. */
    const char *fields = strstr(line, " UserId=");
    AUTO_FREE char *state = fields ? slurm_field(fields, "JobState") : NULL;

    if (!state)
        return (struct job_probe){0};
    AUTO_FREE char *reason = slurm_field(fields, "Reason");
    AUTO_FREE char *limit = slurm_field(fields, "TimeLimit");
    struct job_probe probe = {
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

struct job_probe slurm_probe(const char *job_id, double timeout)
{
    AUTO_RESULT result = {0};

    if (slurm_run(WORDS("scontrol", "--oneliner", "show", "job", job_id), timeout, &result, NULL) <
        0)
        return (struct job_probe){0};
    return slurm_probe_parse(strbuf_text(&result.out), env_own_number("SLURM_RESTART_COUNT", 0));
}

bool slurm_log_shows_oom(const char *log, off_t offset)
{
    AUTO_STRBUF text = {0};

    file_read_part(log, offset, LONGEST_LOG_READ, &text, NULL);
    return text_contains_any(strbuf_text(&text),
                             WORDS("oom-kill", "oom_kill", "xceeded memory limit",
                                   "xceeded job memory limit", "Out Of Memory"));
}

enum ended_by slurm_log_cause(const char *log, off_t offset)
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

    file_read_part(log, offset, LONGEST_LOG_READ, &text, NULL);
    const char *start = strstr(strbuf_text(&text), "*** JOB ");
    if (!start)
        return ENDED_NOT_YET;
    AUTO_FREE char *line = xstrndup(start, strcspn(start, "\n"));
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (strstr(line, causes[i].words))
            return causes[i].cause;
    /* Where Slurm itself polices memory, it cancels the job. */
    return slurm_log_shows_oom(log, offset) ? ENDED_OUT_OF_MEMORY : ENDED_CANCELLED;
}

enum requeue_result slurm_requeue(const char *job_id, struct error *err)
{
    AUTO_RESULT result = {0};

    if (slurm_run(WORDS("scontrol", "requeue", job_id), SLURM_TIMEOUT, &result, err) == 0)
        return REQUEUE_DONE;
    return slurm_was_unreachable(&result) ? REQUEUE_UNCLEAR : REQUEUE_REFUSED;
}

void slurm_cancel_job(const char *job_id)
{
    AUTO_RESULT result = {0};

    slurm_run(WORDS("scancel", job_id), SLURM_TIMEOUT, &result, NULL);
}

void slurm_exclude_nodes(const char *job_id, const char *hosts)
{
    AUTO_FREE char *job = xformat("JobId=%s", job_id);
    AUTO_FREE char *list = xformat("ExcNodeList=%s", hosts);
    AUTO_RESULT result = {0};

    slurm_run(WORDS("scontrol", "update", job, list), SLURM_TIMEOUT, &result, NULL);
}

json_t *slurm_jobs_submitted_since(double since)
{
    const char *const keys[] = {"id", "session", "time", "name"};
    const char *format = "--Format=JobID:|,AllocSID:|,SubmitTime:|,Name:|,"
                         "Comment:|,Command:";
    AUTO_RESULT result = {0};
    AUTO_STRVEC lines = {0};

    if (slurm_run(WORDS("squeue", "--me", "--all", "--noheader", "--states=all", format),
                  SLURM_TIMEOUT, &result, NULL) < 0)
        return NULL;
    json_t *jobs = json_array();
    strvec_split(&lines, strbuf_text(&result.out), '\n');
    for (size_t i = 0; i < lines.count; i++) {
        AUTO_STRVEC fields = {0};
        strvec_split(&fields, lines.items[i], '|');
        if (fields.count < COUNT_OF(keys) + 2 || strtod(fields.items[2], NULL) + 1 < since)
            continue;
        json_t *job = json_object();
        for (size_t j = 0; j < COUNT_OF(keys); j++)
            json_set_text(job, keys[j], fields.items[j]);
        json_set_text(job, "comment", strstr(lines.items[i], "stint:"));
        json_set_text(job, "command", text_trim(fields.items[fields.count - 1]));
        json_array_append_new(jobs, job);
    }
    return jobs;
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

void slurm_step_words(const struct shape *shape, struct strvec *argv)
{
    strvec_add_all(argv,
                   WORDS("srun", "--ntasks-per-node=1", "--overlap", "--export=ALL", "--input=all",
                         "--mpi=none", "--cpu-bind=none", "--kill-on-bad-exit=1", "--wait=0"));
    strvec_format(argv, "--nodes=%ld", shape->nodes);
    strvec_format(argv, "--ntasks=%ld", shape->nodes);
    /*
     * Only some versions pass the job's count on. With none asked for, the step has all of the
     * job's.
     */
    if (shape->cpus_per_rank)
        strvec_format(argv, "--cpus-per-task=%ld", shape->cpus_per_rank * shape->ranks_per_node);
}

void slurm_step_environment(struct strvec *env)
{
    env_inherit(env);
    env_remove(env,
               WORDS("SRUN_*", "SLURM_NTASKS*", "SLURM_NPROCS", "SLURM_CPUS_PER_TASK",
                     "SLURM_TRES_PER_TASK"),
               NULL);
}

bool slurm_node_is_down(const char *host)
{
    AUTO_RESULT result = {0};

    slurm_run(WORDS("scontrol", "--oneliner", "show", "node", host), 2, &result, NULL);
    AUTO_FREE char *state = slurm_field(strbuf_text(&result.out), "State");
    return state && text_contains_any(state, WORDS("DOWN", "NOT_RESPONDING", "FAIL", "*"));
}

bool slurm_node_answers(const char *host)
{
    AUTO_STRVEC env = {0};
    AUTO_RESULT result = {0};
    const char *const *argv = WORDS("srun", "--overlap", "--nodes=1", "--ntasks=1", "--mpi=none",
                                    "--nodelist", host, "true");

    slurm_step_environment(&env);
    return command_run(&(struct command){.argv = argv, .env = &env, .timeout = NODE_TIMEOUT},
                       &result, NULL) == 0;
}
