#include "plugins/search/dice.h"

#include <math.h>
#include <xxhash.h>

struct dice dice_new(long seed, long index)
{
    return (struct dice){XXH3_64bits_withSeed(&index, sizeof index, (uint64_t)seed)};
}

double dice_uniform(struct dice *dice)
{
    dice->state++;
    return ((double)(XXH3_64bits(&dice->state, sizeof dice->state) >> 12) + 0.5) * 0x1p-52;
}

double dice_normal(struct dice *dice)
{
    double radius = sqrt(-2 * log(dice_uniform(dice)));

    return radius * cos(2 * M_PI * dice_uniform(dice));
}
