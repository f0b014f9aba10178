#include "core/search.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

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

static const double usual_reduction = 4;

static void rungs_go_on(struct rungs *rungs)
{
    for (; rungs->count < MOST_RUNGS; rungs->count++)
        rungs->steps[rungs->count] = ceil(rungs->steps[rungs->count - 1] * rungs->reduction);
}

struct rungs rungs_parse(const char *text)
{
    const char *colon = strrchr(text, ':');
    struct rungs rungs = {.axis = colon ? text : NULL,
                          .axis_length = colon ? (int)(colon - text) : 0};
    const char *at = colon ? colon + 1 : text;
    bool goes_on = false;
    long step = 0;

    for (long last = 0; !goes_on && (!last || *at); last = step) {
        if (colon == text || rungs.count == MOST_RUNGS || (last && *at++ != ',') ||
            !number_scan(&at, &step) || step <= last)
            return (struct rungs){0};
        rungs.steps[rungs.count++] = (double)step;
        goes_on = rungs.count == 1 ? !*at : text_equal(at, ",...");
    }
    rungs.reduction = rungs.count > 1 ? rungs.steps[1] / rungs.steps[0] : usual_reduction;
    if (goes_on)
        rungs_go_on(&rungs);
    return rungs;
}

bool rungs_have_axis(const struct rungs *rungs, const char *name)
{
    return rungs->axis && strncasecmp(name, rungs->axis, (size_t)rungs->axis_length) == 0 &&
           !name[rungs->axis_length];
}

static struct rungs rungs_of(const json_t *early_stop)
{
    struct rungs rungs = {1, {json_number_value(early_stop)}, .reduction = usual_reduction};

    if (rungs.steps[0] < 1)
        return rungs_parse(json_string_value(early_stop) ?: "");
    rungs_go_on(&rungs);
    return rungs;
}

/* `names` is one text, or a list. */
static void add_objectives(struct search *search, const json_t *names, double sign)
{
    size_t count = json_is_string(names) ? 1 : json_array_size(names);

    for (size_t i = 0; i < count && search->objective_count < MOST_OBJECTIVES; i++) {
        const char *name = json_string_value(names) ?: json_text_at(names, i);
        const char *lowest = text_after(name, "min:");
        const char *highest = text_after(name, "max:");
        enum pick pick = lowest ? PICK_LOWEST : highest ? PICK_HIGHEST : PICK_LAST;
        search->objectives[search->objective_count++] =
            (struct objective){name, lowest ?: highest ?: name, pick, sign};
    }
}

struct search search_of(const json_t *settings)
{
    struct search search = {
        .takes_means = json_array_size(spec_mean_over(settings)),
        .samples = spec_samples(settings),
        .seed = spec_sample_seed(settings),
        .rungs = rungs_of(spec_early_stop(settings)),
        .budget = budget_hours(spec_budget(settings) ?: ""),
        .max_failures = SPEC_HAS(settings, max_failures) ? spec_max_failures(settings)
                        : spec_samples(settings)         ? DEFAULT_MAX_FAILURES
                                                         : 0,
    };

    add_objectives(&search, spec_minimize(settings), 1);
    add_objectives(&search, spec_maximize(settings), -1);
    search.metric = search.objectives[0].metric;
    search.is_random = !search.metric || text_equal(spec_sampler(settings), "random");
    return search;
}

bool search_has_study(const json_t *settings)
{
    struct search search = search_of(settings);

    return search.metric || search.samples || search.budget > 0;
}

bool search_keeps_study(const json_t *settings)
{
    return search_has_study(settings) || spec_max_failures(settings);
}

bool search_gives_points(const json_t *settings)
{
    return spec_samples(settings) || spec_follows_best(settings);
}

enum showing showing_after(enum verdict verdict)
{
    return verdict == VERDICT_COMPLETED                               ? SHOWING_WHOLE
           : verdict == VERDICT_STOPPED || verdict == VERDICT_TIMEOUT ? SHOWING_PARTIAL
                                                                      : SHOWING_NONE;
}

struct standing standing_new(long index, enum showing showing, double step, double loss)
{
    return standing_by(&(struct search){.objectives = {{.sign = 1}}, .objective_count = 1}, index,
                       showing, step, &loss);
}

struct standing standing_by(const struct search *search, long index, enum showing showing,
                            double step, const double *values)
{
    struct standing standing = {index, showing, .step = showing == SHOWING_PARTIAL ? step : 0};

    for (size_t i = 0; showing != SHOWING_NONE && i < search->objective_count; i++) {
        standing.losses[i] = search->objectives[i].sign * values[i];
        if (!isfinite(values[i]))
            return (struct standing){index, .showing = SHOWING_NONE};
    }
    return standing;
}

struct standing standings_mean(const struct standing *runs, size_t count)
{
    struct standing mean = {runs->index, .showing = SHOWING_WHOLE};
    long double sums[MOST_OBJECTIVES] = {0};

    for (const struct standing *run = runs; run < runs + count; run++) {
        if (run->showing == SHOWING_NONE)
            return (struct standing){runs->index, .showing = SHOWING_NONE};
        if (run->showing == SHOWING_PARTIAL &&
            (mean.showing == SHOWING_WHOLE || run->step < mean.step))
            mean = (struct standing){runs->index, SHOWING_PARTIAL, .step = run->step};
        for (size_t i = 0; i < MOST_OBJECTIVES; i++)
            sums[i] += run->losses[i];
    }
    for (size_t i = 0; i < MOST_OBJECTIVES; i++)
        mean.losses[i] = (double)(sums[i] / count);
    return mean;
}

static int compare(const void *a, const void *b)
{
    const struct standing *left = a;
    const struct standing *right = b;

    if (left->showing != right->showing)
        return left->showing < right->showing ? -1 : 1;
    if (left->is_beaten != right->is_beaten)
        return left->is_beaten ? 1 : -1;
    if (left->step != right->step)
        return left->step > right->step ? -1 : 1;
    for (size_t i = 0; i < MOST_OBJECTIVES; i++)
        if (left->losses[i] != right->losses[i])
            return left->losses[i] < right->losses[i] ? -1 : 1;
    if (left->point != right->point)
        return left->point < right->point ? -1 : 1;
    if (left->own_loss != right->own_loss)
        return left->own_loss < right->own_loss ? -1 : 1;
    return (left->index > right->index) - (left->index < right->index);
}

static bool is_nowhere_worse(const struct standing *one, const struct standing *other)
{
    for (size_t i = 0; i < MOST_OBJECTIVES; i++)
        if (one->losses[i] > other->losses[i])
            return false;
    return true;
}

void standings_sort(struct standing *standings, size_t count)
{
    AUTO_FREE size_t *front = NULL; /* Of equals, only the first. */
    size_t front_size = 0;

    if (!count)
        return;
    for (size_t i = 0; i < count; i++)
        standings[i].is_beaten = false;
    qsort(standings, count, sizeof *standings, compare);
    /* In that order, whatever is beaten is beaten by one of the front that came before it. */
    for (size_t i = 0; i < count; i++) {
        struct standing *own = &standings[i];
        const struct standing *rival = NULL;
        for (size_t j = front_size; own->showing == SHOWING_WHOLE && !rival && j-- > 0;)
            rival = is_nowhere_worse(&standings[front[j]], own) ? &standings[front[j]] : NULL;
        own->is_beaten = own->showing != SHOWING_WHOLE || (rival && !is_nowhere_worse(own, rival));
        if (!own->is_beaten && !rival)
            *APPEND(front, front_size) = i;
    }
    if (front_size > 1)
        qsort(standings, count, sizeof *standings, compare);
}
