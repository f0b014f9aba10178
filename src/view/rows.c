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

struct sortable {
    json_t *row;
    size_t position;
    const char *text; /* NULL unless it sorts as text. */
    double number;
    int kind; /* In either direction, numbers come first, then texts, then what is missing. */
    int direction;
};

static void classify(struct sortable *item, const json_t *value)
{
    const char *text = json_string_value(value);
    char *end = NULL;

    item->number = text                    ? strtod(text, &end)
                   : json_is_array(value)  ? (double)json_array_size(value)
                   : json_is_number(value) ? json_number_value(value)
                                           : NAN;
    item->text = text && (end == text || *end) ? text : NULL;
    item->kind = item->text ? 1 : isnan(item->number) ? 2 : 0;
}

static int compare_sortables(const void *a, const void *b)
{
    const struct sortable *left = a;
    const struct sortable *right = b;

    if (left->kind != right->kind)
        return left->kind - right->kind;
    int order = left->text ? strverscmp(left->text, right->text)
                           : (left->number > right->number) - (left->number < right->number);
    return order ? order * left->direction : left->position < right->position ? -1 : 1;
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
