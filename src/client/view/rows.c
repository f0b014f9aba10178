#include "client/view/rows.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "client/view/printing.h"
#include "client/view/row_value.h"
#include "client/view/table.h"
#include "plugins/metrics/number.h"

void rows_collect_names(const json_t *rows, const char *group, struct strvec *names)
{
    AUTO_JSON *all = json_object();

    for (size_t i = 0; i < json_array_size(rows); i++)
        json_object_update(all, json_object_get(json_array_get(rows, i), group));
    json_get_keys(all, names);
}

/* In either direction, this is the order of the kinds. */
enum sortable_kind {
    SORT_NUMBER,
    SORT_TEXT,
    SORT_MISSING
};

struct sortable {
    union {
        double number;
        char *text;
    };
    uint32_t position;
    enum sortable_kind kind;
};

static struct sortable of_number(double number)
{
    return (struct sortable){.number = number, .kind = isnan(number) ? SORT_MISSING : SORT_NUMBER};
}

static struct sortable of_text(const char *text)
{
    char *end;
    double number = number_read(text, &end);

    return end > text && !*end ? of_number(number)
                               : (struct sortable){.text = xstrdup(text), .kind = SORT_TEXT};
}

/* A host's runs go by their place in the submission. */
static struct sortable of_id(const struct row *row)
{
    const struct row_source *source = row->source;

    if (source->sub)
        return of_number(1e7 * (double)source->sub->plan.id + (double)source->index);
    const json_t *index = json_object_get(source->described, "index");
    const json_t *id = index ?: json_object_get(source->described, "id");
    return json_is_string(id) ? of_text(json_string_value(id)) : of_number(json_number_value(id));
}

static struct sortable of_name(struct row *row, const char *key, bool *is_known)
{
    AUTO_ROW_VALUE value = row_value(row, key);

    *is_known = *is_known || value.text || name_is_field(row->list, key);
    return !value.text                                          ? of_number(NAN)
           : text_equal(key, "id") && value.origin == OF_FIELDS ? of_id(row)
                                                                : of_text(value.text);
}

static int compare_sortables(const void *a, const void *b, void *direction)
{
    const struct sortable *left = a;
    const struct sortable *right = b;

    if (left->kind != right->kind)
        return (int)left->kind - (int)right->kind;
    int order = left->kind == SORT_TEXT
                    ? strverscmp(left->text, right->text)
                    : (left->number > right->number) - (left->number < right->number);
    return order ? order * *(int *)direction : left->position < right->position ? -1 : 1;
}

static int refuse_key(const struct row_list *list, const char *key, struct error *err)
{
    AUTO_STRVEC names = {0};
    bool is_highest;
    const char *metric = order_best_of(key, &is_highest);

    row_list_names(list, ROW_METRICS, &names);
    if (!metric) {
        row_list_names(list, ROW_PARAMS, &names);
        strvec_add_all(&names, WORDS("id", "name"));
    }
    AUTO_FREE char *all = strvec_join(&names, ", ");
    return metric ? error_usage(err, "no run here has a number for the metric '%s'; there are %s",
                                metric, *all ? all : "no metrics")
                  : error_usage(err, "nothing here has a '%s' to sort by; there are %s", key, all);
}

long row_list_order_column(const struct row_list *list)
{
    long column = -1;

    for (int group = ROW_METRICS; list->order && column < 0 && group > ROW_FIELDS; group--)
        column = row_list_find(list, (enum row_group)group, list->order + (*list->order == '-'));
    return column;
}

int row_list_sort(struct row_list *list, struct error *err)
{
    AUTO_FREE struct sortable *items = xcalloc(list->count, sizeof *items);
    AUTO_ROW row = {.list = list};
    const char *key = list->order + (*list->order == '-');
    long column = row_list_order_column(list);
    bool is_a_metric = column >= 0 && list->columns[column].group == ROW_METRICS;
    bool is_known = column >= 0 || !list->count;
    bool is_highest;

    order_best_of(key, &is_highest);
    int direction = (*list->order == '-') != is_highest ? -1 : 1;
    for (size_t i = 0; i < list->count; i++) {
        row_read(&row, i);
        const char *text = row_cell(&row, (size_t)column).text;
        items[i] = text          ? of_text(text)
                   : is_a_metric ? of_number(NAN)
                                 : of_name(&row, key, &is_known);
        items[i].position = (uint32_t)i;
    }
    if (!is_known)
        return refuse_key(list, key, err);
    qsort_r(items, list->count, sizeof *items, compare_sortables, &direction);
    AUTO_FREE struct row_source *sorted = xcalloc(list->count, sizeof *sorted);
    for (size_t i = 0; i < list->count; i++) {
        sorted[i] = list->sources[items[i].position];
        if (items[i].kind == SORT_TEXT)
            free(items[i].text);
    }
    if (list->count)
        memcpy(list->sources, sorted, list->count * sizeof *sorted);
    return 0;
}

int rows_sort(json_t *rows, const char *key, struct error *err)
{
    AUTO_ROW_LIST list = {.order = key};

    row_list_add_described(&list, rows);
    if (row_list_sort(&list, err) < 0)
        return -1;
    for (size_t i = 0; i < list.count; i++)
        json_array_set(rows, i, list.sources[i].described);
    return 0;
}

static void print_described(struct row *row, size_t position, struct strbuf *out,
                            const void *unused)
{
    AUTO_JSON *described = row_describe_as_asked(row);

    (void)unused;
    add_json_item(out, described, position);
}

void row_list_print_json(const struct row_list *list)
{
    row_list_print(list, print_described, NULL);
    print_json_end(list->count);
}
