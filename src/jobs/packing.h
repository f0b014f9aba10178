/* How runs are packed into workers: their number, their size, and what fits in the time left. */
#pragma once

#include "base/json.h"

struct packing {
    long workers;
    long slots;     /* Of one worker, on all its nodes. LONG_MAX for as many as fit. */
    bool is_shared; /* No worker is sure of a slot, so all are wanted. */
};

struct packing packing_of(const json_t *settings);
/* The slots on one node of a worker that asked for `nodes`. A further node gets as many. */
long packing_slots_on(long slots, long nodes, long node);

/*
 * Turns a run's request into that of a worker which spreads its slots over `nodes`. A run of
 * several nodes has whole ones, and `nodes` is then ignored.
 */
void packing_scale(json_t *request, long slots, long nodes);
/* Seconds in which the workers get through `runs` runs, or 0 if a run has no limit. */
long packing_share_of_time(const json_t *settings, long runs);

struct time_left {
    double length; /* Of the whole job. */
    double left;
    double longest_run; /* That this worker has seen. */
    bool is_first;      /* The run would have all of the job, so no other could offer more. */
};

/* Seconds before the job's end at which the run is stopped, and from there back to its warning. */
double packing_reserve(const json_t *settings, double length, double *lead);
bool packing_has_time(const json_t *settings, struct time_left time);
