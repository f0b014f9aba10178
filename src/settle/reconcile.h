/* Squares a submission's records with what the scheduler says. */
#pragma once

#include "backend/backend.h"
#include "store/submission.h"

/*
 * Asks about the runs that are not known to have ended. Call results_save to keep what was found.
 */
void submission_reconcile(struct submission *sub, struct scheduler_cache *answers);
/* Runs `notify` for the runs that have ended without a supervisor to do it. Part of reconciling. */
void submission_settle_notices(struct submission *sub);
/* Loads, reconciles and saves. */
int submission_open(struct submission *sub, struct scheduler_cache *answers, long id,
                    struct error *err);

/* Its submitter died or gave up part-way, and nobody has resumed or cancelled it since. */
bool submission_was_interrupted(const struct store *store, long id, const json_t *head);
/* A live run, or a lost one whose record may only be late. */
bool run_may_go_on(const struct run *run);
