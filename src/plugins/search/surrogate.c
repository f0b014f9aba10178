#include "plugins/search/surrogate.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* These bound the time of a draw. */
    MOST_MODELLED = 160,
    MOST_FITTED = 64,
    MOST_PENDING = 64,
    MOST_LEADERS = 8,
    DIRECTIONS = 64,
    MOST_VALLEYS = 8,
    BARS = 192
};

/*
 * Losses are spread evenly up to about a multiple of some quantile, and pressed together beyond it.
 * One objective is about its lowest values, but a front takes in the whole range.
 */
static const struct spread {
    double quantile;
    double multiple;
} for_one = {0.4, 1}, for_a_front = {0.9, 3};
static const double pressure = 0.3;
/* How far beyond the ends of the front a run still adds to it, in scores. */
static const double margin = 0.05;
/*
 * In deviations. The corners are where least is known, and would otherwise take most draws. A front
 * often runs along the edges, so this is for one objective.
 */
static const double edge_doubt = 3;
/* In deviations: how much worse than foretold a run that goes on is taken to end. */
static const double lie = 0.3;
/* In ranges: how far from a runner-up to look, and how close two valleys may be. */
static const double rival_reach = 0.2;
static const double rival_gap = 0.2;

bool run_is_judged(const struct known_run *run, size_t objectives)
{
    for (size_t i = 0; run->showing != SHOWING_NONE && i < objectives; i++)
        if (!isfinite(run->losses[i]))
            return false;
    return run->showing != SHOWING_NONE;
}

/* A pending run that has a value already stands by that. */
static bool is_awaited(const struct known_run *run)
{
    return run->is_pending && run->showing == SHOWING_NONE;
}

/*
 * Losses as the model takes them: from 0, and bounded, so that a run which diverged does not hide
 * all else. Partial losses cannot be compared with whole ones, and follow them by rank.
 */
static void score_runs(const struct evidence *known, size_t objective, double *scores)
{
    AUTO_FREE struct standing *order = xcalloc(known->count, sizeof *order);
    size_t whole = 0;
    size_t judged = 0;

    for (size_t i = 0; i < known->count; i++) {
        const struct known_run *run = &known->runs[i];
        order[i] = run_is_judged(run, known->objectives)
                       ? standing_new((long)i, run->showing, run->step, run->losses[objective])
                       : standing_new((long)i, SHOWING_NONE, 0, 0);
        whole += order[i].showing == SHOWING_WHOLE;
        judged += order[i].showing != SHOWING_NONE;
    }
    standings_sort(order, known->count);
    double score = 0;
    double unit = 0;
    struct spread spread = known->objectives > 1 ? for_a_front : for_one;
    /* Halves, since the difference of two finite numbers may not be one. */
    for (size_t rank = (size_t)(spread.quantile * (double)whole); rank < whole && unit == 0; rank++)
        unit = order[rank].losses[0] / 2 - order[0].losses[0] / 2;
    for (size_t rank = 0; rank < known->count; rank++) {
        if (rank < whole && unit > 0)
            score = (1 - pow(1 + (order[rank].losses[0] / 2 - order[0].losses[0] / 2) / unit /
                                     spread.multiple,
                             -pressure)) /
                    pressure;
        else if (rank >= whole && rank < judged)
            score += 2 / (double)judged;
        else if (rank == judged)
            score = fmax(score, 1);
        scores[(size_t)order[rank].index * known->objectives + objective] = score;
    }
}

/* The runs that are not awaited, by how far they are behind the front where it is nearest. */
static size_t order_runs(const struct evidence *known, const double *scores, struct dice *dice,
                         struct standing *order)
{
    size_t objectives = known->objectives;
    AUTO_FREE double *shifts = xcalloc(objectives, sizeof *shifts);
    AUTO_FREE double *reaches = xcalloc(known->count, sizeof *reaches);
    size_t count = 0;

    for (size_t i = 0; i < known->count; i++)
        if (!is_awaited(&known->runs[i]))
            order[count++] = (struct standing){(long)i, SHOWING_WHOLE, .losses = {INFINITY}};
    for (int direction = 0; direction < (objectives > 1 ? DIRECTIONS : 1); direction++) {
        double least = INFINITY;
        for (size_t j = 0; j < objectives; j++)
            shifts[j] = dice_uniform(dice);
        for (size_t i = 0; i < count; i++) {
            reaches[i] = -INFINITY;
            for (size_t j = 0; j < objectives; j++)
                reaches[i] =
                    MAX(reaches[i], scores[(size_t)order[i].index * objectives + j] - shifts[j]);
            least = MIN(least, reaches[i]);
        }
        for (size_t i = 0; i < count; i++)
            order[i].losses[0] = MIN(order[i].losses[0], reaches[i] - least);
    }
    standings_sort(order, count);
    return count;
}

/* Keeps the first `kept` and, in order, an even sample of the rest. Gives how many are left. */
static size_t thin_out(struct standing *order, size_t count, size_t kept, size_t most,
                       struct dice *dice)
{
    for (size_t i = kept; count > most && i < most; i++)
        order[i] = order[kept + (size_t)(((double)(i - kept) + dice_uniform(dice)) *
                                         (double)(count - kept) / (double)(most - kept))];
    return MIN(count, most);
}

