/*
 * Can the nodes use the store and the run folder? A run's own job could not say, since it needs
 * both to start and to report. So this job needs no files, and answers with its exit status.
 */
#pragma once

#include "jobs/dispatch.h"

enum disk_check {
    DISK_FINE,
    DISK_NO_STORE,
    DISK_STORE_NOEXEC,
    DISK_NO_RUNS,
    DISK_RUNS_READ_ONLY,
    DISK_UNKNOWN, /* With `err` set. */
};

struct disk_check_request {
    const json_t *settings;
    const char *runs_dir;
    double patience; /* Seconds. */
    int interrupts;  /* A descriptor on which Ctrl-C arrives. */
};

enum disk_check check_shared_disk(struct scheduler_cache *answers,
                                  const struct disk_check_request *request, struct error *err);
