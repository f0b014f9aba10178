/* From tasks that need one another to a plan's stages. `stages` lists each one's layers. */
#pragma once

#include "config/config.h"

/* `task` and all that it needs, each after what it needs. Refuses cycles and unknown names. */
int stages_order(const struct config *config, const char *task, struct strvec *order,
                 struct error *err);
/* The flags that hold for an earlier stage too: parameters, variables, code, and where it runs. */
json_t *stages_shared_flags(const json_t *flags, const json_t *task);
/* Refuses a parameter in `given` that no task declares. A bare command takes any. */
int stages_check_declared(const json_t *stages, const json_t *given, struct error *err);
/* The command line's cases replace those of the first stage that takes one of their names. */
void stages_place_cases(json_t *stages);
/* Gives each stage of a pipeline its parameters: its own, and those of the stages that it needs. */
int stages_flow(json_t *stages, struct error *err);
/* The layers of the stage that runs this task, or NULL. */
const json_t *stages_find(const json_t *stages, const char *name);
