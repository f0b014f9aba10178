#include "view/means.h"

#include <math.h>

#include "base/text.h"
#include "metrics/number.h"
#include "view/rows.h"

int means_check(const json_t *runs, const struct strvec *over, struct error *err)
{
    AUTO_STRVEC names = {0};

    rows_collect_names(runs, "params", &names);
    AUTO_FREE char *all = strvec_join(&names, ", ");
    for (size_t i = 0; i < over->count && json_array_size(runs); i++)
        if (!strvec_has(&names, over->items[i]))
            return error_usage(err, "--mean-over takes parameters, and '%s' is not one; %s%s",
                               over->items[i], *all ? "these runs have " : "these runs have none",
                               all);
    return 0;
}

static json_t *group_of(json_t *groups, const json_t *run, const struct strvec *over)
{
    AUTO_JSON *params = json_copy(json_object_get(run, "params"));
    AUTO_STRBUF key = {0};

    for (size_t i = 0; i < over->count; i++)
        json_object_del(params, over->items[i]);
    json_write(&key, json_object_get(run, "name"));
    json_write(&key, params);
    if (!json_object_get(groups, key.data))
        json_object_set_new(groups, key.data,
                            json_pack("{sOsOs[]sis{}s{}}", "name", json_object_get(run, "name"),
                                      "params", params, "runs", "counted", 0, "metrics", "spread"));
    return json_object_get(groups, key.data);
}

/* Until they are summed up, "spread" holds each metric's values. */
static void count_run(json_t *group, const json_t *run)
{
    json_t *spread = json_object_get(group, "spread");
    const char *name;
    json_t *value;
    double number;

    json_set_long(group, "counted", json_get_long(group, "counted") + 1);
    json_object_foreach (json_object_get(run, "metrics"), name, value) {
        if (!metric_as_number(value, &number))
            continue;
        if (!json_object_get(spread, name))
            json_object_set_new(spread, name, json_array());
        json_array_append(json_object_get(spread, name), value);
    }
}

/* A run that diverged makes the mean NaN: leaving it out would flatter its group. */
static json_t *spread_of(const json_t *values, double *mean)
{
    size_t count = json_array_size(values);
    double least = INFINITY;
    double most = -INFINITY;
    long double sum = 0;
    long double squares = 0;
    double number;

    for (size_t i = 0; metric_as_number(json_array_get(values, i), &number); i++) {
        sum += number;
        least = fmin(least, number);
        most = fmax(most, number);
    }
    *mean = (double)(sum / count);
    for (size_t i = 0; metric_as_number(json_array_get(values, i), &number); i++)
        squares += ((long double)number - *mean) * ((long double)number - *mean);
    json_t *spread = json_object();
    json_set_long(spread, "count", (long)count);
    json_set_double(spread, "stdev", count > 1 ? (double)sqrtl(squares / (count - 1)) : NAN);
    json_set_double(spread, "min", least);
    json_set_double(spread, "max", most);
    return spread;
}

static void sum_up(json_t *group)
{
    AUTO_JSON *all = json_copy(json_object_get(group, "spread"));
    const char *name;
    json_t *values;
    double mean;

    json_object_foreach (all, name, values) {
        json_object_set_new(json_object_get(group, "spread"), name, spread_of(values, &mean));
        json_object_set_new(json_object_get(group, "metrics"), name, metric_number(mean));
    }
}

json_t *means_over(const json_t *runs, const struct strvec *over, bool any_state)
{
    AUTO_JSON *groups = json_object();
    json_t *rows = json_array();
    const char *key;
    json_t *group;

    for (size_t i = 0; i < json_array_size(runs); i++) {
        const json_t *run = json_array_get(runs, i);
        group = group_of(groups, run, over);
        json_array_append(json_object_get(group, "runs"), json_object_get(run, "id"));
        if (any_state || text_equal(json_get_text(run, "state"), "completed"))
            count_run(group, run);
    }
    json_object_foreach (groups, key, group) {
        sum_up(group);
        json_array_append(rows, group);
    }
    return rows;
}
