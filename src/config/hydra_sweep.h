/* Hydra's ways to write a sweep: commas, choice, range and glob, and the functions around them. */
#pragma once

#include "base/error.h"
#include "base/strvec.h"
#include "core/hydra.h"

struct hydra_use {
    const char *project; /* glob looks below it for the folder of a config group. */
    bool is_for_hydra;   /* The program reads the values with Hydra. */
    bool draws; /* Intervals and ranges become distributions, as in Hydra's Optuna sweeper. */
};

bool hydra_is_sweep(const struct hydra_value *value);
/* Adds the values that `value` stands for, as the program takes them. What is no sweep is one. */
int hydra_expand(const struct hydra_value *value, const char *name, const struct hydra_use *use,
                 struct strvec *values, struct error *err);
