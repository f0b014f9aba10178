/* A job from inside: what its wrapper must know, and what becomes of it. */
#pragma once

#include "jobs/dispatch.h"
#include "platform/wrapper/wrapper.h"

extern const struct wrapping pbs_wrapping;

long pbs_own_element(void);
int pbs_enter(struct allocation *self, struct assignment *run, const struct journal *journal,
              const struct grant *grant, struct error *err);
struct notice pbs_poll(const struct allocation *self, double timeout);
void pbs_hand_over(const struct allocation *self, const char *job_id,
                   const struct next_nodes *nodes);
void pbs_slot_env(struct strvec *env, const struct assignment *run, long cpus);
