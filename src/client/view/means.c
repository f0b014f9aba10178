#include "client/view/means.h"

#include <math.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "client/view/row_value.h"
#include "plugins/metrics/number.h"

/* A later task's row has an earlier one's seed as TASK:seed. */
static bool names_parameter(const char *typed, const char *shown)
{
    return text_equal(typed, shown) ||
           (strchr(shown, ':') && text_equal(typed, strrchr(shown, ':') + 1));
}

int means_check(const struct row_list *runs, const struct strvec *over, struct error *err)
{
    AUTO_STRVEC names = {0};

    row_list_names(runs, ROW_PARAMS, &names);
    row_list_names(runs, ROW_DIFFERS, &names);
    AUTO_FREE char *all = strvec_join(&names, ", ");
    for (size_t i = 0; i < over->count && runs->count; i++) {
        bool is_known = text_equal(over->items[i], "code");
        for (size_t j = 0; j < names.count; j++)
            is_known = is_known || names_parameter(over->items[i], names.items[j]);
        if (!is_known)
            return error_usage(err, "--mean-over takes parameters, and '%s' is not one; %s%s",
                               over->items[i], *all ? "these runs have " : "these runs have none",
                               all);
    }
    return 0;
}

/* In any order, and 0.01 is 1e-2. */
static void add_to_key(struct strbuf *key, const json_t *params)
{
    strbuf_format(key, " %llx ", (unsigned long long)params_key(params));
}

/* Where the group's runs are not alike in something, it has all their values. */
static void merge_texts(json_t *group, const json_t *run, const char *key)
{
    const char *name;
    json_t *value;

    json_object_foreach (json_object_get(run, key), name, value)
        json_set_bool(json_ensure_object(json_ensure_object(group, key), name),
                      json_string_value(value) ?: "", true);
}

static void join_texts(json_t *merged)
{
    const char *name;
    json_t *values;

    json_object_foreach (merged, name, values) {
        AUTO_STRVEC texts = {0};
        json_get_keys(values, &texts);
        for (size_t i = 0; texts.count > 1 && i < texts.count; i++)
            if (!*texts.items[i])
                string_replace(&texts.items[i], xstrdup("(unset)"));
        AUTO_FREE char *joined = strvec_join(&texts, ", ");
        json_object_set_new_nocheck(merged, name, json_text(*joined ? joined : NULL));
    }
}

static json_t *group_of(json_t *groups, const json_t *run, const struct strvec *over)
{
    AUTO_JSON *params = json_copy(json_object_get(run, "params"));
    const json_t *differs = json_object_get(run, "differs");
    AUTO_STRBUF text = {0};
    const char *name;
    json_t *value;

    for (size_t i = 0; i < over->count; i++)
        json_object_foreach (json_object_get(run, "params"), name, value)
            if (names_parameter(over->items[i], name))
                json_object_del(params, name);
    json_write(&text, json_object_get(run, "name"));
    add_to_key(&text, params);
    json_object_foreach ((json_t *)differs, name, value)
        if (difference_matters(name) && !strvec_has(over, name))
            json_write(&text, value);
    struct hash key = hash_text(text.data);
    if (!json_object_get(groups, key.hex))
        json_object_set_new(groups, key.hex,
                            json_pack("{sOsOs[]sis{}s{}}", "name", json_object_get(run, "name"),
                                      "params", params, "runs", "counted", 0, "metrics", "spread"));
    if (differs)
        json_ensure_object(json_object_get(groups, key.hex), "differs");
    merge_texts(json_object_get(groups, key.hex), run, "differs");
    return json_object_get(groups, key.hex);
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
        if (json_is_null(value) || !metric_as_number(value, &number))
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

    join_texts(json_object_get(group, "differs"));
    join_texts(json_object_get(group, "config"));
    json_object_foreach (all, name, values) {
        json_object_set_new(json_object_get(group, "spread"), name, spread_of(values, &mean));
        json_object_set_new(json_object_get(group, "metrics"), name, metric_number(mean));
    }
}

/* Only the runs of several submissions can be copies of one another. */
static bool is_repeat(struct means *means, const json_t *run)
{
    AUTO_STRBUF text = {0};

    if (!json_object_get(run, "differs"))
        return false;
    strbuf_add_text(&text, json_get_text_or(run, "dir", ""));
    add_to_key(&text, json_object_get(run, "params"));
    json_write(&text, json_object_get(run, "metrics"));
    struct hash key = hash_text(text.data);
    bool is_known = json_object_get(means->counted, key.hex);
    means->counted = means->counted ?: json_object();
    json_set_bool(means->counted, key.hex, true);
    return is_known;
}

void means_add(struct means *means, const json_t *run)
{
    if (is_repeat(means, run))
        return;
    means->groups = means->groups ?: json_object();
    json_t *group = group_of(means->groups, run, means->over);
    json_array_append(json_object_get(group, "runs"), json_object_get(run, "id"));
    if (means->with_config)
        merge_texts(group, run, "config");
    if (means->any_state || text_equal(json_get_text(run, "state"), "completed"))
        count_run(group, run);
}

json_t *means_finish(struct means *means)
{
    json_t *rows = json_array();
    const char *key;
    json_t *group;

    json_object_foreach (means->groups, key, group) {
        sum_up(group);
        json_array_append(rows, group);
    }
    json_decref(TAKE(means->groups));
    json_decref(TAKE(means->counted));
    return rows;
}

/* The mean of a field such as time is the metric run.time. */
static json_t *sketch_as_asked(struct row *row)
{
    const struct strvec *asked = &row->list->style.asked;
    AUTO_JSON *sketch = row_sketch(row);
    json_t *run = json_copy(sketch);
    json_t *metrics = json_copy(json_object_get(run, "metrics"));

    json_object_set_new(run, "metrics", metrics);
    json_object_set_new(run, "config", json_object());
    for (size_t i = 0; i < asked->count; i++) {
        AUTO_ROW_VALUE value = row_value(row, asked->items[i]);
        struct row_cell cell = {value.text, .is_number = value.kind != VALUE_AS_TYPED};
        AUTO_FREE char *field = xformat("run.%s", value.key);
        if (value.origin == OF_CONFIG)
            json_set_text(json_object_get(run, "config"), value.key, value.text);
        if (value.text &&
            (value.origin == OF_METRICS || (value.origin == OF_FIELDS && cell.is_number)))
            json_object_set_new_nocheck(metrics, value.origin == OF_FIELDS ? field : value.key,
                                        row_cell_value(cell));
    }
    return run;
}

void means_replace_runs(struct row_list *rows, const struct strvec *over, bool any_state)
{
    struct means means = {over, any_state, .with_config = true};
    struct table_style style = rows->style;
    AUTO_ROW row = {.list = rows};

    for (size_t i = 0; i < rows->count; i++) {
        row_read(&row, i);
        AUTO_JSON *run = sketch_as_asked(&row);
        means_add(&means, run);
    }
    AUTO_JSON *groups = means_finish(&means);
    row_list_free(rows);
    *rows = (struct row_list){.style = style, .is_of_means = true};
    row_list_add_described(rows, groups);
}
