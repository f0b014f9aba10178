#include "plugins/search/sampler.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "plugins/search/surrogate.h"

enum {
    RANDOM_RUNS = 10,
    FEWEST_JUDGED = 4,
    RANDOM_TRIES = 20,
    /* Candidates for a draw: anywhere, near the best runs, and near the best candidate. */
    SCATTERED = 40,
    NEARBY = 60,
    CLIMBS = 100,
    CLIMBS_TO_A_FRONT = 300,
};

/* Of the candidates near a point, those that give some parameters any value. */
static const double redraw_share = 0.3;

struct draw {
    const struct space *space;
    const struct evidence *known;
    struct dice dice;
    double *point; /* The result. */
};

/* The search for the most promising point. */
struct ascent {
    const struct surrogate *surrogate;
    double daring;
    double promise; /* Of `best`; below 0 while there is none. */
    double *best;   /* These two are in units. */
    double *next;
    double *values; /* Scratch. */
};

static bool is_known(const struct draw *draw, const double *point)
{
    size_t width = draw->space->count;

    for (size_t i = 0; i < draw->known->count; i++) {
        const double *other = draw->known->runs[i].point;
        size_t same = 0;
        while (same < width && (other[same] == point[same] || isnan(point[same])))
            same++;
        if (same == width)
            return true;
    }
    return false;
}

static void point_at(const struct space *space, const double *units, double *point)
{
    for (size_t i = 0; i < space->count; i++)
        point[i] = space_uses(space, point, i)
                       ? dimension_from_unit(&space->dimensions[i], units[i])
                       : NAN;
}

/* Like an odometer whose slowest wheel is the case. No dimension is a real number. */
static void step_on(const struct space *space, double *point)
{
    for (size_t i = space->count; i-- > 0;) {
        const struct dimension *dimension = &space->dimensions[i];
        bool carries = !(point[i] < dimension->high);
        point[i] = carries ? dimension->low : dimension_after(dimension, point[i]);
        if (!carries)
            break;
    }
    for (size_t i = 0; i < space->count; i++)
        point[i] = space_uses(space, point, i) ? point[i] : NAN;
}

static void draw_at_random(struct draw *draw)
{
    const struct space *space = draw->space;
    AUTO_FREE double *units = xcalloc(space->count, sizeof *units);
    double size = space_size(space);

    for (int tries = 0; tries < RANDOM_TRIES; tries++) {
        for (size_t i = 0; i < space->count; i++)
            units[i] = dice_uniform(&draw->dice);
        point_at(space, units, draw->point);
        if (!is_known(draw, draw->point))
            return;
    }
    /* The last few points of a small space would be hard to hit. After `size` it has come round. */
    for (double steps = 0; isfinite(size) && steps < size && is_known(draw, draw->point); steps++)
        step_on(space, draw->point);
}

/* Makes `next` a point of the space, drawing what it lacks, and keeps it if it is the best yet. */
static void consider(struct draw *draw, struct ascent *ascent)
{
    const struct space *space = draw->space;
    double *units = ascent->next;

    for (size_t i = 0; i < space->count; i++) {
        const struct dimension *dimension = &space->dimensions[i];
        double unit = isnan(units[i]) ? dice_uniform(&draw->dice) : fmin(fmax(units[i], 0), 1);
        if (dimension->step > 0) {
            ascent->values[i] = dimension_from_unit(dimension, unit);
            unit = dimension_to_unit(dimension, ascent->values[i]);
        }
        units[i] = space_uses(space, ascent->values, i) ? unit : NAN;
    }
    double promise = surrogate_promise(ascent->surrogate, units, ascent->daring);
    if (!(promise > ascent->promise))
        return;
    point_at(space, units, ascent->values);
    if (is_known(draw, ascent->values))
        return;
    ascent->promise = promise;
    memcpy(ascent->best, units, space->count * sizeof *units);
    memcpy(draw->point, ascent->values, space->count * sizeof *units);
}

/* Changes one parameter or a few: to any value, or by a step that is long or short. */
static void consider_near(struct draw *draw, struct ascent *ascent, const double *from)
{
    const struct space *space = draw->space;
    struct dice *dice = &draw->dice;
    size_t surely = (size_t)(dice_uniform(dice) * (double)space->count);
    bool redraws = dice_uniform(dice) < redraw_share;
    double share = pow(dice_uniform(dice), redraws ? 4 : 1);
    double stride = (draw->known->objectives > 1 ? 0.6 : 0.3) * pow(0.01, dice_uniform(dice));

    for (size_t i = 0; i < space->count; i++) {
        const struct dimension *dimension = &space->dimensions[i];
        double *unit = &ascent->next[i];
        *unit = from[i];
        if (i != surely && dice_uniform(dice) >= share)
            continue;
        if (dimension->scale != SCALE_CHOICE)
            *unit += fmax(stride, 0.5 / dimension_count(dimension)) * dice_normal(dice);
        /* The ends of a range are worth a try, but not the far tail of a bell. */
        if (redraws || (dimension->scale > SCALE_LOG && (*unit < 0 || *unit > 1)))
            *unit = NAN;
    }
    consider(draw, ascent);
}

/* Draws take turns at refining what is known, at exploring, and at weighing the two evenly. */
static double daring_at(double turn)
{
    return turn > 0.7 ? 0.3 : turn > 0.55 ? 2 : 1;
}

/* The share of draws that go to a runner-up grows from none at 18 results to 30% at 78. */
static bool looks_aside(double turn, size_t judged)
{
    return turn < 0.3 * fmin(((double)judged - 18) / 60, 1);
}

static bool draw_by_model(struct draw *draw, long index, size_t judged)
{
    size_t width = draw->space->count;
    double turn = fmod((double)index * 0.6180339887, 1); /* The golden ratio spreads them evenly. */
    AUTO_SURROGATE surrogate =
        surrogate_new(draw->space, draw->known, looks_aside(turn, judged), &draw->dice);
    bool is_front = draw->known->objectives > 1;
    AUTO_FREE double *room = xcalloc(3 * width, sizeof *room);
    struct ascent ascent = {&surrogate,   daring_at(turn) * (is_front ? 0.6 : 1),
                            -1,           room,
                            room + width, room + 2 * width};

    for (int tried = 0; tried < SCATTERED; tried++) {
        for (size_t i = 0; i < width; i++)
            ascent.next[i] = NAN;
        consider(draw, &ascent);
    }
    for (int tried = 0; tried < NEARBY; tried++) {
        size_t leader =
            (size_t)(pow(dice_uniform(&draw->dice), 2) * (double)surrogate.leader_count);
        consider_near(draw, &ascent, surrogate.leaders + leader * width);
    }
    for (int left = is_front ? CLIMBS_TO_A_FRONT : CLIMBS; ascent.promise >= 0 && left; left--)
        consider_near(draw, &ascent, ascent.best);
    return ascent.promise >= 0;
}

void sampler_draw(long seed, long index, const struct space *space, const struct evidence *known,
                  double *point)
{
    struct draw draw = {space, known, dice_new(seed, index), point};
    size_t judged = 0;

    for (size_t i = 0; known->objectives && i < known->count; i++)
        judged += run_is_judged(&known->runs[i], known->objectives);
    if (!space->count || known->count < RANDOM_RUNS || judged < FEWEST_JUDGED ||
        !draw_by_model(&draw, index, judged))
        draw_at_random(&draw);
}
