/* One run, from the start of its job to a verdict or to the next job. The same on both backends. */
#pragma once

#include "model/attempt.h"
#include "slurm/job.h"
#include "store/assignment.h"

/* Times are Unix seconds, and INFINITY means never. */
struct timetable {
    double warn_at;
    double deadline;
    bool left_to_slurm; /* It enforces the deadline, and we do not. */
    double grace;       /* Between TERM and KILL at the deadline. */
};

struct supervisor {
    struct assignment run;
    struct journal *journal;
    struct attempts attempts;
    int signals;
    struct timetable times;
    bool clock_started;
    char *job_id;
    char *host_list;
    struct strvec hosts;  /* By node. */
    json_t *gpus;         /* Locally: each node's CUDA_VISIBLE_DEVICES. */
    double terminated_at; /* When TERM came; 0 if it has not. */

    bool on_terminal; /* The program has this process's own standard streams. */
    bool on_slurm;
    char *cluster;
    double kill_wait;
    char *slurm_log;
    off_t slurm_log_start;
    struct job_probe probe; /* The latest answer. */
    double probed_at;
};

/* Returns the job's exit status: 0 only if the run completed. `gpus` may be NULL. */
int supervise_run(const struct store *store, const struct plan *plan, struct journal *journal,
                  long round, long index, const struct strvec *gpus, bool on_terminal);
