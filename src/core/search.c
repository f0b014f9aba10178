#include "core/search.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "base/units.h"
#include "core/spec.h"

double budget_hours(const char *text)
{
    char *end;
    double hours = strtod(text, &end);
    long seconds;

    if (*end)
        hours = duration_parse(text, &seconds) ? (double)seconds / 3600 : 0;
    return isfinite(hours) && hours > 0 ? hours : 0;
}

struct search search_of(const json_t *settings)
{
    const char *maximized = spec_maximize(settings);
    const char *metric = spec_minimize(settings) ?: maximized;

    return (struct search){
        .metric = metric,
        .sign = maximized ? -1 : 1,
        .samples = spec_samples(settings),
        .is_random = !metric || text_equal(spec_sampler(settings), "random"),
        .seed = spec_sample_seed(settings),
        .first_rung = spec_early_stop(settings),
        .budget = budget_hours(spec_budget(settings) ?: ""),
    };
}

bool search_has_study(const json_t *settings)
{
    struct search search = search_of(settings);

    return search.metric || search.samples || search.budget > 0;
}

bool search_gives_points(const json_t *settings)
{
    return spec_samples(settings) || spec_follows_best(settings);
}

struct standing standing_new(long index, enum showing showing, double step, double loss)
{
    if (showing == SHOWING_NONE || !isfinite(loss))
        return (struct standing){index, .showing = SHOWING_NONE};
    return (struct standing){index, showing, showing == SHOWING_PARTIAL ? step : 0, loss};
}

static int compare(const void *a, const void *b)
{
    const struct standing *left = a;
    const struct standing *right = b;

    if (left->showing != right->showing)
        return left->showing < right->showing ? -1 : 1;
    if (left->step != right->step)
        return left->step > right->step ? -1 : 1;
    if (left->loss != right->loss)
        return left->loss < right->loss ? -1 : 1;
    return (left->index > right->index) - (left->index < right->index);
}

void standings_sort(struct standing *standings, size_t count)
{
    if (count)
        qsort(standings, count, sizeof *standings, compare);
}
