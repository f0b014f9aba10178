/* A cluster's name and limits. They are cached, so that a submission costs one call to Slurm. */
#pragma once

#include "jobs/dispatch.h"

enum site_age {
    SITE_ANY_AGE,
    SITE_RECENT,
    SITE_NOW
};

/* Sets answers->site: {cluster, max_array_size, kill_wait, default_partition, partitions, qos}. */
int slurm_site_load(struct scheduler_cache *answers, enum site_age age, struct error *err);
/* Refuses what Slurm would accept and then leave waiting for ever. */
int slurm_site_check(const json_t *site, const json_t *settings, struct error *err);
/* In seconds, by the partition and the QoS; 0 if neither sets one. */
long slurm_longest_time(const struct scheduler_cache *answers, const json_t *settings);
/* The first word of a key's value in `scontrol show config`, or "". The caller frees it. */
char *config_word(const char *config, const char *key);
/* For a request that fails the check: could it start, if --test-only, blind to time, agrees? */
bool slurm_site_may_take(const json_t *site, const json_t *settings);
/* The account or QoS, in words, whose submit limit is 0; or NULL. The caller frees it. */
char *slurm_site_bars(const json_t *site, const json_t *settings);
