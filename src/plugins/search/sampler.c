#include "plugins/search/sampler.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "plugins/search/parzen.h"

enum {
    RANDOM_RUNS = 10,
    FEWEST_JUDGED = 4,
    RANDOM_TRIES = 20,
    CANDIDATES = 24,
    MOST_GOOD = 25
};

static const double good_share = 0.15;
/* The least width of a kernel once RANDOM_RUNS are judged. It falls in proportion as more are. */
static const double first_width = 0.25;
static const double fresh_choice = 0.5;

struct draw {
    const struct space *space;
    const struct evidence *known;
    const struct standing *standings;
    struct dice dice;
};

static bool is_known(const struct draw *draw, const double *point)
{
    size_t width = draw->space->count;

    for (size_t i = 0; i < draw->known->count; i++) {
        size_t same = 0;
        while (same < width && draw->known->runs[i].point[same] == point[same])
            same++;
        if (same == width)
            return true;
    }
    return false;
}

/* Like an odometer. Every dimension is whole or a choice. */
static void step_on(const struct space *space, double *point)
{
    for (size_t i = 0;
         i < space->count && (point[i] += space->dimensions[i].step) > space->dimensions[i].high;
         i++)
        point[i] = space->dimensions[i].low;
}

static void draw_at_random(struct draw *draw, double *point)
{
    const struct space *space = draw->space;
    double size = space_size(space);

    for (int tries = 0; tries < RANDOM_TRIES && (!tries || is_known(draw, point)); tries++)
        for (size_t i = 0; i < space->count; i++)
            point[i] = dimension_from_unit(&space->dimensions[i], dice_uniform(&draw->dice));
    /* The last few points of a small space would be hard to hit. */
    while (isfinite(size) && (double)draw->known->count < size && is_known(draw, point))
        step_on(space, point);
}

static double *ranked_units(const struct draw *draw)
{
    size_t width = draw->space->count;
    double *units = xcalloc(draw->known->count * width, sizeof *units);

    for (size_t rank = 0; rank < draw->known->count; rank++) {
        const double *point = draw->known->runs[draw->standings[rank].index].point;
        for (size_t i = 0; i < width; i++)
            units[rank * width + i] =
                isnan(point[i])
                    ? 0.5
                    : fmin(fmax(dimension_to_unit(&draw->space->dimensions[i], point[i]), 0), 1);
    }
    return units;
}

static double deviation(const double *values, size_t stride, const double *weights, size_t count)
{
    double total = 0;
    double sum = 0;
    double squares = 0;

    for (size_t i = 0; i < count; i++) {
        total += weights[i];
        sum += weights[i] * values[i * stride];
        squares += weights[i] * values[i * stride] * values[i * stride];
    }
    return sqrt(fmax(squares / total - (sum / total) * (sum / total), 0));
}

/* A kernel is half as wide as the good points are spread, and may narrow as more is known. */
static double *choose_widths(const struct space *space, const double *good, const double *weights,
                             size_t count, size_t judged)
{
    double *widths = xcalloc(space->count, sizeof *widths);
    double narrowest = first_width * RANDOM_RUNS / fmax((double)judged, RANDOM_RUNS);

    for (size_t i = 0; i < space->count; i++) {
        const struct dimension *dimension = &space->dimensions[i];
        double cell = 1 / dimension_count(dimension);
        double spread = deviation(good + i, space->count, weights, count);
        widths[i] = dimension->scale == SCALE_CHOICE ? fresh_choice
                                                     : fmax(fmax(spread, cell) / 2, narrowest);
    }
    return widths;
}

/*
 * Of some candidates from the density of the good points, the one where that most exceeds the
 * density of the others. Runs that go on are among those, which keeps parallel draws apart.
 */
static bool draw_by_tpe(struct draw *draw, size_t judged, double *point)
{
    const struct space *space = draw->space;
    size_t width = space->count;
    size_t good_count = (size_t)fmin(ceil(good_share * (double)judged), MOST_GOOD);
    AUTO_FREE double *units = ranked_units(draw);
    AUTO_FREE double *weights = xcalloc(good_count, sizeof *weights);
    AUTO_FREE double *candidate = xcalloc(width, sizeof *candidate);
    AUTO_FREE double *place = xcalloc(width, sizeof *place);
    double best = -INFINITY;

    for (size_t rank = 0; rank < good_count; rank++)
        weights[rank] = pow((double)(good_count - rank), 2);
    AUTO_FREE double *widths = choose_widths(space, units, weights, good_count, judged);
    AUTO_PARZEN good = parzen_new(space, units, good_count, widths, weights);
    AUTO_PARZEN others = parzen_new(space, units + good_count * width,
                                    draw->known->count - good_count, widths, NULL);

    for (int tried = 0; tried < CANDIDATES; tried++) {
        parzen_draw(&good, &draw->dice, place);
        for (size_t i = 0; i < width; i++) {
            candidate[i] = dimension_from_unit(&space->dimensions[i], place[i]);
            place[i] = dimension_to_unit(&space->dimensions[i], candidate[i]);
        }
        double promise = parzen_log_density(&good, place) - parzen_log_density(&others, place);
        if (promise > best && !is_known(draw, candidate)) {
            best = promise;
            memcpy(point, candidate, width * sizeof *point);
        }
    }
    return best > -INFINITY;
}

void sampler_draw(long seed, long index, const struct space *space, const struct evidence *known,
                  double *point)
{
    AUTO_FREE struct standing *standings = xcalloc(known->count, sizeof *standings);
    struct draw draw = {space, known, standings, dice_new(seed, index)};
    size_t judged = 0;

    for (size_t i = 0; known->objectives && i < known->count; i++) {
        const struct known_run *run = &known->runs[i];
        standings[i] = standing_new((long)i, run->showing, run->step,
                                    run->showing == SHOWING_NONE ? 0 : run->losses[0]);
        judged += standings[i].showing != SHOWING_NONE;
    }
    standings_sort(standings, known->count);
    if (known->count < RANDOM_RUNS || judged < FEWEST_JUDGED || !draw_by_tpe(&draw, judged, point))
        draw_at_random(&draw, point);
}
