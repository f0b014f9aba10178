/* Parameters in Hydra's words: all of them for a program that uses it, and the space of a search.
 */
#pragma once

#include "base/error.h"
#include "base/json.h"

/*
 * Whether a submission is either shows only in all its `stages`. So the parameters of one stage's
 * `layers` are read once more then, from the text that `places` has kept. The project is for glob.
 */
int params_read_for_hydra(json_t *layers, const json_t *stages, const json_t *places,
                          const char *project, struct error *err);
