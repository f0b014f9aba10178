/*
 * The history's copy of what jobs have recorded, so that it outlives a purge of `runs_dir`. Anyone
 * may replace it, but first takes in the ends that others have saved since it was read.
 */
#pragma once

#include "store/submission.h"

struct tally {
    long counts[STATE_COUNT];
    long stale;
};

/* Asks no scheduler; jobs/observe.h does that. */
int submission_load(struct submission *sub, const struct store *store, long id, struct error *err);
/* Gives a new run what its line of that file says, unless that is damaged. It keeps nothing of the
 * file open. */
void results_read_line(struct run *run, const char *text);
/* Does nothing if there is nothing new. A failure is harmless, and is not reported. */
void results_save(struct submission *sub);
/* Both of those, for a job. The store may be read-only there. */
void results_update(const struct store *store, long id);
/* Where the history keeps the entries of a stage's study, a line each. */
char *results_study_path(const struct store *store, const struct plan *plan, size_t stage);

/*
 * The submission whose run did the work of run *index, which becomes that run's. Mostly it is
 * `sub`. Threads may ask about a run that has been asked about before.
 */
const struct submission *submission_origin(const struct submission *sub, long *index);

/* `runs` may be NULL for all of them. */
struct tally submission_tally(const struct submission *sub, const struct ranges *runs);
/* The counts of a submission that has wholly ended, without reading its runs. False otherwise. */
bool results_load_tally(const struct store *store, long id, struct tally *tally);
