#include "plugins/search/halving.h"

#include <math.h>

#include "base/memory.h"

double rung_step(long first_rung, long rung)
{
    return (double)first_rung * pow(REDUCTION, (double)rung);
}

static long common_divisor(long a, long b)
{
    return b ? common_divisor(b, a % b) : a;
}

long grid_stride(long count)
{
    /* The golden ratio leaves no large gap at any time. A few runs gain nothing from it. */
    long stride = count < 2 * REDUCTION ? 1 : lround((double)count * (sqrt(5) - 1) / 2);

    while (common_divisor(count, stride) > 1)
        stride++;
    return stride;
}

bool rung_lets_pass(double loss, const double *others, size_t count)
{
    size_t better = 0;

    for (size_t i = 0; i < count; i++)
        better += isfinite(others[i]) && others[i] < loss;
    return isfinite(loss) && better < MAX((count + 1) / REDUCTION, 1);
}
