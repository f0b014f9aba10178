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
        text_equal(metric, order_best_of(list->style.at, &is_highest)) ||
        ranking_goes_by(list, column))
        return 3;
    if (list->style.at && (strcasestr(metric, "test") || metric_axis_of(metric) != NO_AXIS))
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

    if (list->style.names.count)
        return columns;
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

static char *number_in_style(const char *json, const struct table_style *style)
{
    return style->has_digits ? xformat("%.*f", style->digits, strtod(json, NULL))
                             : number_in_six_digits(json);
}

static char *cell_in_words(const struct row *row, size_t column)
{
    struct row_cell cell = row_cell(row, column);
    const struct table_style *style = &row->list->style;

    if (!cell.text)
        return NULL;
    if (cell.is_number)
        return style->has_digits && metric_axis_of(row->list->columns[column].name) != NO_AXIS
                   ? number_in_six_digits(cell.text)
                   : number_in_style(cell.text, style);
    AUTO_FREE char *printable = text_printable(cell.text);
    return text_fit(printable, WIDEST_METRIC);
}

static char *amount_in_words(const struct row_value *value, double amount)
{
    return value->kind == VALUE_IN_BYTES ? size_format((long)amount) : duration_format(amount);
}

static char *runs_of_group(const json_t *group)
{
    size_t total = json_array_size(json_object_get(group, "runs"));
    size_t counted = (size_t)json_get_long(group, "counted");

    return counted < total ? xformat("%zu of %zu", counted, total) : xformat("%zu", total);
}

char *value_in_words(const struct row *row, const struct row_value *value, bool is_document)
{
    const struct table_style *style = &row->list->style;
    const json_t *stdev = json_object_get(value->spread, "stdev");
    long count = json_get_long(value->spread, "count");
    bool has_unit = value->kind > VALUE_A_NUMBER;
    bool is_rounded =
        value->kind == VALUE_A_NUMBER && (value->origin == OF_METRICS || value->spread);
    bool has_digits = style->has_digits && (value->spread || metric_axis_of(value->key) == NO_AXIS);
    struct strbuf text = {0};

    if (!value->text)
        return NULL;
    if (row->list->is_of_means && value->origin == OF_FIELDS && text_equal(value->key, "runs"))
        return runs_of_group(row->source->described);
    AUTO_FREE char *mean = has_unit      ? amount_in_words(value, strtod(value->text, NULL))
                           : !is_rounded ? xstrdup(value->text)
                           : has_digits  ? number_in_style(value->text, style)
                                         : number_in_six_digits(value->text);
    strbuf_add_text(&text, mean);
    if (json_is_number(stdev)) {
        double number = json_number_value(stdev);
        AUTO_FREE char *deviation = has_unit     ? amount_in_words(value, number)
                                    : has_digits ? xformat("%.*f", style->digits, number)
                                    : number >= 999.5 && number < 1e6 ? xformat("%.0f", number)
                                                                      : xformat("%.3g", number);
        strbuf_format(&text, " %s %s", is_document || locale_is_utf8() ? "±" : "+-", deviation);
    }
    if (count && count < json_get_long(row->source->described, "counted"))
        strbuf_format(&text, " (of %ld)", count);
    return strbuf_take(&text);
}

static void add_run(struct table *table, const struct row *row, const struct columns *columns,
                    const char *trend)
{
    const struct row_figures *figures = &row->figures;
    const char *state = row_cell(row, ROW_STATE).text ?: "";
    const char *job_id = row_cell(row, ROW_JOB_ID).text ?: "";
    const char *mark = figures->stale             ? "stale"
                       : row_is_best(row)         ? "best"
                       : row->source->is_on_front ? "front"
                                                  : NULL;
    AUTO_FREE char *marked = mark ? xformat("%s (%s)", state, mark) : NULL;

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
                        cell_in_words(row, columns->positions[i]));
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

static void add_group(struct table *table, struct row *row, const struct columns *columns)
{
    const json_t *group = row->source->described;

    table_begin_row(table);
    table_add(table, "NAME", FIT_CUT, columns->with_name ? json_get_text(group, "name") : "");
    add_distinctions(table, columns, row);
    table_add_owned(table, "RUNS", FIT_WHOLE, runs_of_group(group));
    for (size_t i = columns->first_metric; i < columns->count; i++) {
        const char *metric = row->list->columns[columns->positions[i]].name;
        AUTO_ROW_VALUE value = row_value_from(row, OF_METRICS, metric);
        table_add_owned(table, metric, i > columns->first_metric ? FIT_SPARE : FIT_WHOLE,
                        value_in_words(row, &value, false));
    }
}

/* On a terminal a row is of little use without its id, or its count of runs. */
static void add_chosen(struct table *table, struct row *row)
{
    const struct strvec *names = &row->list->style.names;

    table_begin_row(table);
    if (!row->list->is_of_means && !strvec_has(names, "id") && !strvec_has(names, "run"))
        table_add(table, "RUN", FIT_WHOLE, row_cell(row, ROW_ID).text);
    for (size_t i = 0; i < names->count; i++) {
        AUTO_ROW_VALUE value = row_value(row, names->items[i]);
        bool is_text = value.kind == VALUE_AS_TYPED && value.origin != OF_METRICS && value.text;
        table_add_owned(table, names->items[i], is_text ? FIT_CUT : FIT_WHOLE,
                        value_in_words(row, &value, false) ?: xstrdup("-"));
    }
    if (row->list->is_of_means && !strvec_has(names, "runs"))
        table_add_owned(table, "RUNS", FIT_WHOLE, runs_of_group(row->source->described));
}

void listing_add_row(struct table *table, struct row *row, const struct columns *columns,
                     const char *trend)
{
    if (row->list->style.names.count)
        add_chosen(table, row);
    else if (row->list->is_of_means)
        add_group(table, row, columns);
    else
        add_run(table, row, columns, trend);
}

/* A value from half a run, or a mean of two seeds among means of five, looks like any other. */
static void note_unfinished(const struct row_list *list)
{
    AUTO_ROW row = {.list = list};
    long count = 0;

    for (size_t i = 0; i < list->count; i++) {
        row_read(&row, i);
        const json_t *group = list->is_of_means ? row.source->described : NULL;
        count += group ? (long)json_array_size(json_object_get(group, "runs")) -
                             json_get_long(group, "counted")
                       : !text_equal(row_cell(&row, ROW_STATE).text, state_names[STATE_COMPLETED]);
    }
    if (count && list->is_of_means)
        note("the means leave out %ld run%s that did not complete; see the column 'runs'", count,
             plural(count));
    else if (count)
        note("%ld of these runs did not complete; see the column 'state'", count);
}

void listing_note_unseen(const struct row_list *list, const struct columns *columns,
                         bool is_document)
{
    const struct strvec *names = &list->style.names;
    AUTO_FREE char *left_out = columns_left_out(columns);

    fflush(stdout);
    if (left_out)
        note("%s", left_out);
    if (is_document && names->count && !strvec_has(names, list->is_of_means ? "runs" : "state"))
        note_unfinished(list);
}

void listing_print_runs(const struct row_list *list)
{
    AUTO_COLUMNS columns = columns_choose(list);
    AUTO_ROW row = {.list = list};
    AUTO_TABLE table = {0};

    for (size_t i = 0; i < list->count; i++) {
        row_read(&row, i);
        listing_add_row(&table, &row, &columns, NULL);
    }
    table_print(&table);
    listing_note_unseen(list, &columns, false);
}
