/* Runs and submissions in plain words. Every result is the caller's to free. */
#pragma once

#include "store/results.h"

/* "4 completed, 2 failed"; for a single run, just its state. */
char *tally_in_words(const struct tally *tally);
/* "run 42.3" or "runs 42.1-4,7". */
char *runs_in_words(long id, const struct ranges *runs);
/* "lr=0.1 seed=3" */
char *params_in_words(const json_t *params);
/* A number to six digits, or a string as it is; "" for NULL. */
char *metric_in_words(const json_t *value);
/* The same for a number as JSON writes it. */
char *number_in_six_digits(const char *json);
char *run_id(const struct submission *sub, long index);
char *run_name(const struct submission *sub, long index);
/* "failed: rank 3 exited 3" */
char *run_outcome(const struct run *run);
/* The command that would help, or NULL if there is nothing to do. `alike` may name several runs. */
char *run_next_step(const struct submission *sub, const struct run *run, const char *alike);
/* "was preempted; it continues" for an ended attempt's facts; NULL while it has no verdict. */
char *attempt_outcome(const struct attempt_facts *facts);
/* The seconds that its attempts have run. */
double run_elapsed(const struct run *run);
/* Does the reason of a completed run say more than that it exited 0? */
bool run_has_caveat(const struct run *run);
