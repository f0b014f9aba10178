#include "client/view/row_value.h"

#include <string.h>

#include "base/text.h"
#include "client/view/run_metrics.h"
#include "client/view/run_size.h"
#include "plugins/metrics/number.h"

enum {
    MOST_NAMED = 12
};

static const char *const prefixes[] = {"params.", "config.", "metrics.", "differs.", "run."};
/* Beyond the cells that every row has. */
static const char *const described_fields[] = {
    "submission", "index",     "exit_code", "gpu_hours",      "attempts", "dir",
    "command",    "continues", "reuses",    "expected_start", NULL};

void row_value_free(struct row_value *value)
{
    string_replace(&value->text, NULL);
}

static const struct run *run_of(const struct row *row)
{
    return row->source->sub ? &row->source->sub->runs[row->source->index - 1] : NULL;
}

static const json_t *member_of(const struct row *row, const char *key)
{
    return row->source->sub ? NULL : json_object_get(row->source->described, key);
}

const json_t *row_config(struct row *row)
{
    if (run_of(row) && row->figures.has_config && !row->config)
        row->config = run_config(row->source->sub, run_of(row));
    return row->config ?: member_of(row, "config");
}

struct row_value row_value_of_json(const json_t *value)
{
    struct strbuf number = {0};

    if (json_is_array(value))
        strbuf_add_number(&number, (long)json_array_size(value));
    else if (json_is_number(value))
        json_write(&number, value);
    return (struct row_value){number.data ?: xstrdup(json_string_value(value)),
                              .kind = number.data ? VALUE_A_NUMBER : VALUE_AS_TYPED};
}

static struct row_value of_cell(const struct row *row, enum row_group group, const char *key)
{
    struct row_cell cell = row_cell(row, (size_t)row_list_find(row->list, group, key));

    return (struct row_value){xstrdup(cell.text),
                              .kind = cell.is_number ? VALUE_A_NUMBER : VALUE_AS_TYPED};
}

static struct row_value of_config(struct row *row, const char *key)
{
    struct row_value value = row_value_of_json(json_object_get(row_config(row), key));
    char *end = NULL;

    if (value.text && *value.text && strchr("+-.0123456789", *value.text))
        number_read(value.text, &end);
    value.kind = end && !*end ? VALUE_A_NUMBER : VALUE_AS_TYPED;
    return value;
}

static struct row_value of_metric(const struct row *row, const char *key)
{
    struct row_value value = of_cell(row, ROW_METRICS, key);
    bool is_highest;
    const char *metric = *key == '-' ? NULL : order_best_of(key, &is_highest);

    if (!value.text && metric && run_of(row)) {
        AUTO_JSON *best = run_best_value(row->source->sub, run_of(row), metric, is_highest);
        value = row_value_of_json(best);
    }
    value.spread = json_object_get(member_of(row, "spread"), key);
    return value;
}

static struct row_value of_run_field(const struct row *row, const char *key)
{
    AUTO_JSON *found = NULL;

    if (text_equal(key, "elapsed")) {
        found = metric_number(row->figures.elapsed);
    } else if (text_equal(key, "size")) {
        found = json_integer(run_size(row->source->sub, run_of(row)));
    } else if (words_find(described_fields, key) >= 0) {
        AUTO_JSON *described = row_describe(row);
        found = json_incref(json_object_get(described, key));
    }
    return row_value_of_json(found);
}

/* A group has the means of its runs' fields among its metrics. */
static struct row_value of_field(const struct row *row, const char *name)
{
    const char *key = text_equal(name, "time") ? "elapsed" : text_equal(name, "run") ? "id" : name;
    AUTO_FREE char *averaged = row->list->is_of_means ? xformat("run.%s", name) : NULL;
    struct row_value value = averaged ? of_metric(row, averaged) : of_cell(row, ROW_FIELDS, key);

    if (!value.text && !text_equal(key, "tags"))
        value = run_of(row) ? of_run_field(row, key) : row_value_of_json(member_of(row, key));
    if (value.kind == VALUE_A_NUMBER && text_equal(key, "size"))
        value.kind = VALUE_IN_BYTES;
    if (value.kind == VALUE_A_NUMBER && text_equal(key, "elapsed"))
        value.kind = VALUE_IN_SECONDS;
    return value;
}

