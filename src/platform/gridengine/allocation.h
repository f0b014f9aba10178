/* A job from inside: its nodes, starting something on them, and what becomes of it. */
#pragma once

#include "jobs/dispatch.h"

#define STEP_ROLE "internal-gridengine-step"
#define TASK_ROLE "internal-gridengine-task"

long grid_own_element(void);
int grid_enter(struct allocation *self, struct assignment *run, const struct journal *journal,
               const struct grant *grant, struct error *err);
struct notice grid_poll(const struct allocation *self, double timeout);
enum ended_by grid_ended_by(const struct allocation *self, long log_start);
bool grid_node_is_lost(const char *hosts, bool given_up);
enum requeue_result grid_requeue(const struct allocation *self);
void grid_hand_over(const struct allocation *self, const char *job_id,
                    const struct next_nodes *nodes);
int grid_agent_main(struct assignment *run, const struct journal *journal);
void grid_worker_step(const struct assignment *request, struct strvec *argv, struct strvec *env);
/* Runs `command` on each host of `list`, with a copy of our input. The first failure ends the rest.
 */
int grid_step_main(const char *list, const char *const *command);
/* Its part on one host. */
int grid_task_main(const char *path);
