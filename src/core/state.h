/* A run's state: what its records say, and then what the scheduler adds. Pure. */
#pragma once

#include "base/shared_text.h"
#include "core/attempt.h"
#include "core/journal.h"

/* How long a record may take to show up on a network file system. */
enum {
    LATE_RECORD_SECONDS = 90
};

enum {
    EXIT_USAGE = 2,
    EXIT_TIMEOUT = 124,
    EXIT_OWN_FAILURE = 125
};

enum state {
    STATE_UNSUBMITTED,
    STATE_PENDING,
    STATE_RUNNING,
    STATE_COMPLETED,
    STATE_STOPPED,
    STATE_FAILED,
    STATE_TIMEOUT,
    STATE_CANCELLED,
    STATE_BLOCKED,
    STATE_LOST,
    STATE_COUNT,
};

extern const char *const state_names[];

enum certainty {
    CERTAIN_NOT,      /* The run is live, or may be. */
    CERTAIN_INFERRED, /* It has no job and no verdict. A late record would correct this. */
    CERTAIN_RECORDED, /* Its supervisor said so. */
};

struct run {
    long index;
    struct ticket ticket;
    struct attempts attempts;
    enum state state;
    enum certainty certainty;
    const char *reason; /* These two are shared texts. */
    const char *job_id; /* The job that has it now, or had it last. */
    int exit_code;      /* -1 if there is none. */
    bool stale;         /* The scheduler could not be asked. */
    bool is_abandoned;  /* As its job is. */
    bool is_starting;   /* It is pending, but its job is not waiting. */
    bool owes_notice;   /* It ended without a supervisor to run `notify`. */
    long stamp;         /* Changes whenever the records behind the state do. */
    double inferred_at;
    double doubt_until; /* Till then, a late record is likely enough to wait for. */
    double expected_start;
};

enum job_phase {
    JOB_UNKNOWN, /* The query failed, or the job is on another cluster or machine. */
    JOB_WAITING,
    JOB_RUNNING,
    JOB_EXITED,  /* By itself, so its supervisor had the chance to write a record. */
    JOB_STOPPED, /* By a signal or by the scheduler; `cause` says which, if it is known. */
    JOB_ABSENT,
};

struct job_status {
    enum job_phase phase;
    enum ended_by cause;
    int exit_code;
    double time; /* The expected start of a waiting job; the end of an ended one. */
    char *job_id;
    char *detail;       /* In plain words. */
    bool is_held;       /* It waits for somebody's release. */
    bool may_be_a_link; /* Of a script that submits itself, and so exits 0 before its run has ended.
                         */
    bool is_abandoned;  /* It runs, but without the node that was in charge of it. */
};

/* Which job to ask about. */
struct job_ref {
    struct job job; /* Its id is NULL if only the token is known. */
    char *own_id;
    json_t *source;
    long element; /* In the token's array, or -1. */
    bool started; /* This job has begun an attempt. */
    bool in_pool; /* The run has no job of its own: the workers are meant. */
    const char *worker_lease;
    const char *log_folder;
    double submitted;        /* When its record was made, if that is known. */
    const json_t *submitter; /* Likewise. */
};

void run_free(struct run *run);
/* Neighbours in a sweep mostly have the same reason and job, which are then kept once. */
void run_share_texts(struct run *run, const struct run *other);
void job_status_free(struct job_status *status);
void job_ref_free(struct job_ref *ref);

bool state_is_live(enum state state);
/* It has completed, or its search has stopped it. */
bool state_is_success(enum state state);
enum state state_of_verdict(enum verdict verdict);
/* What `run` and `wait` exit with for one run. */
int run_exit_status(enum state state, enum ended_by cause, int exit_code);
/* The attempt that decides the state: the last, unless the run has been resumed since. */
const struct attempt *run_current_attempt(const struct run *run);
/* For one whose supervisor is dead, by `cause` if that is known: had its program done its work? */
bool attempt_had_finished(const struct attempt *attempt, enum ended_by cause);
/*
 * For a job, which cannot ask a scheduler about each run: how it has ended by its records or the
 * history, even if its folder is still being cleared. Else STATE_PENDING, also for one that is
 * lost.
 */
enum state run_end_on_record(const struct run *run);
void run_set_state(struct run *run, enum state state, enum certainty certainty, const char *reason);
/* Sets the state from `ticket`, `attempts` and what became of the run's job; NULL if not asked. */
void run_status(struct run *run, const struct job_status *job, double now);
/* False if no job was ever asked for. */
bool run_job_ref(const struct run *run, struct job_ref *ref);
/* A second job that waits for it: one in reserve, or as which its live script has submitted itself.
 */
bool run_link_ref(const struct run *run, struct job_ref *ref);
