/* A part of a run's logs, as `logs` prints them, for the page. */
#pragma once

#include "store/submission.h"

/* {text, is_cut}: the last `most` lines, or with `wanted` the first that have it, in any case. */
json_t *log_excerpt(const struct submission *sub, const struct run *run, long most,
                    const char *wanted);
