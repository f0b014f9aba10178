/* The latest value of each of a run's metrics, over all its attempts. */
#pragma once

#include "plugins/metrics/json_line.h"
#include "plugins/metrics/run.h"

struct metric_summary {
    json_t *values; /* By name; see metric_number. */
    json_t *notes;  /* Sentences on what could not be read. */
    json_t *config; /* From metrics_latest, if it is other than the recorded one. */
    json_t *ranges; /* From metrics_latest, if it has read everything: [lowest, highest] by name,
                       where that says more than the value. */
};

#define AUTO_METRIC_SUMMARY CLEANUP(metric_summary_free) struct metric_summary

void metric_summary_free(struct metric_summary *summary);
/* For the supervisor, now and then: reads on, so that little is left for the other two. */
void metrics_keep_up(const struct metric_run *run);
/* For the supervisor, once the program is gone. */
struct metric_summary metrics_latest(const struct metric_run *run);
/*
 * For a listing. It writes nothing, and reads only a little, and only while an attempt is open.
 * With patterns that were given afterwards it reads everything.
 */
struct metric_summary metrics_recent(const struct metric_run *run);
/* Texts by dotted name. It reads as little. */
json_t *metrics_config(const struct metric_run *run);
