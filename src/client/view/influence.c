#include "client/view/influence.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "client/view/table.h"
#include "core/search.h"
#include "core/spec.h"
#include "plugins/search/importance.h"

enum {
    MOST_PRINTED = 10
};

static const struct stage *stage_of(const struct row_source *source)
{
    return source->sub ? plan_stage_of(&source->sub->plan, source->index) : NULL;
}

/* A case is called by the parameters that tell it from the others, such as "opt". */
static char *name_of_case(const struct space *space)
{
    AUTO_STRVEC names = {0};
    const char *name;
    json_t *first;

    json_object_foreach (json_array_get(space->cases, 0), name, first) {
        bool is_fixed = true;
        bool differs = false;
        for (size_t i = 0; i < json_array_size(space->cases); i++) {
            const json_t *items = json_object_get(json_array_get(space->cases, i), name);
            is_fixed = is_fixed && !space_takes(items);
            differs = differs || !json_equal(items, first);
        }
        if (is_fixed && differs)
            strvec_add(&names, name);
    }
    return names.count ? strvec_join(&names, "+") : xstrdup("the case");
}

static char *name_of(const struct space *space, size_t i)
{
    return space->cases && !i ? name_of_case(space) : xstrdup(space->dimensions[i].name);
}

static bool is_first_of_name(const struct space *space, size_t i)
{
    return !i || !text_equal(space->dimensions[i].name, space->dimensions[i - 1].name);
}

static json_t *describe_shares(const struct space *space, const double *shares)
{
    json_t *list = json_array();

    for (size_t i = 0; i < space->count; i++) {
        AUTO_FREE char *name = name_of(space, i);
        double share = round(1000 * shares[i]) / 1000;
        size_t place = 0;
        while (place < json_array_size(list) &&
               json_get_double(json_array_get(list, place), "share") >= share)
            place++;
        if (is_first_of_name(space, i))
            json_array_insert_new(list, place,
                                  json_pack("{sosf}", "name", json_text(name), "share", share));
    }
    return list;
}

static char *doubt_in_words(const struct space *space, const struct importance *found)
{
    AUTO_FREE char *name =
        found->doubt == IMPORTANCE_UNVARIED ? name_of(space, found->unvaried) : NULL;

    switch (found->doubt) {
    case IMPORTANCE_TOO_FEW:
        return xformat("too few runs to tell: %zu point%s a result, and it takes %zu",
                       found->points, found->points == 1 ? " has" : "s have", found->needed);
    case IMPORTANCE_UNVARIED:
        return xformat("too few runs to tell: those with a result do not differ in %s", name);
    case IMPORTANCE_ALL_EQUAL:
        return xstrdup("nothing to tell: no two runs differ in it");
    case IMPORTANCE_UNEXPLAINED:
        return xformat("too few runs or too much noise to tell: the parameters explain %.0f%% of "
                       "its variance",
                       floor(100 * found->explained));
    default:
        return NULL;
    }
}

/* A run that was stopped counts with the value that it had reached, since those are the bad ones.
 */
static bool has_result(const struct row_source *source)
{
    enum state state = source->sub->runs[source->index - 1].state;

    return state == STATE_COMPLETED || state == STATE_STOPPED || state == STATE_TIMEOUT;
}

static int compare_indices(const void *a, const void *b, void *list)
{
    const struct row_source *sources = ((const struct row_list *)list)->sources;
    long left = sources[*(const size_t *)a].index;
    long right = sources[*(const size_t *)b].index;

    return (left > right) - (left < right);
}

/* Positions in the list, by the runs' numbers, so that its order does not change the answer. */
static size_t *rows_with_results(const struct row_list *list, const struct stage *stage,
                                 size_t *count)
{
    size_t *positions = xcalloc(list->count, sizeof *positions);

    for (size_t i = 0; i < list->count; i++)
        if (stage_of(&list->sources[i]) == stage && has_result(&list->sources[i]))
            positions[(*count)++] = i;
    qsort_r(positions, *count, sizeof *positions, compare_indices, (void *)list);
    return positions;
}

