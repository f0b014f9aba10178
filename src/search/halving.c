#include "search/halving.h"

#include <math.h>

#include "base/memory.h"

double rung_step(long first_rung, long rung)
{
    return (double)first_rung * pow(REDUCTION, (double)rung);
}

bool rung_lets_pass(double loss, const double *others, size_t count)
{
    size_t better = 0;

    for (size_t i = 0; i < count; i++)
        better += isfinite(others[i]) && others[i] < loss;
    return isfinite(loss) && better < MAX((count + 1) / REDUCTION, 1);
}
