/* The latest value of each of a run's metrics, over all its attempts, as JSON. */
#pragma once

#include "metrics/json_line.h"

/* For the record. It searches far back. */
json_t *metrics_latest(const char *records, const json_t *settings,
                       const struct attempts *attempts);
/* For a listing. It reads only the ends of the files, and those only while an attempt is open. */
json_t *metrics_recent(const char *records, const json_t *settings,
                       const struct attempts *attempts);

/* NaN and the infinities become the strings "NaN", "Infinity" and "-Infinity". */
json_t *metric_number(double value);
/* The other way. False for anything else. */
bool metric_as_number(const json_t *value, double *number);
