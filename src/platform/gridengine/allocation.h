/* A job from inside: what its wrapper must know, and what becomes of it. */
#pragma once

#include "jobs/dispatch.h"
#include "platform/wrapper/wrapper.h"

enum {
    REQUEUE_STATUS = 99
};

extern const struct wrapping grid_wrapping;

long grid_own_element(void);
int grid_enter(struct allocation *self, struct assignment *run, const struct journal *journal,
               const struct grant *grant, struct error *err);
struct notice grid_poll(const struct allocation *self, double timeout);
bool grid_node_is_lost(const char *hosts, bool given_up);
/* Lets the job be requeued as its command exits with REQUEUE_STATUS, unless the site forbids it. */
enum requeue_result grid_requeue(const struct allocation *self);
void grid_hand_over(const struct allocation *self, const char *job_id,
                    const struct next_nodes *nodes);
