#include "core/space.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "core/spec.h"
#include "core/sweep.h"

enum {
    USUAL_DIGITS = 6,
    ALL_DIGITS = 17
};

static const double largest_whole = 1e15;
static const char *const forms[] = {
    [SCALE_LINEAR] = "uniform(", [SCALE_LOG] = "loguniform(", [SCALE_WHOLE] = "randint(", NULL};

void space_free(struct space *space)
{
    free(space->dimensions);
    *space = (struct space){0};
}

/* SCALE_CHOICE if the text is no distribution. */
static enum scale scale_of(const char *text)
{
    enum scale scale = SCALE_LINEAR;

    while (forms[scale] && !text_after(text, forms[scale]))
        scale++;
    return scale;
}

bool space_takes(const json_t *items)
{
    return sweep_value_count(items) > 1 || scale_of(json_text_at(items, 0)) != SCALE_CHOICE;
}

bool parameter_varies(const json_t *settings, const json_t *items)
{
    return SPEC_HAS(settings, samples) ? space_takes(items) : sweep_value_count(items) > 1;
}

static bool scan_bound(const char **cursor, char follower, double *bound)
{
    char *end;

    *bound = strtod(*cursor, &end);
    if (end == *cursor || !isfinite(*bound) || end[strspn(end, " ")] != follower)
        return false;
    *cursor = end + strspn(end, " ") + 1;
    return true;
}

static bool is_whole(double number)
{
    return number == floor(number) && fabs(number) <= largest_whole;
}

/* What is wrong with it, or NULL. */
static const char *read_distribution(struct dimension *dimension, const char *text)
{
    const char *cursor = text_after(text, forms[dimension->scale]);

    if (!scan_bound(&cursor, ',', &dimension->low) || !scan_bound(&cursor, ')', &dimension->high) ||
        *cursor || !isfinite(dimension->high - dimension->low))
        return "takes two numbers, the lowest and the highest";
    if (dimension->low >= dimension->high)
        return "needs its first bound below its second";
    if (dimension->scale == SCALE_LOG && dimension->low <= 0)
        return "needs bounds above 0";
    if (dimension->scale == SCALE_WHOLE && !(is_whole(dimension->low) && is_whole(dimension->high)))
        return "takes whole numbers";
    return NULL;
}

static const char *read_list(struct dimension *dimension, const json_t *items)
{
    for (size_t i = 0; i < json_array_size(items); i++)
        if (scale_of(json_text_at(items, i)) != SCALE_CHOICE)
            return "has a distribution in a list; give one or the other";
    dimension->scale = json_array_size(items) == 1 ? SCALE_WHOLE : SCALE_CHOICE;
    dimension->high = (double)(sweep_value_count(items) - 1);
    dimension->list = items;
    return dimension->high < SWEEP_MAX_RUNS ? NULL : "is too long a list; use randint";
}

int space_read(struct space *space, const json_t *params, struct error *err)
{
    const char *name;
    json_t *items;

    json_object_foreach ((json_t *)params, name, items) {
        if (!space_takes(items))
            continue;
        const char *first = json_text_at(items, 0);
        struct dimension dimension = {name, .scale = scale_of(first)};
        const char *fault = sweep_value_count(items) > 1 ? read_list(&dimension, items)
                                                         : read_distribution(&dimension, first);
        AUTO_FREE char *written = fault ? sweep_format(items) : NULL;
        if (fault)
            return error_usage(err, "%s=%s %s", name, written, fault);
        *APPEND(space->dimensions, space->count) = dimension;
    }
    return 0;
}

double dimension_count(const struct dimension *dimension)
{
    return dimension->scale >= SCALE_WHOLE ? dimension->high - dimension->low + 1 : 0;
}

double space_size(const struct space *space)
{
    double size = 1;

    for (size_t i = 0; i < space->count; i++)
        size *= dimension_count(&space->dimensions[i]) > 0 ? dimension_count(&space->dimensions[i])
                                                           : INFINITY;
    return size;
}

double dimension_to_unit(const struct dimension *dimension, double value)
{
    if (dimension->scale == SCALE_LOG)
        return (log(value) - log(dimension->low)) / (log(dimension->high) - log(dimension->low));
    if (dimension->scale == SCALE_LINEAR)
        return (value - dimension->low) / (dimension->high - dimension->low);
    return (value - dimension->low + 0.5) / dimension_count(dimension);
}

/* Few digits, since people read them; more for a narrow range far from 0. */
static double round_real(const struct dimension *dimension, double value)
{
    double narrowness = fabs(value) / (dimension->high - dimension->low);
    int digits = USUAL_DIGITS + (narrowness > 10 ? (int)log10(narrowness) : 0);
    AUTO_FREE char *text = xformat("%.*g", MIN(digits, ALL_DIGITS), value);

    return strtod(text, NULL);
}

double dimension_from_unit(const struct dimension *dimension, double unit)
{
    double low = dimension->low;
    double high = dimension->high;
    double value = low + floor(unit * dimension_count(dimension));

    if (dimension->scale == SCALE_LOG)
        value = round_real(dimension, exp(log(low) + unit * (log(high) - log(low))));
    else if (dimension->scale == SCALE_LINEAR)
        value = round_real(dimension, low + unit * (high - low));
    return fmin(fmax(value, low), high);
}

static char *value_as_text(const struct dimension *dimension, double value)
{
    if (dimension->list)
        return sweep_value_at(dimension->list, (long)value);
    if (dimension->scale == SCALE_WHOLE)
        return xformat("%ld", (long)value);
    for (int digits = USUAL_DIGITS;; digits++) {
        AUTO_FREE char *text = xformat("%.*g", digits, value);
        if (digits == ALL_DIGITS || strtod(text, NULL) == value)
            return TAKE(text);
    }
}

json_t *space_params(const struct space *space, const double *point)
{
    json_t *params = json_object();

    for (size_t i = 0; i < space->count; i++) {
        AUTO_FREE char *text = value_as_text(&space->dimensions[i], point[i]);
        json_set_text(params, space->dimensions[i].name, text);
    }
    return params;
}

json_t *space_example(const struct space *space, long index)
{
    AUTO_FREE double *point = xcalloc(space->count, sizeof *point);

    for (size_t i = 0; i < space->count; i++) {
        const struct dimension *dimension = &space->dimensions[i];
        point[i] = dimension->list ? fmod((double)(index - 1), dimension_count(dimension))
                                   : dimension_from_unit(dimension, 0.5);
    }
    return space_params(space, point);
}
