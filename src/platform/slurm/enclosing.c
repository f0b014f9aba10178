#include "platform/slurm/enclosing.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"
#include "jobs/batch_system.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/process.h"
#include "os/spawn.h"
#include "platform/slurm/allocation.h"
#include "platform/slurm/dispatch.h"
#include "platform/slurm/sbatch.h"
#include "platform/slurm/site.h"

int enclosing_check(struct scheduler_cache *answers, const json_t *settings, struct error *err)
{
    long have = env_own_number("SLURM_JOB_NUM_NODES", 0);
    long wanted = settings_shape(settings).nodes;

    if (!env_own("SLURM_JOB_ID") || !have)
        return error_usage(err, "this shell is in no Slurm job; run it under salloc or sbatch, or "
                                "use -P slurm");
    if (wanted > have)
        return error_usage(err, "this run needs %ld nodes, but job %s has %ld", wanted,
                           env_own("SLURM_JOB_ID"), have);
    return slurm_site_load(answers, SITE_ANY_AGE, err);
}

void enclosing_request(const json_t *settings, struct strvec *words)
{
    strvec_add(words, env_own("SLURM_JOB_ID") ?: "");
    sbatch_request(settings, words);
}

char *enclosing_describe(struct scheduler_cache *answers, const struct dispatch *dispatch,
                         struct batch *batch)
{
    (void)dispatch;
    batch->kill_wait = json_get_long(answers->site, "kill_wait");
    record_read(site_habit_fields, &batch->site, json_object_get(answers->site, "habits"));
    return xformat("a worker in job %s", env_own("SLURM_JOB_ID"));
}

enum dispatch_result enclosing_submit(struct scheduler_cache *answers,
                                      const struct dispatch *dispatch, job_recorder *record,
                                      void *context, struct error *err)
{
    AUTO_FREE char *job_id = slurm_own_job_id();
    AUTO_FREE char *path = job_log_path("slurm", dispatch->log_folder, job_id);
    AUTO_CLOSE log = file_open(path, O_WRONLY | O_CREAT | O_APPEND, 0644);
    AUTO_STRVEC env = {0};

    (void)answers;
    if (log < 0)
        return error_errno(err, "cannot write %s", path), DISPATCH_REFUSED;
    env_inherit(&env);
    env_forget_outer_run(&env);
    pid_t pid = spawn(&(struct spawn){.argv = dispatch->command,
                                      .env = &env,
                                      .cwd = "/",
                                      .out = log,
                                      .err = log,
                                      .new_session = true},
                      err);
    if (pid < 0)
        return DISPATCH_REFUSED;
    AUTO_JSON *process = process_identity(pid);
    return record(&(struct job){.job_id = job_id, .process = process}, context, err) < 0
               ? DISPATCH_UNCLEAR
               : DISPATCH_SENT;
}

/* The job outlives the worker, so where its process can be seen, that has the last word. */
void enclosing_query(struct scheduler_cache *answers, const struct job_ref *refs,
                     struct job_status *statuses, size_t count)
{
    slurm_query(answers, refs, statuses, count);
    for (size_t i = 0; i < count; i++) {
        if (statuses[i].phase != JOB_RUNNING || !refs[i].job.process ||
            process_liveness(refs[i].job.process) != PROCESS_GONE)
            continue;
        statuses[i].phase = JOB_STOPPED;
        string_replace(&statuses[i].detail, xstrdup("its worker was killed"));
    }
}

/* The job is the user's. Its worker reads the journal. */
int enclosing_cancel(struct scheduler_cache *answers, const struct job_ref *refs, size_t count,
                     bool whole, struct error *err)
{
    (void)answers;
    (void)refs;
    (void)count;
    (void)whole;
    (void)err;
    return 0;
}
