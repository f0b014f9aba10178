/* One attempt, from starting its agents until nothing of it is left. */
#pragma once

#include "exec/supervise/findings.h"
#include "exec/supervise/supervisor.h"

/* Seconds from TERM to KILL, for ranks that have nothing to save. */
#define FAILURE_GRACE 0.5

struct watch;

/* It borrows from the allocation. */
struct begin attempt_begin(const struct supervisor *self);
void watch_attempt(struct supervisor *self, struct findings *found);

/* For hooks. Ranks that have all ended by themselves have done their work, and are not warned. */
void watch_warn(struct watch *watch, enum ended_by cause);
/* TERM, and KILL after `grace`; unless the attempt is being stopped already. */
void watch_stop(struct watch *watch, double grace);
bool watch_is_stopping(const struct watch *watch);
/* From then on, no agent is waited for. */
void watch_give_up(struct watch *watch, double at);
