#include "core/space.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "core/spec.h"
#include "core/sweep.h"

void space_free(struct space *space)
{
    for (size_t i = 0; i < space->count; i++)
        dimension_free(&space->dimensions[i]);
    free(space->dimensions);
    *space = (struct space){0};
}

bool space_takes(const json_t *items)
{
    return sweep_value_count(items) > 1 || is_distribution(json_text_at(items, 0));
}

bool parameter_is_drawn(const json_t *settings, const char *name, const json_t *items)
{
    return SPEC_HAS(settings, samples) &&
           (json_object_get(json_array_get(spec_cases(settings), 0), name) ||
            (space_takes(items) && !json_has_text(spec_mean_over(settings), name)));
}

bool parameter_varies(const json_t *settings, const char *name, const json_t *items)
{
    return parameter_is_drawn(settings, name, items) || sweep_value_count(items) > 1;
}

static int add_dimension(struct space *space, const char *name, const json_t *items,
                         struct error *err)
{
    struct dimension *dimension = APPEND(space->dimensions, space->count);
    const char *fault = dimension_read(dimension, items);
    AUTO_FREE char *written = fault ? sweep_format(items) : NULL;

    dimension->name = name;
    return fault ? error_usage(err, "%s=%s %s", name, written, fault) : 0;
}

static const json_t *items_in_case(const struct space *space, size_t number, const char *name)
{
    return json_object_get(json_array_get(space->cases, number), name);
}

static int add_for_cases(struct space *space, const char *name, struct error *err)
{
    size_t count = json_array_size(space->cases);
    AUTO_FREE bool *is_done = xcalloc(count, sizeof *is_done);

    for (size_t i = 0; i < count; i++) {
        const json_t *items = items_in_case(space, i, name);
        if (is_done[i] || !space_takes(items))
            continue;
        if (add_dimension(space, name, items, err) < 0)
            return -1;
        bool *in_case = space->dimensions[space->count - 1].in_case = xcalloc(count, sizeof(bool));
        for (size_t j = i; j < count; j++)
            if (json_equal(items, items_in_case(space, j, name)))
                in_case[j] = is_done[j] = true;
    }
    return 0;
}

int space_of(struct space *space, const json_t *settings, struct error *err)
{
    double cases = (double)json_array_size(spec_cases(settings));
    const char *name;
    json_t *items;

    if (cases > 0) {
        space->cases = spec_cases(settings);
        *APPEND(space->dimensions, space->count) =
            (struct dimension){"", SCALE_CHOICE, {-0.5, cases - 0.5}, .high = cases - 1, .step = 1};
    }
    json_object_foreach (spec_params(settings), name, items)
        if (items_in_case(space, 0, name)
                ? add_for_cases(space, name, err) < 0
                : space_takes(items) && !json_has_text(spec_mean_over(settings), name) &&
                      add_dimension(space, name, items, err) < 0)
            return -1;
    return 0;
}

bool space_uses(const struct space *space, const double *point, size_t dimension)
{
    const bool *in_case = space->dimensions[dimension].in_case;

    return !in_case || (dimension_has(space->dimensions, point[0]) && in_case[(size_t)point[0]]);
}

bool space_has(const struct space *space, const double *point)
{
    for (size_t i = 0; i < space->count; i++)
        if (space_uses(space, point, i) && !dimension_has(&space->dimensions[i], point[i]))
            return false;
    return true;
}

double space_size(const struct space *space)
{
    double size = 0;

    for (size_t number = 0; number < MAX(json_array_size(space->cases), 1); number++) {
        double own = 1;
        for (size_t i = space->cases != NULL; i < space->count; i++)
            if (space_uses(space, &(double){(double)number}, i))
                own *= dimension_count(&space->dimensions[i]);
        size += own;
    }
    return size;
}

json_t *space_params(const struct space *space, const double *point)
{
    json_t *params = json_object();
    const char *name;
    json_t *items;

    json_object_foreach (space->cases ? json_array_get(space->cases, (size_t)point[0]) : NULL, name,
                         items) {
        AUTO_FREE char *only = json_is_null(items) ? NULL : sweep_value_at(items, 0);
        json_set_text(params, name, only);
    }
    for (size_t i = space->cases != NULL; i < space->count; i++) {
        AUTO_FREE char *text =
            space_uses(space, point, i) ? dimension_format(&space->dimensions[i], point[i]) : NULL;
        json_set_text(params, space->dimensions[i].name, text);
    }
    return params;
}

/* By the values that it fixes. */
static bool fits_case(const json_t *one, const json_t *params)
{
    const char *name;
    json_t *items;

    json_object_foreach ((json_t *)one, name, items)
        if (!json_is_null(items) && !space_takes(items) &&
            !sweep_has(items, json_get_text_or(params, name, "")))
            return false;
    return true;
}

/* Gives how many of the parameters it has placed within their ranges, less those that it lacks. */
static long parse_point(const struct space *space, const json_t *params, double *point)
{
    long fit = 0;

    for (size_t i = space->cases != NULL; i < space->count; i++) {
        const struct dimension *dimension = &space->dimensions[i];
        const char *text = json_get_text(params, dimension->name);
        bool is_used = space_uses(space, point, i);
        point[i] = text && is_used ? dimension_parse(dimension, text) : NAN;
        fit += dimension_has(dimension, point[i]) - (is_used && !text);
    }
    return fit;
}

void space_point(const struct space *space, const json_t *params, double *point)
{
    double best = -1;
    long best_fit = 0;

    for (size_t i = 0; i < json_array_size(space->cases); i++) {
        if (!fits_case(json_array_get(space->cases, i), params))
            continue;
        point[0] = (double)i;
        long fit = parse_point(space, params, point);
        if (best < 0 || fit > best_fit) {
            best = point[0];
            best_fit = fit;
        }
    }
    if (space->cases)
        point[0] = best;
    parse_point(space, params, point);
}

json_t *space_example(const struct space *space, long index)
{
    AUTO_FREE double *point = xcalloc(space->count, sizeof *point);
    long cases = (long)MAX(json_array_size(space->cases), 1);

    for (size_t i = 0; i < space->count; i++) {
        const struct dimension *dimension = &space->dimensions[i];
        long turn = dimension->in_case ? (index - 1) / cases : index - 1;
        point[i] = dimension->list || dimension->scale == SCALE_CHOICE
                       ? fmod((double)turn, dimension_count(dimension))
                       : dimension_from_unit(dimension, 0.5);
    }
    return space_params(space, point);
}
