/* What accounting says of the limits on one request. It is asked only before a refusal. */
#pragma once

#include "base/json.h"

struct standing {
    bool lifts_time; /* Its QoS sets the partition's time limit aside. */
    char *barred_by; /* The account or QoS, in words, that allows no jobs at all; or NULL. */
};

#define AUTO_STANDING CLEANUP(standing_free) struct standing

struct standing slurm_standing(const json_t *site, const json_t *settings, const char *partition);
void standing_free(struct standing *standing);
