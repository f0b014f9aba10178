#include "slurm/job.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "os/environment.h"
#include "os/file.h"
#include "slurm/command.h"
#include "slurm/job_log.h"
#include "slurm/queue.h"
#include "slurm/resubmission.h"
#include "slurm/sbatch.h"
#include "slurm/step.h"
#include "store/records.h"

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

    if (!state)
        return (struct notice){0};
    struct notice probe = {
        .answered = true,
        .requeued = slurm_number(fields, "Restarts", 0) > restarts || text_equal(state, "PENDING"),
        .preempted = slurm_number(fields, "PreemptTime", 0) > 0 || text_equal(state, "PREEMPTED"),
        .timed_out = text_equal(json_get_text(fields, "Reason"), "TimeLimit") ||
                     text_equal(state, "TIMEOUT"),
        .start = (double)slurm_number(fields, "StartTime", 0),
    };
    probe.over = probe.requeued ||
                 words_find(WORDS("COMPLETING", "CANCELLED", "TIMEOUT", "PREEMPTED", "NODE_FAIL",
                                  "FAILED", "COMPLETED", "OUT_OF_MEMORY", "DEADLINE"),
                            state) >= 0;
    if (probe.preempted || !text_equal(json_get_text(fields, "TimeLimit"), "UNLIMITED"))
        probe.end = (double)slurm_number(fields, "EndTime", 0);
    return probe;
}

static struct notice ask(const struct allocation *self, double timeout)
{
    AUTO_RESULT result = {0};

    if (slurm_run(WORDS("scontrol", "--oneliner", "show", "job", self->place.job.job_id), timeout,
                  &result, NULL) < 0)
        return (struct notice){0};
    return slurm_probe_parse(strbuf_text(&result.out), env_own_number("SLURM_RESTART_COUNT", 0));
}

static long memory_kills(const struct allocation *self)
{
    AUTO_STRBUF text = {0};

    file_read_part(self->log, self->place.log_start, LONGEST_LOG_READ, &text, NULL);
    return slurm_log_memory_kills(strbuf_text(&text));
}

static enum ended_by ended_by(const struct allocation *self, long offset)
{
    AUTO_STRBUF text = {0};

    file_read_part(self->log, offset, LONGEST_LOG_READ, &text, NULL);
    return slurm_log_cause(strbuf_text(&text));
}

static enum requeue_result requeue(const struct allocation *self)
{
    AUTO_RESULT result = {0};

    if (slurm_run(WORDS("scontrol", "requeue", self->place.job.job_id), SLURM_TIMEOUT, &result,
                  NULL) == 0)
        return REQUEUE_DONE;
    return slurm_was_unreachable(&result) ? REQUEUE_UNCLEAR : REQUEUE_REFUSED;
}

static void cancel(const char *job_id)
{
    slurm_run(WORDS("scancel", job_id), SLURM_TIMEOUT, NULL, NULL);
}

static void avoid_nodes(const struct allocation *self, const char *hosts)
{
    AUTO_FREE char *job = xformat("JobId=%s", self->place.job.job_id);
    AUTO_FREE char *list = xformat("ExcNodeList=%s", hosts);

    slurm_run(WORDS("scontrol", "update", job, list), SLURM_TIMEOUT, NULL, NULL);
}

/* Slurm shows "afterok:7_1(unfulfilled),afterok:9(unfulfilled)". NULL if `old` is not there. */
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
        const char *kind = text_after(condition, "afterany:") ? "afterany:" : "afterok:";
        if (text_equal(text_after(condition, kind), old)) {
            string_replace(&conditions.items[i], xformat("%s%s", kind, successor));
            found = true;
        }
    }
    return found ? strvec_join(&conditions, ",") : NULL;
}

static void repoint(const char *job_id, const char *old, const char *successor)
{
    AUTO_RESULT shown = {0};

    slurm_run(WORDS("scontrol", "--oneliner", "show", "job", job_id), SLURM_TIMEOUT, &shown, NULL);
    AUTO_JSON *fields = slurm_fields(strbuf_text(&shown.out));
    AUTO_FREE char *after =
        replace_dependency(json_get_text_or(fields, "Dependency", ""), old, successor);
    if (!after)
        return;
    AUTO_FREE char *job = xformat("JobId=%s", job_id);
    AUTO_FREE char *dependency = xformat("Dependency=%s", after);
    slurm_run(WORDS("scontrol", "update", job, dependency), SLURM_TIMEOUT, NULL, NULL);
}

static char *last_words(const struct allocation *self)
{
    return text_trim(file_read_tail(self->log, 300));
}

/* Starting a step there tells long before Slurm gives the node up. */
static bool node_is_lost(const char *host, bool given_up)
{
    AUTO_STRVEC env = {0};
    AUTO_RESULT result = {0};
    const char *const *argv = WORDS("srun", "--overlap", "--nodes=1", "--ntasks=1", "--mpi=none",
                                    "--nodelist", host, "true");

    slurm_step_environment(&env);
    if (!given_up)
        return command_run(&(struct command){.argv = argv, .env = &env, .timeout = NODE_TIMEOUT},
                           &result, NULL) < 0;
    slurm_run(WORDS("scontrol", "--oneliner", "show", "node", host), 2, &result, NULL);
    AUTO_JSON *node = slurm_fields(strbuf_text(&result.out));
    return text_contains_any(json_get_text_or(node, "State", ""),
                             WORDS("DOWN", "NOT_RESPONDING", "FAIL", "*"));
}

static enum dispatch_result submit_successor(const struct allocation *self,
                                             const struct assignment *run, const char *token,
                                             const char *avoided, char **job_id, struct error *err)
{
    AUTO_JSON *settings = json_deep_copy(run->settings);
    AUTO_FREE char *folder = records_folder(run->plan, 0);
    AUTO_STRVEC command = {0};
    AUTO_STRVEC after = {0};

    json_set_text(settings, "exclude", avoided);
    /* What a script waited for is past, and from 23.02 on Slurm refuses an id that is purged. */
    json_object_del((json_t *)settings_script(settings), "dependency");
    assignment_words(run, "internal-supervise", &command);
    strvec_add(&after, self->place.job.job_id);
    struct dispatch dispatch = {.settings = settings,
                                .token = token,
                                .command = strvec_words(&command),
                                .log_folder = folder,
                                .count = 1,
                                .after = &after};
    return sbatch_submit(&dispatch, job_id, err);
}

const struct scheduler slurm_scheduler = {
    .title = "Slurm",
    .cancel_command = "scancel",
    .launch_command = "srun",
    .ask = ask,
    .ended_by = ended_by,
    .memory_kills = memory_kills,
    .last_words = last_words,
    .node_is_lost = node_is_lost,
    .requeue = requeue,
    .avoid_nodes = avoid_nodes,
    .could_start = sbatch_could_start,
    .submit_successor = submit_successor,
    .find_token = slurm_find_token,
    .find_resubmission = slurm_find_resubmission,
    .phase_of = slurm_phase_of,
    .cancel = cancel,
    .repoint = repoint,
};
