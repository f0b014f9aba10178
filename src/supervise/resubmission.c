#include "supervise/resubmission.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "model/script.h"
#include "os/environment.h"
#include "os/path.h"
#include "slurm/sbatch.h"
#include "supervise/allocation.h"

enum {
    RETRY_SECONDS = 5
};

/* By its path, or by both of its names: eval/job.sh is not job.sh. */
static bool runs_same_script(const struct assignment *run, const json_t *job)
{
    const json_t *script = settings_script(run->settings);
    const char *command = json_get_text(job, "command");
    AUTO_FREE char *ending = xformat("/%s", json_get_text(script, "name"));
    const char *end = NULL;

    for (const char *at = command; !end && (at = strstr(at, ending)); at++)
        end = strchr(" ", at[strlen(ending)]) ? at + strlen(ending) : NULL;
    if (text_equal(json_get_text(job, "name"), json_get_text(run->settings, "job_name")))
        return end || *command != '/';
    AUTO_FREE char *written = end ? xstrndup(command, (size_t)(end - command)) : NULL;
    AUTO_FREE char *path = written ? path_absolute(run->cwd, written) : NULL;
    return path && (text_equal(path, json_get_text(script, "path")) ||
                    path_below(json_get_text(run->plan->head, "runs_dir"), path));
}

/* A job that stint made names its parent. Of any other, Slurm knows the process session. */
static bool comes_from_script(const json_t *job, long session)
{
    const char *own_id = env_own("SLURM_JOB_ID");
    const char *comment = json_get_text(job, "comment");
    AUTO_FREE char *parent = xformat(PARENT_MARK "%s;", own_id);

    if (comment)
        return strstr(comment, parent);
    return strtol(json_get_text(job, "session"), NULL, 10) == session &&
           !text_equal(json_get_text(job, "id"), own_id);
}

void resubmission_find(struct supervisor *self, struct findings *found, double started)
{
    long session = json_get_long(json_array_get(found->nodes, 0), "session");
    struct policy policy = policy_from_settings(self->run.settings);
    bool would_go_on = !verdict_is_final(verdict_after(&policy, &found->end));
    AUTO_JSON *jobs = NULL;
    size_t i;
    json_t *job;

    if (!self->on_slurm || !session)
        return;
    while (!(jobs = slurm_jobs_submitted_since(started)) && would_go_on)
        allocation_pause(self, RETRY_SECONDS);
    json_array_foreach (jobs, i, job)
        if (comes_from_script(job, session) && runs_same_script(&self->run, job))
            string_replace(&found->own_successor, xstrdup(json_get_text(job, "id")));
    found->end.resubmitted = found->own_successor;
    if (found->own_successor && allocation_is_cancelled(self))
        slurm_cancel_job(found->own_successor);
}
