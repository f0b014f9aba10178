#include "platform/wrapper/outside.h"

#include <unistd.h>

#include "base/text.h"
#include "jobs/batch_system.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/publish.h"
#include "platform/wrapper/wrapper.h"
#include "store/other_cpus.h"

enum {
    ACCOUNTING_LAG = 60
};

char *wrapped_prepare(const struct dispatch *dispatch, struct error *err)
{
    AUTO_FREE char *path = job_start_path(dispatch->log_folder, dispatch->token);
    AUTO_STRVEC command = {0};
    AUTO_STRVEC env = {0};

    strvec_add(&command, "");
    strvec_add_all(&command, dispatch->command + 1);
    env_inherit(&env);
    env_forget_outer_run(&env);
    wrapper_describe_request(dispatch->settings, &env);
    return wrapper_write_start(path, strvec_words(&command), &env, dispatch->count, err) < 0
               ? NULL
               : TAKE(path);
}

char *wrapped_exec_line(const char *program, const char *const *words)
{
    AUTO_FREE char *quoted = shell_join(WORDS(program));
    AUTO_FREE char *arguments = shell_join(words);
    AUTO_FREE char *choice = other_cpus_choice("$(uname -n)");

    return xformat("exec \"$(set -- %s; %s)\" %s\n", quoted, choice, arguments);
}

int wrapped_visit(const struct visit *visit, struct strvec *argv, struct strvec *env,
                  struct error *err)
{
    AUTO_FREE char *token = unique_token(16);
    AUTO_FREE char *path = job_start_path(visit->run->records, token);

    wrapper_describe_request(visit->run->settings, env);
    if (visit->job)
        env_set(env, JOB_GPUS, NULL);
    strvec_add_all(argv, WORDS(visit->command[0], WRAPPER_ROLE, path));
    return wrapper_write_start(path, visit->command, env, 0, err);
}

int wrapped_in_job(const struct visit *visit, struct strvec *argv, struct strvec *env,
                   struct error *err)
{
    if (visit->job)
        return error_usage(
            err,
            "this scheduler has no way into a job from outside; if the site lets you, use ssh %s",
            visit->host ?: "to its node");
    return wrapped_visit(visit, argv, env, err);
}

static char *log_of(const struct job_ref *ref, const char *job_id)
{
    return ref->log_folder && ref->job.backend
               ? job_log_path(ref->job.backend, ref->log_folder, job_id)
               : NULL;
}

bool wrapped_never_ran(const struct job_ref *ref, const char *job_id)
{
    AUTO_FREE char *log = log_of(ref, job_id);

    return log && !ref->started && file_is_absent(log) && file_is_folder(ref->log_folder);
}

struct job_status wrapped_status_of_deleted(void)
{
    return (struct job_status){JOB_STOPPED, ENDED_CANCELLED,
                               .detail = xstrdup("it was taken out of the queue while it waited")};
}

struct job_status wrapped_status_of_exited(const struct job_ref *ref, const char *job_id, int code)
{
    AUTO_FREE char *log = code ? log_of(ref, job_id) : NULL;

    return (struct job_status){JOB_EXITED, .exit_code = code,
                               .detail = log ? job_log_complaint(log) : NULL};
}

struct job_status wrapped_status_by_log(const struct job_ref *ref, const char *job_id)
{
    AUTO_FREE char *log = log_of(ref, job_id);
    struct stat info;

    /* Its record may yet come. The job has kept the time of its log fresh. */
    if (log && file_status(log, &info) == 0 && clock_now() < (double)info.st_mtime + ACCOUNTING_LAG)
        return (struct job_status){JOB_EXITED, .exit_code = EXIT_OWN_FAILURE,
                                   .time = (double)info.st_mtime};
    return (struct job_status){.phase = JOB_ABSENT};
}

bool wrapped_ask_to_end(const struct job_ref *ref, const char *job_id)
{
    AUTO_FREE char *path = ref->log_folder ? job_cancel_path(ref->log_folder, job_id) : NULL;

    return path && file_write(path, "", 0, 0644, NULL) == 0;
}

void wrapped_forget(const struct job_ref *refs, size_t count, bool whole)
{
    for (const struct job_ref *ref = refs; count && ref < refs + count; ref++) {
        AUTO_FREE char *path = ref->job.token && ref->log_folder && (whole || ref->element < 0)
                                   ? job_start_path(ref->log_folder, ref->job.token)
                                   : NULL;
        if (path)
            unlink(path);
    }
}
