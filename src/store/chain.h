/*
 * A script that submits itself again is a chain of jobs, each a link and an attempt of one run.
 * A link's settings lie in the run's records, under the token of its job.
 */
#pragma once

#include "core/attempt.h"
#include "store/assignment.h"

int chain_save_link(const struct assignment *run, const char *token, const json_t *settings,
                    struct error *err);
/* Lays a link's settings on the run. */
void chain_apply(struct assignment *run, const json_t *settings);
/* The same for the latest link that the attempts have handed over to, if there is one. */
int chain_apply_latest(struct assignment *run, const struct attempts *attempts, struct error *err);
/*
 * The facts of the attempt, among those that the last one's job has had, in which the script last
 * submitted itself. All zero if it has not.
 */
struct attempt_facts chain_resubmitter(const struct attempts *attempts);
