/* Runs and submissions as the JSON that scripts read. Keys are added, never renamed or removed. */
#pragma once

#include "store/results.h"

/* NULL if its `dir` has passed to another run. */
char *describe_folder(const struct submission *sub, const struct run *run);
json_t *describe_run(const struct submission *sub, const struct run *run);
/* Adds what `show` has beyond `ls`: settings, code, the scheduler's call and advice. */
void describe_run_fully(json_t *object, const struct submission *sub, const struct run *run);
json_t *describe_submission(long id, const json_t *head, const struct tally *tally,
                            const struct labels *labels);
/* Just the "attempts" of a run's description. */
json_t *describe_attempts(const struct submission *sub, const struct run *run);
