/*
 * What the runs of one stage know of each other, as the replay of numbered entries. Each entry was
 * decided on all those before it. Pure.
 */
#pragma once

#include "core/verdict.h"
#include "plugins/search/halving.h"
#include "plugins/search/sampler.h"

enum {
    SILENT_RUNS = 3 /* So many that end without the metric end the search. */
};

enum study_event {
    STUDY_NONE,
    STUDY_START,
    STUDY_RUNG,
    STUDY_END,
};

struct study_entry {
    enum study_event event;
    long run;
    long attempt;
    long round;
    double time;
    /* At a start: */
    json_t *point; /* With the run's first. */
    double rate;   /* What an hour of it takes from the budget. */
    double deadline;
    /* At a rung, and at an end: */
    json_t *value; /* As metric_number writes it; NULL if the metric has not appeared. */
    double step;
    long rung;
    bool stops;
    enum verdict verdict;
};

/* One run. Zeroed means that nothing is known. It holds no pointer, so it is cached as it is. */
struct sample {
    long run;
    long attempt;
    long round;
    long verdict;
    long has_value;
    double loss;
    double step;
    long rung_count;
    double rung_losses[MOST_RUNGS];
    long stopped_in; /* The round in which it fell behind, or 0. */
    long stopped_rung;
    double hours; /* Of its attempts that have ended. */
    double since; /* These three are of one that has not. */
    double deadline;
    double rate;
};

struct study {
    struct search search;
    struct space space;
    long entries;
    struct sample *samples;
    double *points; /* By sample. */
    size_t count;
};

#define AUTO_STUDY CLEANUP(study_free) struct study

/* Empty. It borrows `settings`. */
struct study study_new(const json_t *settings);
void study_free(struct study *study);
json_t *study_entry_write(const struct study_entry *entry);
/* Takes in the next entry. One that is damaged or NULL only counts. */
void study_replay(struct study *study, const json_t *written);

/* NULL if the run has never started. */
const struct sample *study_find(const struct study *study, long run);
json_t *study_params(const struct study *study, const struct sample *sample);
/* A new point, as an entry has it. */
json_t *study_draw(const struct study *study, long run);
/* Should the run end, now that it has reached its next rung with this loss, at this step? */
bool study_stops(const struct study *study, const struct sample *sample, double loss, double step);
double study_hours(const struct study *study, double now);
/* One of the runs that show that the metric never appears, by those of `round` on. Or NULL. */
const struct sample *study_silent_run(const struct study *study, long round);
