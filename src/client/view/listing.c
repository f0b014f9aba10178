#include "client/view/listing.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "client/view/ranking.h"
#include "client/view/rows.h"
#include "client/view/terminal.h"
#include "client/view/words.h"
#include "os/clock.h"
#include "os/path.h"
#include "plugins/metrics/reader.h"

enum {
    MOST_METRIC_COLUMNS = 6,
    WIDEST_METRIC = 24,
    WIDEST_DIFFERENCE = 40
};

static char *tags_in_words(const struct digest *digest)
{
    struct strbuf text = {0};

    for (size_t i = 0; i < digest->tags.count; i++)
        strbuf_format(&text, "%s%s", i ? "," : "", digest->tags.items[i]);
    for (size_t i = 0; i < digest->run_tags.count; i++)
        strbuf_format(&text, "%s(%s)", text.length ? "," : "", digest->run_tags.items[i]);
    return text.data;
}

void listing_print_submissions(const struct digests *submissions)
{
    bool several_projects = false;
    AUTO_TABLE table = {0};

    for (size_t i = 1; i < submissions->count; i++)
        several_projects |=
            !text_equal(submissions->items[i].project, submissions->items[0].project);
    for (size_t i = 0; i < submissions->count; i++) {
        const struct digest *row = &submissions->items[i];
        AUTO_FREE char *when = clock_format(row->submitted);
        when[strlen(when) - strlen(":00")] = '\0';
        table_begin_row(&table);
        table_add(&table, "ID", FIT_WHOLE, row->id);
        table_add(&table, "NAME", FIT_CUT, row->name);
        table_add_owned(&table, "STATE", FIT_CUT, tally_in_words(&row->tally));
        table_add(&table, "SUBMITTED", FIT_SPARE, when);
        table_add(&table, "PROFILE", FIT_SPARE_TEXT, row->profile);
        table_add(&table, "PROJECT", FIT_CUT,
                  several_projects ? path_name(row->project ?: "") : "");
        table_add_owned(&table, "TAGS", FIT_CUT, tags_in_words(row));
        table_add(&table, "NOTE", FIT_CUT, row->note);
        table_add(&table, "COMMAND", FIT_CUT, row->command_line);
    }
    table_print(&table);
}

void columns_free(struct columns *columns)
{
    free(columns->positions);
    strvec_free(&columns->left_out);
}

/* Where not all fit, a loss says more than a learning rate. */
static int importance(const struct row_list *list, size_t column)
{
    const char *metric = list->columns[column].name;
    bool is_highest;

    if ((long)column == row_list_order_column(list))
        return 4;
    if (text_equal(metric, order_best_of(list->order, &is_highest)) ||
        (long)column == ranking_column(list))
        return 3;
    return strcasestr(metric, "loss") ? 2 : metric_axis_of(metric) == NO_AXIS;
}

static bool commands_vary(const struct row_list *list)
{
    AUTO_ROW row = {.list = list};
    AUTO_FREE char *first = NULL;

    for (size_t i = 0; i < list->count; i++) {
        row_read(&row, i);
        AUTO_FREE char *command = row_command(&row);
        if (i && !text_equal(command, first))
            return true;
        string_replace(&first, TAKE(command));
    }
    return false;
}

static void choose_from(struct columns *columns, const struct row_list *list, enum row_group group)
{
    for (size_t i = 0; i < list->column_count; i++)
        if (list->columns[i].group == group && (list->count == 1 || row_list_varies(list, i)))
            *APPEND(columns->positions, columns->count) = i;
}

struct columns columns_choose(const struct row_list *list)
{
    struct columns columns = {.with_name = row_list_varies(list, ROW_NAME)};

