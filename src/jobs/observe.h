/* The state of a submission's runs, by their records and their schedulers. It adds no record. */
#pragma once

#include "jobs/dispatch.h"
#include "store/results.h"

/* Asks about the runs that are not known to have ended. */
void submission_observe(struct submission *sub, struct scheduler_cache *answers);
/* Its submitter died or gave up part-way, and nobody has resumed or cancelled it since. */
bool submission_was_interrupted(const struct store *store, long id, const json_t *head);
/* A live run, or a lost one whose record may only be late. */
bool run_may_go_on(const struct run *run);