static json_t *describe_objective(const struct row_list *list, const struct stage *stage,
                                  const struct space *space, const struct objective *objective)
{
    size_t rows = 0;
    AUTO_FREE size_t *positions = rows_with_results(list, stage, &rows);
    AUTO_FREE double *points = xcalloc(rows * space->count, sizeof *points);
    AUTO_FREE double *losses = xcalloc(rows, sizeof *losses);
    AUTO_FREE double *shares = xcalloc(space->count, sizeof *shares);
    long column = row_list_find(list, ROW_METRICS, objective->name);
    AUTO_ROW row = {.list = list};
    size_t count = 0;

    for (size_t i = 0; column >= 0 && i < rows; i++) {
        row_read(&row, positions[i]);
        struct row_cell cell = row_cell(&row, (size_t)column);
        AUTO_JSON *params = plan_run_params(&row.source->sub->plan, row.source->index);
        if (!cell.text)
            continue;
        space_point(space, params, points + count * space->count);
        losses[count++] = cell.is_number ? objective->sign * strtod(cell.text, NULL) : NAN;
    }
    struct importance found = importance_of(space, points, losses, count, shares);
    AUTO_FREE char *doubt = doubt_in_words(space, &found);
    return json_pack("{sosIsososo}", "objective", json_text(objective->name), "runs",
                     (json_int_t)count, "explained",
                     doubt ? json_null() : json_real(round(1000 * found.explained) / 1000),
                     "params", doubt ? json_array() : describe_shares(space, shares), "doubt",
                     doubt ? json_text(doubt) : json_null());
}

/*
 * Settings with the values that a grid has by now. NULL unless it has every combination of them,
 * since parameters that go in step, as with `zip` or `cases`, cannot be told apart.
 */
static json_t *grid_settings(const struct plan *plan, const struct stage *stage)
{
    AUTO_JSON *seen = json_object();
    AUTO_JSON *settings = json_pack("{s{}}", KEY(params));
    size_t runs = (size_t)ranges_size(&stage->runs);
    size_t given = 0;
    double combinations = 1;
    const char *name;
    json_t *value;

    RANGES_FOREACH (&stage->runs, index) {
        AUTO_JSON *params = plan_run_params(plan, index);
        given += json_object_size(params);
        json_object_foreach (params, name, value)
            json_object_set_nocheck(json_ensure_object(seen, name), json_string_value(value) ?: "",
                                    json_null());
    }
    json_object_foreach (seen, name, value) {
        AUTO_STRVEC values = {0};
        json_get_keys(value, &values);
        combinations *= (double)values.count;
        if (values.count > 1 && !json_has_text(spec_mean_over(stage->settings), name))
            json_object_set_new(spec_params(settings), name, json_words(strvec_words(&values)));
    }
    return combinations == (double)runs && given == runs * json_object_size(seen) ? TAKE(settings)
                                                                                  : NULL;
}

json_t *influence_describe(const struct row_list *list)
{
    const struct row_source *source = NULL;
    json_t *described = json_array();
    size_t parameters = 0;

    for (size_t i = 0; !source && i < list->count; i++)
        if (list->sources[i].sub && search_of(stage_of(&list->sources[i])->settings).metric)
            source = &list->sources[i];
    if (!source)
        return described;
    const struct stage *stage = stage_of(source);
    AUTO_JSON *settings = spec_samples(stage->settings) ? json_incref(stage->settings)
                                                        : grid_settings(&source->sub->plan, stage);
    AUTO_SPACE space = {0};
    if (!settings || space_of(&space, settings, NULL) < 0)
        return described;
    struct search search = search_of(stage->settings);
    for (size_t i = 0; i < space.count; i++)
        parameters += is_first_of_name(&space, i);
    for (size_t i = 0; parameters > 1 && i < search.objective_count; i++)
        json_array_append_new(described,
                              describe_objective(list, stage, &space, &search.objectives[i]));
    return described;
}

void influence_print(const struct row_list *list)
{
    AUTO_JSON *described = influence_describe(list);
    json_t *one;
    size_t i;

    json_array_foreach (described, i, one) {
        const json_t *params = json_object_get(one, "params");
        AUTO_STRBUF text = {0};
        for (size_t j = 0; j < MIN(json_array_size(params), MOST_PRINTED); j++)
            strbuf_format(&text, "%s%s %.0f%%", j ? ", " : "",
                          json_get_text(json_array_get(params, j), "name"),
                          100 * json_get_double(json_array_get(params, j), "share"));
        if (text.length)
            strbuf_format(&text, "%s; they explain %.0f%% of its variance in %ld runs",
                          json_array_size(params) > MOST_PRINTED ? ", ..." : "",
                          floor(100 * json_get_double(one, "explained")),
                          json_get_long(one, "runs"));
        print_line("  %-10s for %s: %s", "importance", json_get_text(one, "objective"),
                   json_get_text(one, "doubt") ?: text.data);
    }
}
