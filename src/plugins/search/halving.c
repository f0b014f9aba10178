#include "plugins/search/halving.h"

#include <math.h>

double rung_leeway(double deviation, size_t count, size_t wanted)
{
    return count >= wanted ? 0 : 2 * deviation * sqrt(1 / (double)count - 1 / (double)wanted);
}

bool rung_lets_pass(double loss, const double *others, size_t count, double reduction)
{
    size_t better = 0;

    for (size_t i = 0; i < count; i++)
        better += isfinite(others[i]) && others[i] < loss;
    return isfinite(loss) && (double)better < fmax(floor((double)(count + 1) / reduction), 1);
}
