/* What accounting says of the limits on one request. */
#pragma once

#include "base/json.h"

struct standing {
    bool lifts_time; /* Its QoS sets the partition's time limit aside. */
    long longest;    /* The MaxWall of its QoS, or else of its association; 0 for none. */
    char *barred_by; /* The account or QoS, in words, that allows no jobs at all; or NULL. */
};

#define AUTO_STANDING CLEANUP(standing_free) struct standing

struct standing slurm_standing(const json_t *site, const json_t *settings, const char *partition);
void standing_free(struct standing *standing);
