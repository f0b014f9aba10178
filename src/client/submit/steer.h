/*
 * Steering runs that wait. It goes in the journal, which workers obey. A run with a job of its own
 * is also steered through its scheduler, or gets a new job where that cannot be done.
 */
#pragma once

#include "client/submit/round.h"

/* In each, `sub` has been observed, and `steered` receives those of `runs` that it applied to. */
int submission_hold(struct submission *sub, const struct ranges *runs,
                    struct scheduler_cache *answers, struct ranges *steered, struct error *err);
int submission_release(struct submission *sub, const struct ranges *runs,
                       struct scheduler_cache *answers, struct ranges *steered, struct error *err);
/* `places` are those of the `changes`, for messages. */
int submission_update(struct submission *sub, const struct ranges *runs, json_t *changes,
                      const json_t *places, struct scheduler_cache *answers, struct ranges *steered,
                      struct error *err);
