/*
 * One attempt, as the replay of its events. Each event is a JSON object of new facts, and a later
 * fact replaces an earlier one. docs/reference/store.md lists them.
 */
#pragma once

#include "base/record.h"
#include "core/verdict.h"
#include "os/spool.h"

/* The record of a job. It is kept by whoever submits it, in a file that is theirs to write. */
struct job {
    const char *backend;
    const char *cluster;
    const char *job_id;
    json_t *process;     /* Of a local one, as os/process.h names it. */
    const char *token;   /* Finds a job whose id never came back. */
    const char *refusal; /* Why it was not made. */
};

#define JOB_FIELDS(record)                                                                         \
    FIELD_AS("backend", record, job.backend), FIELD_AS("cluster", record, job.cluster),            \
        FIELD_AS("job_id", record, job.job_id), FIELD_AS("process", record, job.process),          \
        FIELD_AS("token", record, job.token)

enum attempt_event {
    EVENT_NONE,
    EVENT_START,
    EVENT_WARNING,
    EVENT_INTERRUPTED,
    EVENT_TRIAL,
    EVENT_END,
    EVENT_SUCCESSOR,
    EVENT_CORRECTION,
    EVENT_TIDIED,
    EVENT_NOTICE,
    EVENT_TRAINING,
    EVENT_RESERVE,
    EVENT_RESUBMISSION,
    EVENT_EXIT,
};

/* A script's submission of itself, as that call recorded it. */
struct resubmission {
    struct job job;
    const char *request; /* A hash of the call. */
    bool needs_success;  /* Of the script's own job, for the new one to start. */
    bool needs_failure;
};

/* One event, or all of an attempt's. Times are Unix seconds. */
struct attempt_facts {
    enum attempt_event event;
    /* From its start: */
    long round;
    struct job job;
    const char *plain_job_id; /* The scheduler's other name for an array's element. */
    const char *partition;
    long log_start; /* Where the job's own log stood. */
    struct strvec hosts;
    struct strvec gpus;
    long ranks_per_node;
    bool script;
    double started;
    long deadline;
    const char *checkpoint; /* Its stamp. */
    json_t *params;         /* If `per_host` has changed them. */
    json_t *point;          /* What a search has given the run; see plan.h. */
    long metrics_start;
    const char *lease;
    const char *worker_lease; /* Under which a worker carries it; see store/worker_jobs.h. */
    const char *own_host;     /* The supervisor's, unless it is the first of `hosts`. */
    long spare_nodes;         /* That the job holds beside `hosts`. */
    double job_eligible;
    double job_started;
    bool keeps_reserve; /* Jobs may be waiting that have not been asked to carry the run on. */
    /* On the way: */
    double lease_wait;  /* Seconds, for an earlier attempt to be surely over. */
    double training_at; /* When the set-up ended. */
    double warned_at;
    json_t *trial; /* The next for `trials`. */
    json_t *trials;
    json_t *trial_stats;
    struct resubmission resubmission;
    /* From its end: */
    enum ended_by ended_by;
    enum verdict verdict;
    const char *reason;
    bool caveat; /* The reason is worth showing even if the run has completed. */
    double ended;
    double stopped_at; /* The step at which it fell behind. */
    struct optional exit_code;
    bool warned;
    bool idle;
    bool stays;      /* It continues in the same allocation. */
    bool is_retry;   /* It continues in another, and that uses one of its retries. */
    double saved_at; /* The time of the newest checkpoint. */
    long outputs;    /* If it has completed; see snapshot/outputs.h. */
    bool tidying;
    bool lingers; /* Something of it, or of an earlier attempt, is not known to have stopped. */
    struct strvec bad_hosts;
    json_t *host_faults;   /* The cause for each of them, by name. */
    struct strvec notices; /* About its folder, for the user. */
    json_t *nodes;
    json_t *failure;
    json_t *last_lines;
    json_t *blocked;
    json_t *metrics;
    json_t *metric_notes;
    json_t *metric_ranges;
    json_t *config;
    /* A fresh job that waits for this one: in reserve, until the run is handed over to it. */
    struct job next;
    double handed_over;
    bool linked;            /* The script made that job, by submitting itself. */
    const char *unfollowed; /* A job that it made so, but which runs without stint. */

    json_t *source; /* What all this borrows from, if it was read. */
};

#define AUTO_FACTS CLEANUP(attempt_facts_free) struct attempt_facts

struct attempt {
    long number;
    long round;
    enum ended_by ended_by; /* May be known before the verdict. */
    enum verdict verdict;
    bool tidying; /* The verdict stands, but its supervisor is still clearing the run's folder. */
    bool has_remarks; /* A warning, a caveat or notices. Most have none, and need not be parsed. */
    bool is_spooled;  /* A submission keeps its runs' attempts so. A supervisor's never are. */
    union {
        struct strbuf stored;   /* JSON Lines: parsed, it would cost ten times the memory. */
        struct spooled spooled; /* One object. */
    };
};

void attempt_free(struct attempt *attempt);
/* Adds the events in a piece of JSON Lines, and leaves all that is stored as one object. */
void attempt_replay(struct attempt *attempt, const char *text, size_t length);
/* Reads an attempt as the history keeps it, from a scan of `text`, which is the bytes of `piece`.
 */
void attempt_restore(struct attempt *attempt, struct json_scan *scan, const char *text,
                     struct spooled piece);
/* Frees the memory of an attempt that has been replayed. */
void attempt_put_away(struct attempt *attempt, struct spool **spool);
void attempt_take_back(struct attempt *attempt);
/* Such an attempt, or a restored one, as one JSON object. Absent if the disk fails. */
struct json_span attempt_text(const struct attempt *attempt, struct spool_window *window);
/* For a scan inside that text. It may pass over all but its standing, times, params and metrics. */
bool attempt_scan_member(struct json_scan *scan, struct json_span *key, struct json_span *value);
size_t attempt_length(const struct attempt *attempt);
/* Adds an event, and its line to `written`, in constant time. */
void attempt_add(struct attempt *attempt, const struct attempt_facts *event,
                 struct strbuf *written);
/* Nothing more will be added to it. */
bool attempt_is_closed(const struct attempt *attempt);
/* All zero for NULL. */
struct attempt_facts attempt_facts(const struct attempt *attempt);
/* Only the facts of these keys, for a fraction of the cost. `trial_stats` needs `trials`. */
struct attempt_facts attempt_some_facts(const struct attempt *attempt, const char *const *keys);
/* The key of a member that is named like it. A misspelt one does not compile. */
#define FACT_KEY(member) (&#member[0 * offsetof(struct attempt_facts, member)])
void attempt_facts_free(struct attempt_facts *facts);
/* For one that has completed: its reason is worth reading, since work may be missing. */
bool attempt_has_caveat(const struct attempt *attempt);
bool attempt_has_handed_over(const struct attempt_facts *facts);
bool attempt_may_linger(const struct attempt_facts *facts);
/* The nodes that had an agent, and so logs. Under an existing script that is only the first. */
long attempt_agent_count(const struct attempt_facts *facts);

/* A run's attempts, in order. */
struct attempts {
    struct attempt *items;
    size_t count;
};

void attempts_free(struct attempts *attempts);
/* Adds an attempt as the history keeps it. */
void attempts_add_kept(struct attempts *attempts, const json_t *kept);
/* NULL if there is none. */
struct attempt *attempts_last(const struct attempts *attempts);
/* Fills in the counts that the caps depend on, for the last attempt of `round`. */
void attempts_count_into(const struct attempts *attempts, long round, bool last_was_idle,
                         struct attempt_end *end);
