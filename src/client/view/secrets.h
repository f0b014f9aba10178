/* Keeping tokens and passwords out of what gets passed around. They are known by their names. */
#pragma once

#include "base/json.h"

/* For a run as describe_run_fully gives it: masks them wherever the run repeats them. */
void secrets_mask(json_t *run);
