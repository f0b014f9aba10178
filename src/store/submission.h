/* One submission with all its runs, as the history and the jobs' records have it. */
#pragma once

#include "core/state.h"
#include "store/labels.h"

/* The earlier submissions that have been read for the runs that this one reuses. */
struct origins {
    struct submission **items;
    size_t count;
};

struct submission {
    const struct store *store;
    struct plan plan;
    struct journal journal;
    struct labels labels;
    struct run *runs; /* Run N is runs[N - 1]. */
    bool unsaved;     /* It knows results that the history does not. */
    long edition;     /* Of the history's file, as it was last read or written. */
    /* The text of the runs' attempts, which is most of a large submission: */
    struct spool *saved;
    struct spool *fresh;
    struct origins *origins;
};

#define AUTO_SUBMISSION CLEANUP(submission_free) struct submission

/* For a plan that was just recorded. Takes it over. */
void submission_adopt(struct submission *sub, const struct store *store, struct plan *plan);
/* As plan_grow. `runs` may move. */
int submission_grow(struct submission *sub, json_t *growth, struct error *err);
/*
 * Reads what has been written since. A run keeps its state unless its records have changed. Runs
 * may have been added, and `runs` has then moved.
 */
int submission_refresh(struct submission *sub, struct error *err);
/* The same for one run's attempts. True if they have changed. */
bool submission_refresh_run(struct submission *sub, struct run *run);
void submission_free(struct submission *sub);

/* Adds what its records have beyond the attempts that it knows. */
int run_read_on(struct run *run, const struct plan *plan, struct error *err);
/* If an earlier run has done its work, it has completed. */
bool run_take_reuse(struct run *run, const struct plan *plan);
/* Changes with its ticket and attempts, and is never 0. It is in the store. */
long run_stamp(const struct run *run);

/* A run's settings, with what `resume` has changed. */
json_t *submission_run_settings(const struct submission *sub, long index);
