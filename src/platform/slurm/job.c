#include "platform/slurm/job.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "os/environment.h"
#include "os/file.h"
#include "platform/slurm/command.h"
#include "platform/slurm/continuing.h"
#include "platform/slurm/job_log.h"
#include "platform/slurm/stale_steps.h"
#include "platform/slurm/step.h"

enum {
    LONGEST_LOG_READ = 16 << 20,
    NODE_TIMEOUT = 15
};

struct notice slurm_probe_parse(const char *line, long restarts)
{
    /* The job's name comes earlier in the line, and could hold anything. */
    const char *after_name = strstr(line, " UserId=");
    AUTO_JSON *fields = slurm_fields(after_name ? after_name : "");
    const char *state = json_get_text(fields, "JobState");

    if (!after_name || !state)
        return (struct notice){0};
    const char *fence = strstr(after_name, FENCE_MARK);
    struct notice probe = {
        .answered = true,
        .requeued = slurm_number(fields, "Restarts", 0) > restarts || text_equal(state, "PENDING"),
        .preempted = slurm_number(fields, "PreemptTime", 0) > 0 || text_equal(state, "PREEMPTED"),
        .timed_out = text_equal(json_get_text(fields, "Reason"), "TimeLimit") ||
                     text_equal(state, "TIMEOUT"),
        .start = (double)slurm_number(fields, "StartTime", 0),
        .queued = (double)slurm_number(fields, "SubmitTime", 0),
        .eligible = (double)slurm_number(fields, "EligibleTime", 0),
        .fenced = fence ? strtol(fence + strlen(FENCE_MARK), NULL, 10) : 0,
    };
    probe.over = probe.requeued ||
                 words_find(WORDS("COMPLETING", "CANCELLED", "TIMEOUT", "PREEMPTED", "NODE_FAIL",
                                  "FAILED", "COMPLETED", "OUT_OF_MEMORY", "DEADLINE"),
                            state) >= 0;
    if (probe.preempted || !text_equal(json_get_text(fields, "TimeLimit"), "UNLIMITED"))
        probe.end = (double)slurm_number(fields, "EndTime", 0);
    return probe;
}

/*
 * For "123_4" the controller sends the whole array, and for the element's plain id only itself. But
 * the plain id of one element is that of the array.
 */
static const char *id_to_ask_by(const char *job_id)
{
    const char *plain = env_own("SLURM_JOB_ID");

    return plain && strchr(job_id, '_') && !text_equal(plain, env_own("SLURM_ARRAY_JOB_ID"))
               ? plain
               : job_id;
}

struct notice slurm_poll(const struct allocation *self, double timeout)
{
    AUTO_RESULT result = {0};
    AUTO_STRVEC steps = {0};

    if (slurm_run(
            WORDS("scontrol", "--oneliner", "show", "job", id_to_ask_by(self->place.job.job_id)),
            timeout, &result, NULL) < 0)
        return (struct notice){0};
    struct notice notice =
        slurm_probe_parse(strbuf_text(&result.out), env_own_number("SLURM_RESTART_COUNT", 0));
    if (self->own_step && !notice.over) {
        notice.answered =
            notice.answered && slurm_list_steps(self->place.job.job_id, timeout, &steps);
        notice.over = !strvec_has(&steps, self->own_step);
    }
    return notice;
}

long slurm_memory_kills(const struct allocation *self)
{
    AUTO_STRBUF text = {0};

    file_read_part(self->log, self->place.log_start, LONGEST_LOG_READ, &text, NULL);
    return slurm_log_memory_kills(strbuf_text(&text));
}

enum ended_by slurm_ended_by(const struct allocation *self, long log_start)
{
    AUTO_STRBUF text = {0};

    file_read_part(self->log, log_start, LONGEST_LOG_READ, &text, NULL);
    return slurm_log_cause(strbuf_text(&text));
}

/* Starting a step there tells long before Slurm gives the node up. */
bool slurm_node_is_lost(const char *hosts, bool given_up)
{
    AUTO_STRVEC env = {0};
    AUTO_STRVEC names = {0};
    AUTO_RESULT result = {0};

    strvec_split(&names, hosts, ',');
    AUTO_FREE char *count = xformat("%zu", names.count);
    const char *const *argv =
        WORDS("srun", "--overlap", "--nodes", count, "--ntasks", count, "--ntasks-per-node=1",
              "--mpi=none", "--nodelist", hosts, "true");
    slurm_step_environment(&env);
    if (!given_up)
        return command_run(&(struct command){.argv = argv, .env = &env, .timeout = NODE_TIMEOUT},
                           &result, NULL) < 0;
    slurm_run(WORDS("scontrol", "--oneliner", "show", "node", hosts), 2, &result, NULL);
    AUTO_JSON *node = slurm_fields(strbuf_text(&result.out));
    return text_contains_any(json_get_text_or(node, "State", ""),
                             WORDS("DOWN", "NOT_RESPONDING", "FAIL", "*"));
}
