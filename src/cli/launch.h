/* What `run`, `submit` and `rerun` do once they have a plan. */
#pragma once

#include "cli/cli.h"

/*
 * Takes `plan` over. With `attended`, it streams the output and waits. Returns as a command's main
 * does.
 */
int launch_plan(struct invocation *call, struct plan *plan, bool attended, struct error *err);
/* The same, with the plan that the command line and stint.yaml describe. */
int launch_from_arguments(struct invocation *call, bool attended, struct error *err);
