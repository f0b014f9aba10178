/*
 * Can the nodes use the store and the run folder? A run's own job could not say, since it needs
 * both to start and to report. So this job needs no files, and answers with its exit status.
 */
#pragma once

#include "backend/backend.h"

enum sight {
    SIGHT_FINE,
    SIGHT_NO_STORE,
    SIGHT_STORE_NOEXEC,
    SIGHT_NO_RUNS,
    SIGHT_RUNS_READ_ONLY,
    SIGHT_UNKNOWN, /* With `err` set. */
};

struct sight_request {
    const json_t *settings;
    const char *runs_dir;
    double patience; /* Seconds. */
    int interrupts;  /* A descriptor on which Ctrl-C arrives. */
};

/* Slurm's own opinion of the request, which submits nothing. */
int slurm_test_request(const json_t *settings, struct error *err);
enum sight slurm_test_sight(struct inquiry *inquiry, const struct sight_request *request,
                            struct error *err);
