/* Finding a run's `metrics` patterns in its logs. */
#pragma once

#include "model/attempt.h"
#include "model/metric_pattern.h"

struct log_metric {
    const char *name;
    struct metric_pattern pattern;
    bool settled; /* The caller wants no more values of it. */
    bool matched; /* In the latest line. */
    double value;
};

struct log_metrics {
    struct log_metric *items;
    size_t count;
};

#define AUTO_LOG_METRICS CLEANUP(log_metrics_free) struct log_metrics

/* The names point into `settings`. */
struct log_metrics log_metrics_new(const json_t *settings);
void log_metrics_free(struct log_metrics *metrics);
/*
 * Tries the patterns that are not settled on one line, which loses its colours. True if any fits.
 */
bool log_metrics_match(struct log_metrics *metrics, char *line);
/* The logs to search, in order: the first rank's, then the last's, where some frameworks report. */
void log_metrics_paths(const char *records, const struct attempt *attempt, struct strvec *paths);