static void fit_model(struct gp *model, const struct evidence *known, const double *scores,
                      const struct standing *order, size_t count, struct dice *dice)
{
    size_t width = model->space->count;
    AUTO_FREE struct standing *few = xcalloc(count, sizeof *few);
    AUTO_FREE double *units = xcalloc(count * width, sizeof *units);
    AUTO_FREE double *values = xcalloc(count, sizeof *values);

    memcpy(few, order, count * sizeof *few);
    size_t fitted = thin_out(few, count, 1, MOST_FITTED, dice);
    for (size_t i = 0; i < fitted; i++) {
        gp_units(model->space, known->runs[few[i].index].point, units + i * width);
        values[i] = scores[(size_t)few[i].index * known->objectives];
    }
    gp_fit(model, units, values, fitted);
    for (size_t i = 0; i < count; i++) {
        gp_units(model->space, known->runs[order[i].index].point, units);
        gp_add(model, units, scores[(size_t)order[i].index * known->objectives]);
    }
    /* Runs that go on count as if they had ended, which keeps parallel draws apart. */
    for (size_t i = known->count; i-- > 0 && model->count < model->capacity;) {
        if (!is_awaited(&known->runs[i]))
            continue;
        gp_units(model->space, known->runs[i].point, units);
        struct forecast forecast = gp_forecast(model, units);
        gp_add(model, units, forecast.mean + lie * forecast.deviation);
    }
}

/* The square of the distance. Infinite if a choice differs. */
static double separation(const struct space *space, const double *a, const double *b)
{
    double sum = 0;

    for (size_t i = 0; i < space->count; i++)
        if (fabs(a[i] - b[i]) > 0)
            sum += space->dimensions[i].scale == SCALE_CHOICE ? INFINITY
                                                              : (a[i] - b[i]) * (a[i] - b[i]);
    return sum;
}

static bool is_in_scope(const struct surrogate *surrogate, const double *units)
{
    const struct space *space = surrogate->models->space;

    return !surrogate->rival || separation(space, surrogate->rival, units) <=
                                    rival_reach * rival_reach * (double)space->count;
}

/* Do they differ in a choice, or does a hill lie between them? */
static bool lie_apart(const struct gp *model, const double *better, const double *worse)
{
    size_t width = model->space->count;
    double square = separation(model->space, better, worse);

    if (isinf(square) || square < rival_gap * rival_gap)
        return isinf(square);
    AUTO_FREE double *middle = xcalloc(width, sizeof *middle);
    for (size_t i = 0; i < width; i++)
        middle[i] = (better[i] + worse[i]) / 2;
    return gp_forecast(model, middle).mean > gp_forecast(model, worse).mean;
}

/* The best run of another valley, most often of the next best. NULL if there is none. */
static const double *find_rival(const struct gp *model, size_t ended, struct dice *dice)
{
    const double *bottoms[MOST_VALLEYS] = {model->points};
    size_t wanted = 2 + (size_t)(pow(dice_uniform(dice), 2) * (MOST_VALLEYS - 1));
    size_t count = 1;

    for (size_t i = 1; i < ended && count < wanted; i++) {
        const double *point = model->points + i * model->space->count;
        size_t apart = 0;
        while (apart < count && lie_apart(model, bottoms[apart], point))
            apart++;
        if (apart == count)
            bottoms[count++] = point;
    }
    return count > 1 ? bottoms[1 + (wanted - 2) % (count - 1)] : NULL;
}

static bool is_as_good(const double *a, const double *b, size_t objectives)
{
    for (size_t i = 0; i < objectives; i++)
        if (a[i] > b[i])
            return false;
    return true;
}

/* The lowest and the highest in one objective, of the rows that no other beats. */
static void find_ends(const double *rows, size_t count, size_t objectives, size_t objective,
                      double ends[2])
{
    ends[0] = INFINITY;
    ends[1] = -INFINITY;
    for (const double *row = rows; row < rows + count * objectives; row += objectives) {
        bool is_beaten = false;
        for (const double *other = rows; !is_beaten && other < rows + count * objectives;
             other += objectives)
            is_beaten = is_as_good(other, row, objectives) && !is_as_good(row, other, objectives);
        if (!is_beaten) {
            ends[0] = fmin(ends[0], row[objective]);
            ends[1] = fmax(ends[1], row[objective]);
        }
    }
}

/*
 * The gain in volume is integrated exactly along the last objective, and along the others over a
 * Latin hypercube. With one objective that leaves one bar: the best loss. The model's values stand
 * for the runs' own, so that a lucky one does not set the bar.
 */
