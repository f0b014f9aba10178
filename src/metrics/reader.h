/* Reads a run's metrics from every source. Each call goes on from where the one before stopped. */
#pragma once

#include "metrics/source.h"

/* Of one run. It bounds the records of a program that makes up a name for every step. */
enum {
    MOST_METRICS = 200,
    AXIS_COUNT = 5,
    NO_AXIS = -1
};

/* The names that say where a run is, and not how well it does. The finest comes first. */
extern const char *const metric_axes[AXIS_COUNT + 1];

/* One name, at its latest value. */
struct metric {
    struct metric_field latest;
    int source;  /* Of those that have the name, the first in the table. */
    int axis;    /* The one that had been reported last when the name first came. */
    double step; /* Along that axis; with none, the count of values. */
    long attempt;
};

/* Zeroed means that nothing has been read. */
struct metric_reader {
    off_t most; /* If set, only so many bytes at the end of each file are read. */
    void (*listener)(const struct metric *metric, size_t position, void *context); /* Or NULL. */
    void *context;
    struct metric *metrics;
    size_t count;

    json_t *positions; /* In `metrics`, by name. */
    json_t *cursors;   /* By path. */
    struct axis_state {
        double values[AXIS_COUNT];
        int latest;
    } * axes; /* For each source. */
    int source;
    struct metric_row row;
};

#define AUTO_METRIC_READER CLEANUP(metric_reader_free) struct metric_reader

void metric_reader_read(struct metric_reader *reader, const struct metric_run *run);
void metric_reader_free(struct metric_reader *reader);
