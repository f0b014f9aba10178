/* A wrapped job from inside: its nodes, and starting something on them. These suit `struct
 * platform`. */
#pragma once

#include "jobs/dispatch.h"

/* `cluster` and `partition` are what the platform calls them here. */
int wrapped_enter(struct allocation *self, struct assignment *run, const char *cluster,
                  const char *partition, struct error *err);
/* What the job knows with no question to anyone. */
struct notice wrapped_notice(void);
enum ended_by wrapped_ended_by(const struct allocation *self, long log_start);
int wrapped_agent_main(struct assignment *run, const struct journal *journal);
void wrapped_worker_step(const struct assignment *request, struct strvec *argv, struct strvec *env);
int wrapped_helper_main(const char *const *argv);
