/* Hydra's ways to write a sweep: commas, choice, range and glob, and the functions around them. */
#pragma once

#include "base/error.h"
#include "base/strvec.h"
#include "core/hydra.h"

/*
 * Adds the values that `value` stands for, each as Hydra reads it. What is no sweep is one value.
 * glob looks below `project` for the folder of the config group that `name` names.
 */
int hydra_expand(const struct hydra_value *value, const char *name, const char *project,
                 struct strvec *values, struct error *err);