struct row_value row_value_from(struct row *row, enum value_origin origin, const char *key)
{
    struct row_value value =
        origin == OF_CONFIG    ? of_config(row, key)
        : origin == OF_METRICS ? of_metric(row, key)
        : origin == OF_FIELDS  ? of_field(row, key)
                               : of_cell(row, origin == OF_PARAMS ? ROW_PARAMS : ROW_DIFFERS, key);

    value.origin = origin;
    value.key = key;
    return value;
}

/* A program's config often has an id or a name, and a setting is called run. */
static bool is_own_field(const char *name)
{
    return words_find(WORDS("id", "run", "state"), name) >= 0;
}

struct row_value row_value(struct row *row, const char *name)
{
    struct row_value value = row_value_from(row, OF_PARAMS, name);

    if (!value.text && is_own_field(name))
        return row_value_from(row, OF_FIELDS, name);
    for (enum value_origin origin = OF_CONFIG; !value.text && origin < ORIGIN_COUNT; origin++) {
        value = row_value_from(row, origin, name);
        if (origin == OF_CONFIG && value.text && value.kind != VALUE_A_NUMBER &&
            row_list_find(row->list, ROW_METRICS, name) >= 0)
            row_value_free(&value);
    }
    for (enum value_origin origin = 0; !value.text && origin < ORIGIN_COUNT; origin++)
        if (text_after(name, prefixes[origin]))
            value = row_value_from(row, origin, text_after(name, prefixes[origin]));
    return value;
}

bool name_is_costly(const char *name)
{
    return order_best_of(text_after(name, prefixes[OF_METRICS]) ?: name, &(bool){false}) ||
           text_equal(text_after(name, prefixes[OF_FIELDS]) ?: name, "size");
}

json_t *row_describe_as_asked(struct row *row)
{
    json_t *object = row_describe(row);
    const struct strvec *asked = &row->list->style.asked;

    for (size_t i = 0; run_of(row) && i < asked->count; i++) {
        if (!name_is_costly(asked->items[i]))
            continue;
        AUTO_ROW_VALUE value = row_value(row, asked->items[i]);
        struct row_cell cell = {value.text, .is_number = value.kind != VALUE_AS_TYPED};
        if (value.text && (value.origin == OF_METRICS || value.origin == OF_FIELDS))
            json_object_set_new_nocheck(
                value.origin == OF_FIELDS ? object : json_object_get(object, "metrics"), value.key,
                row_cell_value(cell));
    }
    return object;
}

void row_collect_names(struct row *row, json_t *names)
{
    const char *name;
    json_t *value;

    for (size_t i = ROW_FIELD_COUNT; i < row->list->column_count; i++)
        if (row_cell(row, i).text)
            json_set_bool(names, row->list->columns[i].name, true);
    json_object_foreach ((json_t *)row_config(row), name, value)
        json_set_bool(names, name, true);
    for (const char *const *field = row->list->is_of_means ? WORDS("name", "runs", "counted")
                                                           : WORDS("state", "time", "size");
         *field; field++)
        json_set_bool(names, *field, true);
}

int refuse_name(const char *option, const char *name, const json_t *names, struct error *err)
{
    AUTO_STRVEC known = {0};

    json_get_keys(names, &known);
    AUTO_FREE char *advice = suggestion(name, strvec_words(&known));
    AUTO_FREE char *some = strvec_name_some(&known, MOST_NAMED);
    return error_usage(err, "%s: nothing here has a value for '%s'%s%s", option, name,
                       *advice ? advice
                       : *some ? "; there are "
                               : "",
                       *advice ? "" : some);
}

bool name_is_field(const struct row_list *list, const char *name)
{
    const char *key = text_after(name, prefixes[OF_FIELDS]) ?: name;

    return !list->is_of_means &&
           (row_list_find(list, ROW_FIELDS, key) >= 0 || words_find(described_fields, key) >= 0);
}

int row_list_check_names(const struct row_list *list, const char *option,
                         const struct strvec *names, struct error *err)
{
    AUTO_ROW row = {.list = list};

    for (size_t i = 0; list->count && i < names->count; i++) {
        bool is_known = row_list_find(list, ROW_METRICS, names->items[i]) >= 0;
        AUTO_JSON *known = json_object();
        for (size_t at = 0; !is_known && at < list->count; at++) {
            row_read(&row, at);
            AUTO_ROW_VALUE value = row_value(&row, names->items[i]);
            is_known = value.text || name_is_field(list, names->items[i]);
            row_collect_names(&row, known);
        }
        if (!is_known)
            return refuse_name(option, names->items[i], known, err);
    }
    return 0;
}
