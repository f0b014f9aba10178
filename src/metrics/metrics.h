/*
 * A run's metrics: the JSON lines that it appends to $STINT_METRICS_FILE, and what its `metrics`
 * patterns find in its output. Where both have a name, the file wins.
 */
#pragma once

#include "model/attempt.h"

/* Of one run. It bounds the records of a program that makes up a name for every step. */
enum {
    MOST_METRICS = 200
};

char *metrics_path(const char *records);
/*
 * The latest value of each metric, over all attempts. NaN and the infinities are the strings "NaN",
 * "Infinity" and "-Infinity". This one is for the record, and searches far back.
 */
json_t *metrics_latest(const char *records, const json_t *settings,
                       const struct attempts *attempts);
/* The same for a listing, which reads only the ends of the files. */
json_t *metrics_recent(const char *records, const json_t *settings,
                       const struct attempts *attempts);
