#include "client/cli/folder_check.h"

#include <unistd.h>

#include "jobs/job.h"
#include "os/clock.h"
#include "os/path.h"
#include "os/publish.h"
#include "os/signals.h"

enum {
    FIRST_STATUS = 40, /* Clear of the statuses that a launcher and the shell have of their own. */
    LONGEST_PAUSE = 30
};

/* A folder of the same name on a node's own disk lacks the marks. */
static const char script[] = "test -r \"$1\" || exit 41\n"
                             "\"$1\" || exit 42\n"
                             "test -r \"$2\" || exit 43\n"
                             "touch \"$2\" || exit 44";

static char *place_mark(const char *folder, struct error *err)
{
    AUTO_FREE char *beside = path_join(folder, "check");
    AUTO_FREE char *path = temporary_name(beside);
    AUTO_STRBUF program = {0};

    strbuf_add_text(&program, "#!/bin/sh\n");
    return file_publish(path, &program, 0700, DURABLE, err) < 0 ? NULL : TAKE(path);
}

static void remove_mark(char **path)
{
    if (*path)
        unlink(*path);
    string_replace(path, NULL);
}

static enum disk_check await_job(struct scheduler_cache *answers, const struct job_ref *job,
                                 const struct disk_check_request *request, struct error *err)
{
    const struct platform *platform = platform_of(request->settings);
    double started = clock_steady();
    bool told = false;

    for (;;) {
        CLEANUP(job_status_free) struct job_status status = {0};
        double waited = clock_steady() - started;
        bool interrupted = signals_wait(request->interrupts, MIN(0.5 + waited / 4, LONGEST_PAUSE));
        scheduler_cache_forget_jobs(answers);
        platform->query(answers, job, &status, 1);
        int answer = status.exit_code ? status.exit_code - FIRST_STATUS : DISK_FINE;
        if (status.phase == JOB_EXITED && answer >= DISK_FINE && answer < DISK_UNKNOWN)
            return (enum disk_check)answer;
        /* A scheduler may forget a job some time before its accounts tell of it. */
        if (status.phase > JOB_RUNNING && status.phase != JOB_ABSENT) {
            error_set(err, "job %s ended with status %d%s%s", job->job.job_id, status.exit_code,
                      status.detail ? ": " : "", status.detail ? status.detail : "");
            return DISK_UNKNOWN;
        }
        const char *why = status.detail ?: "nothing tells of its end";
        if (interrupted || waited > request->patience) {
            platform->cancel(answers, job, 1, false, NULL);
            error_set(err, "stopped waiting for job %s (%s)", job->job.job_id, why);
            return DISK_UNKNOWN;
        }
        if (!told && waited > 3) {
            note("waiting for job %s: %s", job->job.job_id, why);
            told = true;
        }
    }
}

enum disk_check check_shared_disk(struct scheduler_cache *answers,
                                  const struct disk_check_request *request, struct error *err)
{
    CLEANUP(remove_mark) char *in_store = place_mark(answers->store->home, err);
    CLEANUP(remove_mark) char *in_runs = in_store ? place_mark(request->runs_dir, err) : NULL;
    AUTO_FREE char *job_id =
        in_runs ? platform_of(request->settings)
                      ->submit_probe(request->settings, script, WORDS(in_store, in_runs), err)
                : NULL;
    struct job_ref job = {
        .job = {.cluster = job_cluster_for(answers, request->settings), .job_id = job_id},
        .element = -1};

    return job_id ? await_job(answers, &job, request, err) : DISK_UNKNOWN;
}
