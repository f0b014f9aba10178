#include "plugins/search/importance.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "core/search.h"
#include "plugins/search/dice.h"
#include "plugins/search/gp.h"

enum {
    MOST_MODELLED = 200,
    FEWEST_POINTS = 10,
    POINTS_A_DIMENSION = 5,
};

static const double least_explained = 0.5;

/*
 * To between 0 and 1. A run that diverged would hide all else, so what is far above three
 * quarters of the first `typical` counts as the worst of the others. False if they are all equal.
 */
static bool scale_values(double *values, size_t count, size_t typical)
{
    AUTO_FREE struct standing *order = xcalloc(count, sizeof *order);
    size_t finite = 0;
    double low = INFINITY;
    double high = -INFINITY;
    bool differ = false;

    for (size_t i = 0; i < count; i++) {
        if (isfinite(values[i]) && finite < typical)
            order[finite++] = standing_new(0, SHOWING_WHOLE, 0, values[i]);
        low = fmin(low, values[i]);
    }
    standings_sort(order, finite);
    double quartile = order[finite * 3 / 4].losses[0];
    double fence = quartile > low ? low + 3 * (quartile - low) : INFINITY;
    for (size_t i = 0; i < count; i++)
        high = values[i] <= fence ? fmax(high, values[i]) : high;
    for (size_t i = 0; i < count; i++) {
        values[i] = !(values[i] <= high) ? 1 : high > low ? (values[i] - low) / (high - low) : 0;
        differ = differ || values[i] != values[0];
    }
    return differ;
}

static double distance(const struct space *space, const double *a, const double *b)
{
    double sum = 0;

    for (size_t i = 0; i < space->count; i++) {
        double square = (a[i] - b[i]) * (a[i] - b[i]);
        if (isnan(square))
            sum += isnan(a[i]) != isnan(b[i]);
        else
            sum += space->dimensions[i].scale == SCALE_CHOICE && square > 0 ? 0.25 : square;
    }
    return sum;
}

struct design {
    double *units;
    double *values;
    size_t count;
};

static void design_free(struct design *design)
{
    free(design->units);
    free(design->values);
}

/* Each next point is the furthest from those taken, since a search crowds around its best. */
static struct design spread_out(const struct space *space, const struct design *all)
{
    size_t width = space->count;
    struct design few = {xcalloc(MOST_MODELLED * width, sizeof(double)),
                         xcalloc(MOST_MODELLED, sizeof(double)), 0};
    AUTO_FREE double *gaps = xcalloc(all->count, sizeof *gaps);

    for (size_t next = 0; few.count < MOST_MODELLED && (!few.count || gaps[next] > 0);
         few.count++) {
        const double *taken =
            memcpy(few.units + few.count * width, all->units + next * width, width * sizeof *taken);
        double equals = 0;
        next = 0;
        for (size_t i = 0; i < all->count; i++) {
            double gap = distance(space, taken, all->units + i * width);
            if (gap == 0)
                few.values[few.count] += (all->values[i] - few.values[few.count]) / ++equals;
            gaps[i] = few.count ? fmin(gaps[i], gap) : gap;
            next = gaps[i] > gaps[next] ? i : next;
        }
    }
    return few;
}

/* The count if there is none. A dimension of only some cases does not count. */
static size_t find_unvaried(const struct space *space, const struct design *design)
{
    for (size_t i = 0; i < space->count; i++) {
        bool varies = space->dimensions[i].in_case;
        for (size_t j = 0; j < design->count; j++)
            varies = varies || fabs(design->units[j * space->count + i] - design->units[i]) > 0;
        if (!varies)
            return i;
    }
    return space->count;
}

static double share_explained(const struct gp *model, const double *values, const double *misses)
{
    double missed = 0;
    double whole = 0;

    for (size_t i = 0; i < model->count; i++) {
        missed += misses[i] * misses[i];
        whole += (values[i] - model->mean) * (values[i] - model->mean);
    }
    return whole > 0 ? fmax(1 - missed / whole, 0) : 0;
}

static double mean_at(const struct gp *model, const double *weights, const double *point)
{
    AUTO_FREE double *units = xcalloc(model->space->count, sizeof *units);

    gp_units(model->space, point, units);
    return gp_mean(model, weights, units);
}

static bool is_one_parameter(const struct space *space, size_t a, size_t b)
{
    return text_equal(space->dimensions[a].name, space->dimensions[b].name);
}

/* Jansen's estimate: how far the value moves when one parameter alone is drawn again. */
static void total_effects(const struct gp *model, const double *weights, double *shares)
{
    const struct space *space = model->space;
    size_t width = space->count;
    size_t trials = MIN(MAX(40000 / (width * width), 50), 2000);
    AUTO_FREE double *point = xcalloc(width, sizeof *point);
    AUTO_FREE double *other = xcalloc(width, sizeof *other);
    struct dice dice = dice_new(0, 0);
    double sum = 0;

    memset(shares, 0, width * sizeof *shares);
    while (trials--) {
        for (size_t i = 0; i < width; i++)
            point[i] = dimension_from_unit(&space->dimensions[i], dice_uniform(&dice));
        double value = mean_at(model, weights, point);
        for (size_t i = 0, end; i < width; i = end) {
            memcpy(other, point, width * sizeof *other);
            for (end = i; end < width && is_one_parameter(space, i, end); end++)
                other[end] = dimension_from_unit(&space->dimensions[end], dice_uniform(&dice));
            double effect = pow(mean_at(model, weights, other) - value, 2);
            shares[i] += effect;
            sum += effect;
        }
    }
    for (size_t i = 0; sum > 0 && i < width; i++)
        shares[i] /= sum;
}

struct importance importance_of(const struct space *space, const double *points,
                                const double *losses, size_t count, double *shares)
{
    size_t width = space->count;
    struct importance found = {
        IMPORTANCE_TOO_FEW,
        .needed = MIN(MAX(POINTS_A_DIMENSION * width, FEWEST_POINTS), MOST_MODELLED)};
    CLEANUP(design_free)
    struct design all = {xcalloc(count * width, sizeof(double)), xcalloc(count, sizeof(double)),
                         count};

    if (!count)
        return found;
    for (size_t i = 0; i < count; i++) {
        gp_units(space, points + i * width, all.units + i * width);
        /* Scaled down, since the difference of two finite numbers may not be one. */
        all.values[i] = isfinite(losses[i]) ? losses[i] / 16 : NAN;
    }
    CLEANUP(design_free) struct design few = spread_out(space, &all);
    if ((found.points = few.count) < found.needed)
        return found;
    bool differ = scale_values(few.values, few.count, found.needed);
    found.unvaried = find_unvaried(space, &few);
    found.doubt = found.unvaried < width ? IMPORTANCE_UNVARIED
                  : differ               ? IMPORTANCE_UNEXPLAINED
                                         : IMPORTANCE_ALL_EQUAL;
    if (found.doubt != IMPORTANCE_UNEXPLAINED)
        return found;

    AUTO_GP model = gp_new(space, few.count);
    AUTO_FREE double *misses = xcalloc(few.count, sizeof *misses);
    gp_fit(&model, few.units, few.values, few.count);
    for (size_t i = 0; i < few.count; i++)
        gp_add(&model, few.units + i * width, few.values[i]);
    AUTO_FREE double *weights = gp_weights(&model, misses);
    if ((found.explained = share_explained(&model, few.values, misses)) < least_explained)
        return found;
    found.doubt = IMPORTANCE_KNOWN;
    total_effects(&model, weights, shares);
    return found;
}