    choose_from(&columns, list, ROW_DIFFERS);
    size_t differences = columns.count;
    choose_from(&columns, list, ROW_PARAMS);
    columns.first_metric = columns.count;
    columns.with_command = columns.count == differences &&
                           row_list_find(list, ROW_DIFFERS, "run") < 0 && commands_vary(list);
    for (int wanted = 4; wanted >= 0; wanted--)
        for (size_t i = 0; i < list->column_count; i++) {
            if (list->columns[i].group != ROW_METRICS || !list->columns[i].filled ||
                importance(list, i) != wanted)
                continue;
            if (columns.count < columns.first_metric + MOST_METRIC_COLUMNS)
                *APPEND(columns.positions, columns.count) = i;
            else
                strvec_add(&columns.left_out, list->columns[i].name);
        }
    return columns;
}

/* Of a long text, the part from the word in which the rows begin to differ. */
static char *telling_part(const struct row_column *column, const char *text)
{
    size_t start = column->has_others && strlen(text) > WIDEST_DIFFERENCE ? column->shared : 0;

    while (start && !strchr(" \n/", text[start - 1]))
        start--;
    AUTO_FREE char *rest = xformat("%s%s", start ? ".." : "", text + start);
    AUTO_FREE char *printable = text_printable(text_trim(rest));
    return text_fit(printable, WIDEST_DIFFERENCE);
}

static void add_distinctions(struct table *table, const struct columns *columns,
                             const struct row *row)
{
    for (size_t i = 0; i < columns->first_metric; i++) {
        const struct row_column *column = &row->list->columns[columns->positions[i]];
        const char *text = row_cell(row, columns->positions[i]).text;
        if (column->group == ROW_PARAMS)
            table_add(table, column->name, FIT_CUT, text);
        else
            table_add_owned(table, column->name,
                            difference_matters(column->name) ? FIT_CUT : FIT_SPARE_TEXT,
                            text ? telling_part(column, text) : NULL);
    }
}

/* The estimate goes first, since a narrow terminal cuts the end off. */
static char *reason_of(const struct row *row, const char *state)
{
    const char *reason = row_cell(row, ROW_REASON).text ?: "";

    if (text_equal(state, "completed") && !row->figures.caveat)
        return NULL;
    double wait = text_equal(state, "pending") ? row->figures.expected_start - clock_now() : 0;
    if (wait < 1)
        return xstrdup(reason);
    AUTO_FREE char *rounded = duration_format(wait < 120 ? wait : 60 * (double)(long)(wait / 60));
    return xformat("may start in %s%s%s", rounded, *reason ? ": " : "", reason);
}

static char *cell_in_words(struct row_cell cell)
{
    if (!cell.text)
        return NULL;
    if (cell.is_number)
        return number_in_six_digits(cell.text);
    AUTO_FREE char *printable = text_printable(cell.text);
    return text_fit(printable, WIDEST_METRIC);
}

void listing_add_run(struct table *table, const struct row *row, const struct columns *columns,
                     const char *trend)
{
    const struct row_figures *figures = &row->figures;
    const char *state = row_cell(row, ROW_STATE).text ?: "";
    const char *job_id = row_cell(row, ROW_JOB_ID).text ?: "";
    AUTO_FREE char *marked = figures->stale || row_is_best(row)
                                 ? xformat("%s (%s)", state, figures->stale ? "stale" : "best")
                                 : NULL;

    table_begin_row(table);
    table_add(table, "RUN", FIT_WHOLE, row_cell(row, ROW_ID).text);
    table_add(table, "NAME", FIT_CUT, columns->with_name ? row_cell(row, ROW_NAME).text : "");
    table_add(table, "STATE", FIT_WHOLE, marked ?: state);
    table_add(table, "JOB", FIT_SPARE, text_after(job_id, "local-") ? "" : job_id);
    table_add_owned(table, "ATTEMPT", trend ? FIT_WHOLE : FIT_SPARE,
                    figures->attempt > (trend ? 0 : 1) ? xformat("%ld", figures->attempt) : NULL);
    table_add_owned(table, "TIME", FIT_SPARE,
                    figures->attempt ? duration_format(figures->elapsed) : NULL);
    table_add_owned(table, "LEFT", FIT_WHOLE,
                    figures->deadline > 0 && text_equal(state, "running")
                        ? duration_format(figures->deadline - clock_now())
                        : NULL);
    add_distinctions(table, columns, row);
    for (size_t i = columns->first_metric; i < columns->count; i++) {
        table_add_owned(table, row->list->columns[columns->positions[i]].name,
                        i > columns->first_metric ? FIT_SPARE : FIT_WHOLE,
                        cell_in_words(row_cell(row, columns->positions[i])));
        if (i == columns->first_metric)
            table_add(table, "TREND", FIT_WHOLE, trend);
    }
    for (enum row_field field = ROW_TAGS; field >= ROW_NOTE; field--)
        if (row_list_varies(row->list, field))
            table_add(table, field == ROW_TAGS ? "TAGS" : "NOTE", FIT_SPARE_TEXT,
                      row_cell(row, field).text);
    table_add_owned(table, "COMMAND", FIT_CUT, columns->with_command ? row_command(row) : NULL);
    table_add_owned(table, "REASON", FIT_CUT, reason_of(row, state));
}