static void set_bars(struct surrogate *surrogate, size_t best, size_t ended, struct dice *dice)
{
    size_t objectives = surrogate->objectives;
    size_t last = objectives - 1;
    size_t bars = surrogate->bar_count = last ? BARS : 1;
    const struct gp *first = surrogate->models;
    AUTO_FREE double *rows = xcalloc(first->count * objectives, sizeof *rows);
    size_t count = 0;

    surrogate->bars = xcalloc(bars * objectives, sizeof(double));
    for (size_t i = 0; i < first->count; i++) {
        const double *point = first->points + i * first->space->count;
        if ((count >= best && i < ended) || !is_in_scope(surrogate, point) ||
            (i < ended && point < surrogate->leaders))
            continue;
        for (size_t j = 0; j < objectives; j++)
            rows[count * objectives + j] = gp_forecast(&first[j], point).mean;
        count++;
    }
    for (size_t j = 0; j < objectives; j++) {
        double ends[2];
        find_ends(rows, count, objectives, j, ends);
        for (size_t i = 0; i < bars; i++) {
            size_t other = (size_t)(dice_uniform(dice) * (double)(i + 1));
            double share = j == last ? 1 : ((double)i + 0.5) / (double)bars;
            surrogate->bars[i * objectives + j] = surrogate->bars[other * objectives + j];
            surrogate->bars[other * objectives + j] =
                ends[0] - margin + share * (ends[1] - ends[0] + 2 * margin);
        }
    }
    for (double *bar = surrogate->bars; bar < surrogate->bars + bars * objectives;
         bar += objectives)
        for (const double *row = rows; row < rows + count * objectives; row += objectives)
            if (is_as_good(row, bar, last))
                bar[last] = fmin(bar[last], row[last]);
}

struct surrogate surrogate_new(const struct space *space, const struct evidence *known, bool aside,
                               struct dice *dice)
{
    size_t objectives = known->objectives;
    struct surrogate surrogate = {xcalloc(objectives, sizeof(struct gp)), objectives,
                                  .forecasts = xcalloc(objectives, sizeof(struct forecast))};
    AUTO_FREE double *scores = xcalloc(known->count * objectives, sizeof *scores);
    AUTO_FREE struct standing *order = xcalloc(known->count, sizeof *order);

    for (size_t i = 0; i < objectives; i++)
        score_runs(known, i, scores);
    size_t ended = order_runs(known, scores, dice, order);
    size_t count = thin_out(order, ended, MOST_MODELLED / 2, MOST_MODELLED, dice);
    for (size_t i = 0; i < objectives; i++) {
        surrogate.models[i] = gp_new(space, count + MIN(known->count - ended, MOST_PENDING));
        fit_model(&surrogate.models[i], known, scores + i, order, count, dice);
    }
    surrogate.rival = aside && objectives == 1 ? find_rival(surrogate.models, count, dice) : NULL;
    surrogate.leaders = surrogate.rival ?: surrogate.models->points;
    surrogate.leader_count =
        surrogate.rival ? 1 : MIN(count, objectives > 1 ? DIRECTIONS / 2 : MOST_LEADERS);
    set_bars(&surrogate, objectives > 1 ? count : surrogate.leader_count, count, dice);
    return surrogate;
}

void surrogate_free(struct surrogate *surrogate)
{
    for (size_t i = 0; i < surrogate->objectives; i++)
        gp_free(&surrogate->models[i]);
    free(surrogate->models);
    free(surrogate->bars);
    free(surrogate->forecasts);
}

static double chance_below(struct forecast forecast, double bar)
{
    return erfc((forecast.mean - bar) / forecast.deviation * M_SQRT1_2) / 2;
}

static double expected_improvement(struct forecast forecast, double bar)
{
    double gap = (bar - forecast.mean) / forecast.deviation;

    return fmax(gap * chance_below(forecast, bar) + exp(-gap * gap / 2) / sqrt(2 * M_PI), 0) *
           forecast.deviation;
}

/* From 0 in the middle of every range to 1 in a corner. */
static double edginess(const struct space *space, const double *units)
{
    double sum = 0;
    double count = 0;

    for (size_t i = 0; i < space->count; i++) {
        if (space->dimensions[i].scale != SCALE_CHOICE && !isnan(units[i])) {
            sum += pow(2 * units[i] - 1, 2);
            count++;
        }
    }
    return sum / fmax(count, 1);
}

double surrogate_promise(const struct surrogate *surrogate, const double *units, double daring)
{
    size_t last = surrogate->objectives - 1;
    struct forecast *forecasts = surrogate->forecasts;
    double sum = 0;

    if (!is_in_scope(surrogate, units))
        return -1;
    for (size_t j = 0; j <= last; j++) {
        forecasts[j] = gp_forecast(&surrogate->models[j], units);
        forecasts[j].mean +=
            last ? 0
                 : forecasts[j].deviation * edge_doubt * edginess(surrogate->models->space, units);
        forecasts[j].deviation *= daring;
    }
    for (size_t i = 0; i < surrogate->bar_count; i++) {
        const double *bar = surrogate->bars + i * surrogate->objectives;
        double chance = 1;
        for (size_t j = 0; j < last; j++)
            chance *= chance_below(forecasts[j], bar[j]);
        sum += chance > 0 ? chance * expected_improvement(forecasts[last], bar[last]) : 0;
    }
    return sum;
}
