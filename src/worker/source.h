/* Where a worker's runs come from: those of one round, each when what it needs has completed. */
#pragma once

#include "store/submission.h"

/* What a job has been told to carry. */
struct order {
    const struct store *store;
    const struct plan *plan;
    struct journal *journal;
    long round;
    struct ranges runs;
};

struct run_source;

/* With `vetted`, a scheduler has already waited for the runs' needs. */
struct run_source *source_open(const struct order *order, bool vetted);
void source_close(struct run_source *source);
/* The first run that could start now, or 0. It stays the first until it is taken. */
long source_next(struct run_source *source);
void source_take(struct run_source *source, long index);
/* `status` is its supervisor's exit status. */
void source_ended(struct run_source *source, long index, int status);
/* Looks whether runs of other workers, for which ours wait, have ended. It may ask a scheduler. */
void source_look_around(struct run_source *source);
/* Every run has been taken, or can never start. */
bool source_is_spent(const struct run_source *source);
