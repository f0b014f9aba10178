/* Merging layers of settings, and what several of them mean together. */
#pragma once

#include "core/spec.h"

/* Lays `over` on `settings`: maps merge by name, and the memory and GPU groups go as a whole. */
void settings_merge(json_t *settings, const json_t *over);
/* The same within one layer, where a null stays, to hide the layers beneath. */
void settings_merge_flags(json_t *flags, const json_t *more);

/* The keys of one group, of which a layer may set only one. */
extern const char *const memory_settings[];
extern const char *const gpu_settings[];

long settings_number(const json_t *settings, const char *key, long fallback);
const struct platform *platform_of(const json_t *settings);
/* Its runs share the jobs of a cluster. */
bool settings_in_workers(const json_t *settings);
/* For a platform with no launcher of its own: refuses the settings that need one. */
int settings_refuse_launcher(const json_t *settings, struct error *err);
/* NULL for this machine. */
const char *settings_host(const json_t *settings);

/* The count in "2" or "a100:2", and 1 for a share such as "0.25"; -1 if malformed. */
long gpu_request_count(const char *request);

enum {
    WHOLE_GPU = 1000000
};

struct shape {
    long nodes;
    long first_node; /* The nodes that this job runs: all, unless machines are joined by hand. */
    long own_nodes;
    long spare_nodes;
    const char *hosts; /* Of the nodes that have ranks, in a job that has others too. Borrowed. */
    long ranks_per_node;
    long cpus_per_rank; /* 0 if not asked for. */
    long gpus_per_node; /* -1 if not asked for. */
    long gpu_share;     /* Of its one GPU, where WHOLE_GPU is all; 0 if it shares none. */
    bool distributed;   /* The ranks get torch's variables. */
    /* A batch script: it runs where the job's does, takes the job's signals, and starts steps. */
    bool own_steps;
};

/* What stint starts. For an existing script that is one process, whatever its job gives it. */
struct shape settings_shape(const json_t *settings);

/* The host in `master`, which the caller frees, and its port. NULL if it is unset or malformed. */
char *settings_master(const json_t *settings, long *port);

/* How long before the deadline the warning comes, under a time limit of `limit` seconds. */
double settings_warning_lead(const json_t *settings, double limit);
int settings_warning_signal(const json_t *settings);
/* The most seconds that `teardown` may take; 0 if there is none. */
double settings_teardown_time(const json_t *settings);

enum notify_event {
    NOTIFY_ENDED,
    NOTIFY_FAILED,
    NOTIFY_NAN,
    NOTIFY_STALLED,
    NOTIFY_PREEMPTED
};

/* As `notify_on` has them. */
extern const char *const notify_event_names[];
