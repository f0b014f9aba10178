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
    STUDY_FOLLOW, /* It is stopped because another run of its point has been. */
};

struct study_entry {
    enum study_event event;
    long run;
    long attempt;
    long round;
    double time;
    /* At a start: */
    json_t *point;  /* With the run's first. */
    long space;     /* That the point is of; see struct study. */
    json_t *params; /* All the run's, unless that is the first space. */
    long leader;    /* Under `mean_over`: the first run of its point, */
    long peers;     /* and how many that has. */
    bool is_spared; /* It was stopped, and has been resumed. */
    double rate;    /* What an hour of it takes from the budget. */
    double deadline;
    /* At a rung, and at an end: */
    /* As metric_number writes it, or a list of those; NULL if a metric has not appeared. */
    json_t *value;
    double step;
    long rung;
    bool stops;
    enum verdict verdict;
};

/* One run. Zeroed means that nothing is known. It holds no pointer, so it is cached as it is. */
struct sample {
    long run;
    long leader; /* The same for the runs that are judged together. */
    long peers;
    long is_spared;
    long attempt;
    long round;
    long verdict;
    long has_value;
    double values[MOST_OBJECTIVES];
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
    /* `extend` may change the ranges, and a run sees all the points in terms of its own. */
    struct space space;
    long space_number;            /* 0 for the stage's first; else the first run that has it. */
    const json_t *first_settings; /* Those with that first space. */
    const json_t *learnt;         /* From `learn_from`: a list of what study_lesson gives. */
    long entries;
    long cached; /* How many of them the cache had. */
    struct sample *samples;
    double *points; /* By sample. */
    size_t count;
};

/* Whoever has resumed a run that was stopped wants to see its end. */
static inline bool sample_is_spared(const struct sample *sample)
{
    return sample->is_spared || sample->stopped_in;
}

#define AUTO_STUDY CLEANUP(study_free) struct study

/* Empty. It borrows `settings`. */
struct study study_new(const json_t *settings);
void study_free(struct study *study);
json_t *study_entry_write(const struct study_entry *entry);
/* Takes in the next entry. One that is damaged or NULL only counts. */
void study_replay(struct study *study, const json_t *written);

/* NULL if the run has never started. */
const struct sample *study_find(const struct study *study, long run);
/* Any run that has started with this leader, or NULL. With `stopped`, one that fell behind. */
const struct sample *study_find_peer(const struct study *study, long leader, bool stopped);
json_t *study_params(const struct study *study, const struct sample *sample);
/* The point for a run of this leader, as an entry has it: that of its peers, or a new one. */
json_t *study_draw(const struct study *study, long leader);
/* The parameters that a run has from the start, with those of a point that has been drawn. */
json_t *study_all_params(const struct study *study, const json_t *fixed, const json_t *point);
/* What a point of another submission has shown. */
json_t *study_lesson(const struct search *search, const json_t *params,
                     const struct standing *standing);
/* Should the run end, now that it has reached its next rung with this loss, at this step? */
bool study_stops(const struct study *study, const struct sample *sample, double loss, double step);
/* The mean of those runs of its point that have reached the rung. */
double study_rung_loss(const struct study *study, const struct sample *sample, long rung);
double study_hours(const struct study *study, double now);
/* One of the runs that show that the metric never appears, by those of `round` on. Or NULL. */
const struct sample *study_silent_run(const struct study *study, long round);
/* The last of `max_failures` runs that show that all crash, by those of `round` on. Or NULL. */
const struct sample *study_crashed_run(const struct study *study, long round);
