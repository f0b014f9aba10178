#include "view/listing.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "metrics/reader.h"
#include "os/clock.h"
#include "os/path.h"
#include "view/rows.h"
#include "view/terminal.h"
#include "view/words.h"

enum {
    MOST_METRIC_COLUMNS = 6
};

void listing_print_submissions(const json_t *submissions)
{
    bool several_projects = rows_vary(submissions, NULL, "project");
    AUTO_TABLE table = {0};

    for (size_t i = 0; i < json_array_size(submissions); i++) {
        const json_t *row = json_array_get(submissions, i);
        struct tally tally = {.stale = json_get_bool(row, "stale")};
        AUTO_FREE char *when = clock_format(json_get_double(row, "submitted"));
        for (size_t state = 0; state < STATE_COUNT; state++)
            tally.counts[state] = json_get_long(json_object_get(row, "counts"), state_names[state]);
        table_begin_row(&table);
        table_add_owned(&table, "ID", FIT_WHOLE,
                        xstrdup(json_get_text(row, "id"))
                            ?: xformat("%ld", json_get_long(row, "id")));
        table_add(&table, "NAME", FIT_CUT, json_get_text(row, "name"));
        table_add_owned(&table, "STATE", FIT_CUT, tally_in_words(&tally));
        table_add_owned(&table, "SUBMITTED", FIT_SPARE,
                        xstrndup(when, strlen(when) - strlen(":00")));
        table_add(&table, "PROFILE", FIT_SPARE_TEXT, json_get_text(row, "profile"));
        table_add(&table, "PROJECT", FIT_CUT,
                  several_projects ? path_name(json_get_text_or(row, "project", "")) : "");
        table_add(&table, "COMMAND", FIT_CUT, json_get_text(row, "command_line"));
    }
    table_print(&table);
}

void columns_free(struct columns *columns)
{
    strvec_free(&columns->params);
    strvec_free(&columns->metrics);
}

/* Where not all fit, a loss says more than a learning rate. */
static int importance(const char *metric, const char *sort)
{
    if (sort && text_equal(metric, sort + (*sort == '-')))
        return 3;
    return strcasestr(metric, "loss") ? 2 : words_find(metric_axes, metric) == NO_AXIS;
}

struct columns columns_choose(const json_t *rows, const char *sort)
{
    struct columns columns = {.with_name = rows_vary(rows, NULL, "name")};
    AUTO_STRVEC metrics = {0};

    rows_collect_names(rows, "params", &columns.params);
    for (size_t i = columns.params.count; json_array_size(rows) > 1 && i-- > 0;)
        if (!rows_vary(rows, "params", columns.params.items[i]))
            strvec_remove(&columns.params, i);
    rows_collect_names(rows, "metrics", &metrics);
    for (int wanted = 3; wanted >= 0; wanted--)
        for (size_t i = 0; i < metrics.count && columns.metrics.count < MOST_METRIC_COLUMNS; i++)
            if (importance(metrics.items[i], sort) == wanted)
                strvec_add(&columns.metrics, metrics.items[i]);
    columns.with_command = !columns.params.count && rows_vary(rows, NULL, "command");
    return columns;
}

static void add_params(struct table *table, const struct columns *columns, const json_t *row)
{
    for (size_t i = 0; i < columns->params.count; i++)
        table_add(table, columns->params.items[i], FIT_CUT,
                  json_get_text(json_object_get(row, "params"), columns->params.items[i]));
}

static char *time_left(const json_t *run)
{
    const json_t *attempts = json_object_get(run, "attempts");
    double deadline =
        json_get_double(json_array_get(attempts, json_array_size(attempts) - 1), "deadline");

    return deadline > 0 && text_equal(json_get_text(run, "state"), "running")
               ? duration_format(deadline - clock_now())
               : NULL;
}

/* The estimate goes first, since a narrow terminal cuts the end off. */
static char *reason_of(const json_t *run)
{
    const char *state = json_get_text(run, "state");
    const char *reason = json_get_text_or(run, "reason", "");
    double wait = json_get_double(run, "expected_start") - clock_now();
    AUTO_FREE char *rounded = duration_format(wait < 120 ? wait : 60 * (double)(long)(wait / 60));

    if (text_equal(state, "pending") && wait >= 1)
        return xformat("may start in %s%s%s", rounded, *reason ? ": " : "", reason);
    return xstrdup(text_equal(state, "completed") && !json_get_bool(run, "caveat") ? "" : reason);
}

