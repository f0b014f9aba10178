/*
 * The job wrapper: stint's first process on each node, where the platform starts a command and does
 * little more. It takes that command from a private start file, and makes up for what is lacking:
 *
 * - `qsub -V` shows variables to all users, cuts long ones and drops functions. The file has them.
 * - A GPU is only counted. Unless the site names a job's own, this takes some that no other has.
 * - A job gets little or no notice. This sends TERM before the time limit, and on `stint cancel`.
 * - Nothing may be watching the job. This keeps the times of its log and its start file fresh.
 */
#pragma once

#include "base/error.h"
#include "base/json.h"

#define WRAPPER_ROLE "internal-wrapper"

/* What it tells the processes below it, on every node. */
#define JOB_PLATFORM "STINT_WRAPPER_PLATFORM"
#define JOB_ID "STINT_WRAPPER_JOB"
#define JOB_FOLDER "STINT_WRAPPER_FOLDER" /* Holds the job's log. */
#define JOB_HOST "STINT_WRAPPER_HOST"     /* This one. */
#define JOB_HOSTS "STINT_WRAPPER_HOSTS"
#define JOB_START "STINT_WRAPPER_START"
#define JOB_END "STINT_WRAPPER_END" /* 0 without a limit. */
#define JOB_TIME "STINT_WRAPPER_TIME"
#define JOB_GPUS "STINT_WRAPPER_GPUS" /* For each node. */
#define JOB_PID "STINT_WRAPPER_PID"

enum {
    CANCEL_POLL_SECONDS = 2,
    TOUCH_SECONDS = 10,
    KILL_WAIT = 30
};

/* Who gets a TERM from outside. */
enum term_reach {
    TERM_FOR_COMMAND, /* The wrapper, which passes it on. */
    TERM_FOR_ALL,     /* The job's whole session, from the scheduler, which may start it again. */
    TERM_FOR_GROUP    /* The wrapper, which passes it to its whole process group. */
};

/* What a platform tells the wrapper. */
struct wrapping {
    const char *const *variables; /* Patterns for those that it sets on a node. */
    const char *host_file;        /* The variable that names a file with a job's nodes, or NULL. */
    enum term_reach term_reach;
    char *(*job_id)(void);
    const char *(*own_host)(void);
    /* Adds the words that run `command` on another node, with this process's streams. */
    void (*remote_words)(const char *host, const char *const *command, struct strvec *argv);

    /* The rest is optional. */

    /* Adds to `env` what the calls below are to know of a request. */
    void (*describe_request)(const json_t *settings, struct strvec *env);
    /* At a job's start. `asked` is 0 if the request named none; so is the answer for no limit. */
    long (*time_limit)(long asked);
    /* Adds the job's own on this node, if the site says which they are. */
    int (*own_gpus)(struct strvec *ids, long count, struct error *err);
    /* Some statuses are requests to a scheduler. `may_requeue`: the wrapper has had SIGURG. */
    int (*exit_status)(int code, bool may_requeue);
};

/* Adds to `env` what a new job with these settings is to know of its request. */
void wrapper_describe_request(const json_t *settings, struct strvec *env);
/*
 * `jobs` is how many batch jobs start from the file, or 0 for one call on a node. The last removes
 * it. A command's first word of "" is stint, for the node's kind of CPU.
 */
int wrapper_write_start(const char *path, const char *const *command, const struct strvec *env,
                        long jobs, struct error *err);
int wrapper_main(const char *path);

char *job_start_path(const char *folder, const char *token);
/* While this file exists, the job is to end as after a TERM. */
char *job_cancel_path(const char *folder, const char *job_id);

/* From below a wrapper. */
bool wrapper_is_cancelled(void);
bool wrapper_is_past_end(void);
/* Has it had a TERM from outside? */
bool wrapper_is_ending(void);
