/* A run's logs for reading: attempt after attempt, with the ranks merged and lines kept whole. */
#pragma once

#include <stdio.h>

#include "store/log_reader.h"
#include "store/submission.h"

struct log_options {
    long rank;    /* Or ALL_RANKS. */
    long attempt; /* 0 for all. */
    FILE *out;    /* NULL for standard output. */
    bool one_node;
    long node;
    bool hidden[LOG_STREAMS];
    bool as_streams; /* Standard error and stint's notes go to standard error. */
    bool as_json;    /* An array with an object for each line. */
    bool name_runs;  /* There are several, so each line says whose it is. */
    bool follow;
    struct optional tail; /* Of what a run has when its view is opened, only so many lines. */
    size_t lines_printed;
};

struct log_view;

struct log_view *log_view_open(const struct submission *sub, const struct run *run,
                               struct log_options *options);
/* Prints what is new. */
void log_view_update(struct log_view *view);
/* Also prints what was held back for want of a newline. */
void log_view_close(struct log_view *view);
