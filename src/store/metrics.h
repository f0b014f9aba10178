/* The JSON lines that a program appends to $STINT_METRICS_FILE. */
#pragma once

#include "model/attempt.h"

char *metrics_path(const char *records);
/* The latest value of each metric. NaN and the infinities are the strings "NaN", "Infinity" and
 * "-Infinity". */
json_t *metrics_latest(const char *records, const json_t *settings,
                       const struct attempts *attempts);
