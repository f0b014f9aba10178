/* What follows an attempt. Pure: the caller gathers the facts and acts on the verdict. */
#pragma once

#include "base/json.h"
#include "core/ended_by.h"

enum {
    EXIT_CONTINUE = 75,
    IDLE_ATTEMPT_LIMIT = 3,
    DEFAULT_MAX_ATTEMPTS = 100
};

enum verdict {
    VERDICT_NONE,
    VERDICT_CONTINUE, /* In a new allocation. */
    VERDICT_RETRY,    /* In this one. */
    VERDICT_COMPLETED,
    VERDICT_FAILED,
    VERDICT_TIMEOUT,
    VERDICT_CANCELLED,
    VERDICT_OUT_OF_ATTEMPTS,
    VERDICT_NO_PROGRESS,
    VERDICT_STOPPED,
};

struct policy {
    bool resumable;
    bool no_requeue; /* An existing script has said that it must not start again. */
    bool checks_steps;
    long retries;
    long max_attempts;
    double time_limit; /* Seconds, as is `stall`; 0 for none. */
    double stall;
};

struct attempt_end {
    bool cancelled;
    bool fell_behind; /* By `early_stop`. */
    bool asked;
    bool preempted;
    bool node_failed;
    bool requeued;
    bool displaced;   /* The worker that carried it had to go. */
    bool linked;      /* An existing script has submitted its own successor, which is ours. */
    bool resubmitted; /* The same, but that job runs without us. */
    bool time_limit;
    bool stalled;
    bool warned;
    bool out_of_memory;
    bool starts_over; /* At the same step as the attempts before it. */
    bool gets_more;   /* Of the memory or time that it ran out of. */
    int exit_code;
    /* Since the run was last submitted or resumed: */
    long attempts; /* This one included. */
    long retries_used;
    long idle_attempts; /* In a row, up to this one, that left the checkpoint unchanged. */
};

struct policy policy_from_settings(const json_t *settings);
enum verdict verdict_after(const struct policy *policy, const struct attempt_end *end);
enum ended_by ended_by_of(const struct attempt_end *end);
/* Sets the fact that `cause` stands for. */
void attempt_end_add(struct attempt_end *end, enum ended_by cause);
bool verdict_is_final(enum verdict verdict);

/* As in records and JSON. */
extern const char *const ended_by_names[];
extern const char *const verdict_names[];
