/* From the configuration and a command line to a checked plan, with no store or scheduler. */
#pragma once

#include "config/config.h"
#include "config/flags.h"
#include "core/plan.h"

/* A task, a bare command or a --commands list. */
int plan_from_arguments(struct plan *plan, const struct config *config,
                        const struct arguments *args, struct error *err);

/* The host that such a plan is for, or NULL. Nothing is checked. */
const char *host_from_arguments(const struct config *config, const struct arguments *args);

/* The same code and settings as `old`, under new flags. `index` picks one run; 0 takes all. */
int plan_from_earlier(struct plan *plan, const struct plan *old, long index,
                      const struct config *config, const struct arguments *args, struct error *err);

/* The task of `old` with today's configuration and the same flags. NULL if it is gone. */
json_t *settings_today(const struct plan *old, const struct config *config, struct error *err);
/* The one that the profile, or else $STINT_PROFILE, names; failing that, the one at hand. */
const struct platform *platform_of_profile(struct config *config, const char *name);
