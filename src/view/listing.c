#include "view/listing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "os/clock.h"
#include "os/path.h"
#include "view/table.h"
#include "view/words.h"

enum {
    MOST_METRIC_COLUMNS = 6
};

static bool varies(const json_t *rows, const char *group, const char *key)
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

static void collect_names(const json_t *rows, const char *group, struct strvec *names)
{
    AUTO_JSON *all = json_object();

    for (size_t i = 0; i < json_array_size(rows); i++)
        json_object_update(all, json_object_get(json_array_get(rows, i), group));
    json_get_keys(all, names);
}

void listing_print_submissions(const json_t *submissions)
{
    bool several_projects = varies(submissions, NULL, "project");
    AUTO_TABLE table = {0};

    strvec_add_all(&table.cells,
                   WORDS("ID", "NAME", "STATE", "SUBMITTED", "PROFILE", "PROJECT", "COMMAND"));
    table_end_heading(&table);
    for (size_t i = 0; i < json_array_size(submissions); i++) {
        const json_t *row = json_array_get(submissions, i);
        struct tally tally = {.stale = json_get_bool(row, "stale")};
        AUTO_FREE char *when = clock_format(json_get_double(row, "submitted"));
        for (size_t state = 0; state < STATE_COUNT; state++)
            tally.counts[state] = json_get_long(json_object_get(row, "counts"), state_names[state]);
        table_add_owned(&table, xformat("%ld", json_get_long(row, "id")));
        table_add(&table, json_get_text(row, "name"));
        table_add_owned(&table, tally_in_words(&tally));
        table_add_owned(&table, xstrndup(when, strlen(when) - strlen(":00")));
        table_add(&table, json_get_text(row, "profile"));
        table_add(&table, several_projects ? path_name(json_get_text_or(row, "project", "")) : "");
        table_add(&table, json_get_text(row, "command_line"));
    }
    table_print(&table);
}

static void add_run_row(struct table *table, const json_t *run, const struct strvec *params,
                        const struct strvec *metrics, bool with_name, bool with_command)
{
    const char *state = json_get_text(run, "state");
    const char *job_id = json_get_text_or(run, "job_id", "");
    size_t attempts = json_array_size(json_object_get(run, "attempts"));

    table_add(table, json_get_text(run, "id"));
    table_add(table, with_name ? json_get_text(run, "name") : "");
    table_add_owned(table, xformat("%s%s", state, json_get_bool(run, "stale") ? " (stale)" : ""));
    table_add(table, text_after(job_id, "local-") ? "" : job_id);
    table_add_owned(table, attempts > 1 ? xformat("%zu", attempts) : NULL);
    table_add_owned(table, attempts ? duration_format(json_get_double(run, "elapsed")) : NULL);
    for (size_t i = 0; i < params->count; i++)
        table_add(table, json_get_text(json_object_get(run, "params"), params->items[i]));
    for (size_t i = 0; i < metrics->count; i++)
        table_add_owned(table, metric_in_words(json_object_get(json_object_get(run, "metrics"),
                                                               metrics->items[i])));
    table_add(table, with_command ? json_get_text(run, "command") : "");
    table_add(table, text_equal(state, "completed") ? "" : json_get_text(run, "reason"));
}

void listing_print_runs(const json_t *runs)
{
    AUTO_STRVEC params = {0};
    AUTO_STRVEC metrics = {0};
    AUTO_TABLE table = {0};

    collect_names(runs, "params", &params);
    for (size_t i = params.count; json_array_size(runs) > 1 && i-- > 0;)
        if (!varies(runs, "params", params.items[i]))
            strvec_remove(&params, i);
    collect_names(runs, "metrics", &metrics);
    while (metrics.count > MOST_METRIC_COLUMNS)
        strvec_remove(&metrics, metrics.count - 1);

    strvec_add_all(&table.cells, WORDS("RUN", "NAME", "STATE", "JOB", "ATTEMPT", "TIME"));
    for (size_t i = 0; i < params.count + metrics.count; i++)
        table_add(&table, i < params.count ? params.items[i] : metrics.items[i - params.count]);
    strvec_add_all(&table.cells, WORDS("COMMAND", "REASON"));
    table_end_heading(&table);
    bool with_name = varies(runs, NULL, "name");
    bool with_command = !params.count && varies(runs, NULL, "command");
    for (size_t i = 0; i < json_array_size(runs); i++)
        add_run_row(&table, json_array_get(runs, i), &params, &metrics, with_name, with_command);
    table_print(&table);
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
    return value ? value : json_object_get(row, key);
}

static void classify(struct sortable *item, const json_t *value)
{
    char *end = NULL;

    item->text = json_string_value(value);
    item->number = item->text ? strtod(item->text, &end) : json_number_value(value);
    if (item->text && (end == item->text || *end))
        item->kind = TEXTUAL;
    else
        item->kind =
            isnan(item->number) || !(item->text || json_is_number(value)) ? MISSING : NUMERIC;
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

int listing_sort(json_t *rows, const char *key, struct error *err)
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
        collect_names(rows, "metrics", &names);
        collect_names(rows, "params", &names);
        strvec_add_all(&names, WORDS("id", "name"));
        AUTO_FREE char *all = strvec_join(&names, ", ");
        return error_usage(err, "nothing here has a '%s' to sort by; there are %s", key, all);
    }
    qsort(items, count, sizeof *items, compare_sortables);
    for (size_t i = 0; i < count; i++)
        json_array_set(rows, i, items[i].row);
    return 0;
}
