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

/* The settings of `old` under new flags. `runs` picks some of its only stage; NULL takes all. */
int plan_from_earlier(struct plan *plan, const struct plan *old, const struct ranges *runs,
                      const struct config *config, const struct arguments *args, struct error *err);
/* For --from: the stage that has the task of these runs gets their parameters, and no others. */
int plan_narrow(struct plan *plan, const struct plan *old, const struct ranges *runs,
                struct error *err);
/* Lays new flags, which have no parameters, on the stage of run `index`. */
int plan_override(struct plan *plan, long index, const struct config *config,
                  const struct arguments *args, struct error *err);

/* The task of `old` with today's configuration and the same flags. NULL if it is gone. */
json_t *settings_today(const struct plan *old, const struct config *config, struct error *err);
/* The defaults and that profile, or the usual one, with a backend. */
json_t *settings_of_profile(struct config *config, const char *name);
