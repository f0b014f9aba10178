/* What `run`, `submit` and `rerun` do once they have a plan. */
#pragma once

#include "client/cli/cli.h"

/* Takes `plan` over, and returns as a main does. `attended` streams the output and waits. */
int launch_plan(struct invocation *call, struct plan *plan, bool attended, struct error *err);
/* The same, with the plan that the command line and stint.yaml describe. */
int launch_from_arguments(struct invocation *call, bool attended, struct error *err);
/* What --dry-run prints of the runs. */
void print_planned(const struct plan *plan, const struct ranges *runs, bool as_json);

/* An option of `rerun` that only stint sets: print the plan whose code is to be sent. */
#define OPTION_TO_FREEZE "to-freeze"
/* Another: print plan_expected_wait, and submit nothing. */
#define OPTION_EXPECT "expect"
/* Seconds until the plan's last stage could start if nothing came before it, or -1. */
long plan_expected_wait(const struct plan *plan, struct scheduler_cache *answers,
                        struct error *err);