char *columns_left_out(const struct columns *columns)
{
    long count = (long)columns->left_out.count;
    AUTO_FREE char *names = strvec_join(&columns->left_out, ", ");
    AUTO_FREE char *printable = text_printable(names);
    AUTO_FREE char *fitted = text_fit(printable, WIDEST_DIFFERENCE);

    return count ? xformat("%ld more metric%s: %s; --csv has all", count, plural(count), fitted)
                 : NULL;
}

static void print_list(const struct row_list *list, bool of_groups)
{
    AUTO_COLUMNS columns = columns_choose(list);
    AUTO_ROW row = {.list = list};
    AUTO_TABLE table = {0};

    for (size_t i = 0; i < list->count; i++) {
        row_read(&row, i);
        if (of_groups)
            listing_add_group(&table, &row, &columns);
        else
            listing_add_run(&table, &row, &columns, NULL);
    }
    table_print(&table);
    AUTO_FREE char *left_out = columns_left_out(&columns);
    fflush(stdout);
    if (left_out)
        note("%s", left_out);
}

void listing_print_runs(const struct row_list *runs)
{
    print_list(runs, false);
}

static char *mean_in_words(const json_t *group, const char *metric)
{
    const json_t *spread = json_object_get(json_object_get(group, "spread"), metric);
    long count = json_get_long(spread, "count");
    AUTO_FREE char *mean =
        metric_in_words(json_object_get(json_object_get(group, "metrics"), metric));
    struct strbuf text = {0};

    strbuf_add_text(&text, mean);
    if (json_is_number(json_object_get(spread, "stdev")))
        strbuf_format(&text, " %s %.3g", locale_is_utf8() ? "±" : "+-",
                      json_get_double(spread, "stdev"));
    if (count && count < json_get_long(group, "counted"))
        strbuf_format(&text, " (of %ld)", count);
    return strbuf_take(&text);
}

void listing_add_group(struct table *table, const struct row *row, const struct columns *columns)
{
    const json_t *group = row->source->described;
    size_t total = json_array_size(json_object_get(group, "runs"));
    size_t counted = (size_t)json_get_long(group, "counted");

    table_begin_row(table);
    table_add(table, "NAME", FIT_CUT, columns->with_name ? json_get_text(group, "name") : "");
    add_distinctions(table, columns, row);
    table_add_owned(table, "RUNS", FIT_WHOLE,
                    counted < total ? xformat("%zu of %zu", counted, total)
                                    : xformat("%zu", total));
    for (size_t i = columns->first_metric; i < columns->count; i++) {
        const char *metric = row->list->columns[columns->positions[i]].name;
        table_add_owned(table, metric, i > columns->first_metric ? FIT_SPARE : FIT_WHOLE,
                        mean_in_words(group, metric));
    }
}

void listing_print_means(const struct row_list *groups)
{
    print_list(groups, true);
}
