/* What a site has, and what it calls things. A process asks each question once. */
#pragma once

#include "base/error.h"
#include "base/json.h"

struct scheduler_cache;

/* What Grid Engine calls a complex. */
struct resource {
    const char *name; /* NULL if the site has none. */
    bool is_consumable;
    bool is_per_slot;
    bool is_per_job; /* Then only a job's first node counts it. */
};

struct site_resources {
    struct resource gpu;
    struct resource memory;
    struct resource exclusive;
};

/* By the names in `settings`, or else the usual ones. */
int site_resources(const json_t *settings, struct site_resources *found, struct error *err);
/* One that puts at least `*slots` on each of `nodes`. `*slots` becomes what it puts there. */
const char *site_parallel_env(const json_t *settings, long nodes, long *slots, struct error *err);
/* The longest that a job may run in any of these queues, or of all; 0 for no limit. */
long site_time_limit(const char *queues);
json_t *site_info(struct scheduler_cache *answers, const json_t *settings, struct error *err);
