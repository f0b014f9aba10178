/* Random numbers that depend on nothing but their seed, on any machine. */
#pragma once

#include <stdint.h>

struct dice {
    uint64_t state;
};

/* Each run of a search has its own. */
struct dice dice_new(long seed, long index);
/* Above 0 and below 1. */
double dice_uniform(struct dice *dice);
double dice_normal(struct dice *dice);
