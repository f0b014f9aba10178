/*
 * How the workers of this machine share it without a daemon. A file on a local disk lists them in
 * the order of their arrival, each with what its runs hold and what its next run wants. Entries of
 * dead processes do not count, so a kill or a reboot leaves nothing to repair.
 */
#pragma once

#include "jobs/slots.h"
#include "store/store.h"

/* Submission 0 is a shell, which takes GPUs but no CPUs. NULL on failure. */
struct slots *ledger_open(const struct store *store, long submission, struct error *err);

/* "; WHO has GPU 0" for each GPU that this worker waits for others to leave. The caller frees it.
 */
char *ledger_describe_blockers(const struct store *store, const json_t *process);

/* {cpus, gpus: {ID: WHO}} */
json_t *ledger_describe_holds(const struct store *store);
/* For a shell: takes its turn with the workers, which then leave these alone until this process
 * ends. */
int ledger_await_gpus(struct slots *slots, const struct store *store, const json_t *settings,
                      struct strvec *ids, struct error *err);

/* What a worker has of a cluster's job, which it shares with that job's other workers. */
struct capacity {
    const char *job_id;
    bool of_nodes; /* Its places are the job's nodes, and not this node's CPUs. */
    long places;
    long slots;
    bool heeds_types; /* With no job. On the user's own machine, any GPU does for any type. */
};

struct slots *ledger_open_in_job(const struct store *store, long submission,
                                 struct capacity capacity, struct error *err);