static void add_run_row(struct table *table, const struct columns *columns, const json_t *run,
                        const json_t *trends)
{
    const char *id = json_get_text(run, "id");
    const char *job_id = json_get_text_or(run, "job_id", "");
    const json_t *attempts = json_object_get(run, "attempts");
    size_t count = json_array_size(attempts);
    long number = json_get_long(json_array_get(attempts, count - 1), "number");

    table_begin_row(table);
    table_add(table, "RUN", FIT_WHOLE, id);
    table_add(table, "NAME", FIT_CUT, columns->with_name ? json_get_text(run, "name") : "");
    table_add_owned(table, "STATE", FIT_WHOLE,
                    xformat("%s%s", json_get_text(run, "state"),
                            json_get_bool(run, "stale") ? " (stale)" : ""));
    table_add(table, "JOB", FIT_SPARE, text_after(job_id, "local-") ? "" : job_id);
    table_add_owned(table, "ATTEMPT", trends ? FIT_WHOLE : FIT_SPARE,
                    number > (trends ? 0 : 1) ? xformat("%ld", number) : NULL);
    table_add_owned(table, "TIME", FIT_SPARE,
                    count ? duration_format(json_get_double(run, "elapsed")) : NULL);
    table_add_owned(table, "LEFT", FIT_WHOLE, time_left(run));
    add_params(table, columns, run);
    for (size_t i = 0; i < columns->metrics.count; i++) {
        const char *metric = columns->metrics.items[i];
        table_add_owned(table, metric, i ? FIT_SPARE : FIT_WHOLE,
                        metric_in_cell(json_object_get(json_object_get(run, "metrics"), metric)));
        if (i == 0)
            table_add(table, "TREND", FIT_WHOLE, json_get_text(trends, id));
    }
    table_add(table, "COMMAND", FIT_CUT,
              columns->with_command ? json_get_text(run, "command") : "");
    table_add_owned(table, "REASON", FIT_CUT, reason_of(run));
}

void listing_add_runs(struct table *table, const json_t *runs, const struct columns *columns,
                      const json_t *trends)
{
    for (size_t i = 0; i < json_array_size(runs); i++)
        add_run_row(table, columns, json_array_get(runs, i), trends);
}

void listing_print_runs(const json_t *runs, const char *sort)
{
    AUTO_COLUMNS columns = columns_choose(runs, sort);
    AUTO_TABLE table = {0};

    listing_add_runs(&table, runs, &columns, NULL);
    table_print(&table);
}

static char *mean_in_words(const json_t *group, const char *metric)
{
    const json_t *spread = json_object_get(json_object_get(group, "spread"), metric);
    long count = json_get_long(spread, "count");
    AUTO_FREE char *mean =
        metric_in_cell(json_object_get(json_object_get(group, "metrics"), metric));
    struct strbuf text = {0};

    strbuf_add_text(&text, mean);
    if (json_is_number(json_object_get(spread, "stdev")))
        strbuf_format(&text, " %s %.3g", locale_is_utf8() ? "±" : "+-",
                      json_get_double(spread, "stdev"));
    if (count && count < json_get_long(group, "counted"))
        strbuf_format(&text, " (of %ld)", count);
    return strbuf_take(&text);
}

void listing_add_means(struct table *table, const json_t *groups, const struct columns *columns)
{
    for (size_t i = 0; i < json_array_size(groups); i++) {
        const json_t *group = json_array_get(groups, i);
        size_t total = json_array_size(json_object_get(group, "runs"));
        size_t counted = (size_t)json_get_long(group, "counted");
        table_begin_row(table);
        table_add(table, "NAME", FIT_CUT, columns->with_name ? json_get_text(group, "name") : "");
        add_params(table, columns, group);
        table_add_owned(table, "RUNS", FIT_WHOLE,
                        counted < total ? xformat("%zu of %zu", counted, total)
                                        : xformat("%zu", total));
        for (size_t j = 0; j < columns->metrics.count; j++)
            table_add_owned(table, columns->metrics.items[j], j ? FIT_SPARE : FIT_WHOLE,
                            mean_in_words(group, columns->metrics.items[j]));
    }
}

void listing_print_means(const json_t *groups, const char *sort)
{
    AUTO_COLUMNS columns = columns_choose(groups, sort);
    AUTO_TABLE table = {0};

    listing_add_means(&table, groups, &columns);
    table_print(&table);
}
