#include "view/rows.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

bool rows_vary(const json_t *rows, const char *group, const char *key)
{
    const json_t *first = NULL;

    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const json_t *value = json_object_get(group ? json_object_get(row, group) : row, key);
        if (i && value != first && !json_equal(value, first))
            return true;
        first = value;
    }
    return false;
}

void rows_collect_names(const json_t *rows, const char *group, struct strvec *names)
{
    AUTO_JSON *all = json_object();

    for (size_t i = 0; i < json_array_size(rows); i++)
        json_object_update(all, json_object_get(json_array_get(rows, i), group));
    json_get_keys(all, names);
}

struct sortable {
    json_t *row;
    size_t position;
    enum {
        NUMERIC,
        TEXTUAL,
        MISSING
    } kind;
    double number;
    const char *text;
    int direction;
};

static const json_t *value_of(const json_t *row, const char *key)
{
    const json_t *value = json_object_get(json_object_get(row, "metrics"), key);

    value = value ? value : json_object_get(json_object_get(row, "params"), key);
    if (!value && text_equal(key, "id"))
        value = json_object_get(row, "index");
    if (!value && text_equal(key, "time"))
        value = json_object_get(row, "elapsed");
    return value ? value : json_object_get(row, key);
}

static void classify(struct sortable *item, const json_t *value)
{
    char *end = NULL;

    item->text = json_string_value(value);
    item->number = item->text             ? strtod(item->text, &end)
                   : json_is_array(value) ? (double)json_array_size(value)
                                          : json_number_value(value);
    if (item->text && (end == item->text || *end))
        item->kind = TEXTUAL;
    else
        item->kind =
            isnan(item->number) || !(item->text || json_is_number(value) || json_is_array(value))
                ? MISSING
                : NUMERIC;
}

static int compare_sortables(const void *a, const void *b)
{
    const struct sortable *left = a;
    const struct sortable *right = b;
    int order = 0;

    if (left->kind != right->kind)
        return left->kind < right->kind ? -1 : 1;
    if (left->kind == NUMERIC)
        order = (left->number > right->number) - (left->number < right->number);
    if (left->kind == TEXTUAL)
        order = strverscmp(left->text, right->text);
    return order                              ? (order < 0 ? -1 : 1) * left->direction
           : left->position < right->position ? -1
                                              : 1;
}

int rows_sort(json_t *rows, const char *key, struct error *err)
{
    size_t count = json_array_size(rows);
    AUTO_FREE struct sortable *items = xcalloc(count, sizeof *items);
    AUTO_JSON *unsorted = json_copy(rows);
    bool reversed = *key == '-';
    bool known = count == 0;

    key += reversed;
    for (size_t i = 0; i < count; i++) {
        items[i] = (struct sortable){
            .row = json_array_get(unsorted, i), .position = i, .direction = reversed ? -1 : 1};
        classify(&items[i], value_of(items[i].row, key));
        known = known || value_of(items[i].row, key);
    }
    if (!known) {
        AUTO_STRVEC names = {0};
        rows_collect_names(rows, "metrics", &names);
        rows_collect_names(rows, "params", &names);
        strvec_add_all(&names, WORDS("id", "name"));
        AUTO_FREE char *all = strvec_join(&names, ", ");
        return error_usage(err, "nothing here has a '%s' to sort by; there are %s", key, all);
    }
    qsort(items, count, sizeof *items, compare_sortables);
    for (size_t i = 0; i < count; i++)
        json_array_set(rows, i, items[i].row);
    return 0;
}
