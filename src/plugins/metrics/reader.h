/*
 * Reads a run's metrics from every source. Each call goes on from where the one before stopped. A
 * file that has been rewritten is read from its start, so values can come twice.
 */
#pragma once

#include "plugins/metrics/source.h"
#include "plugins/metrics/steps.h"

enum {
    USUAL_METRICS = 200, /* It bounds the records of a program that makes up names. */
    MOST_METRICS = 256,  /* Room for those that matter most, and may come late. */
    AXIS_COUNT = 5,
    NO_AXIS = -1
};

/* The names that say where a run is, and not how well it does. The finest comes first. */
extern const char *const metric_axes[AXIS_COUNT + 1];
/* In any case of letters; or NO_AXIS. */
int metric_axis_of(const char *name);

/* One name, at its latest value. */
struct metric {
    struct metric_field latest;
    int source;
    struct strbuf folder; /* Of the file that it came from last. */
    int axis;    /* The one that had been reported last when the name first came with one. */
    double step; /* Along that axis; with none, the count of values. */
    long value_count;
    long attempt;
    double time;           /* Since 1970, or 0 if unknown. */
    struct step_span span; /* In its latest attempt. */
    bool has_range;        /* Of its finite values: */
    double lowest;
    double highest;
    int own_axis;    /* If the name is that of an axis. */
    size_t follower; /* The metric that came after it last time. */
};

/* Zeroed: everything, and of that only whole records. */
struct read_limits {
    bool is_last;    /* Nothing will be read later, so a line that has not ended counts. */
    double deadline; /* On the steady clock. After it, only the tail of each file is read, */
    off_t at_least;  /* unless less than this has been read in all. */
    off_t tail;
    size_t skipped_attempts; /* The logs of so many first attempts are left out. */
    bool is_live;            /* A line that has not ended may yet come right. */
};

/* Zeroed means that nothing has been read. */
struct metric_reader {
    struct read_limits limits;
    void (*on_value)(const struct metric *metric, size_t position, void *context); /* Or NULL. */
    void (*on_bytes)(size_t count, void *context);                                 /* Or NULL. */
    void *context;
    bool only_own;             /* Not what it has from the run that it continues. */
    const json_t *known_files; /* Another reader's `cursors`, to save the search. Or NULL. */
    bool takes_every_name;     /* Also past MOST_METRICS. */
    const char *saved_as;      /* The name of its file, if it keeps a place of its own. */

    struct metric *metrics;
    size_t count;
    struct step_span *spans; /* Of the attempts that have one. */
    size_t span_count;
    json_t *notes;     /* By subject. */
    json_t *bad_lines; /* Their count, by file. */
    json_t *shared;    /* Its keys are names that folders have in common, and so go after these. */
    json_t *configs;   /* By source; see run_config.h. */
    off_t bytes_read;  /* In the latest call. */
    off_t bytes_skipped;
    bool has_gaps; /* Some call has skipped bytes, so the ranges may be too narrow. */

    json_t *positions;       /* In `metrics`, by name. */
    json_t *cursors;         /* By path. */
    json_t *earlier_cursors; /* During a call. Those of files that are gone end with it. */
    struct axis_state {
        double values[AXIS_COUNT];
        int latest; /* Counted from 1. */
    } axes[SOURCE_COUNT];
    const char *objective; /* During a call: the metric that a search goes by. */
    int source;
    const struct metric_scope *scope;
    const struct metric_file *file;
    size_t previous;
    struct metric_row row;
};

#define AUTO_METRIC_READER CLEANUP(metric_reader_free) struct metric_reader

void metric_reader_read(struct metric_reader *reader, const struct metric_run *run);
/* What is reported from now on comes from this file. */
void metric_reader_enter(struct metric_reader *reader, const struct metric_file *file);
/* A metric of that name, which has no value yet. */
struct metric *metric_reader_add(struct metric_reader *reader, const char *name);
void metric_reader_free(struct metric_reader *reader);
