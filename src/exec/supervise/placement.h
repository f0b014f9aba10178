/* Which of its job's nodes a run works on, and whether its next attempt can stay in that job. */
#pragma once

#include "exec/supervise/findings.h"
#include "exec/supervise/supervisor.h"

/* Gives the supervisor an allocation that has just the working nodes of `job`. */
void placement_open(struct supervisor *self, const struct allocation *job);
void placement_close(struct supervisor *self);
/*
 * For an attempt that the run goes on from: makes the job ready for the next one, with spares in
 * place of bad nodes. False if that one needs a new allocation.
 */
bool placement_stay(struct supervisor *self, const struct findings *found, enum verdict verdict);
/* Those that have neither ranks nor a known fault. */
void placement_idle_spares(const struct supervisor *self, struct strvec *hosts);
/* For the run's next job. The caller frees `avoided`. */
struct next_nodes placement_next_nodes(const struct supervisor *self);
