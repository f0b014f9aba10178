#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "client/cli/selection.h"
#include "client/view/csv.h"
#include "client/view/row_value.h"
#include "client/view/run_values.h"
#include "client/view/table.h"
#include "os/clock.h"
#include "os/progress.h"
#include "plugins/metrics/number.h"

static const char *const headings[] = {"run", "attempt", "step", "time", "name", "value", NULL};

struct export
{
    const struct query *query;
    size_t count;
    struct table table;
    struct strbuf line;
    /* Of the run at hand, as the output spells them: */
    struct strbuf id;
    struct strvec names;
    struct strvec extras;
};

static void export_free(struct export *export)
{
    table_free(&export->table);
    strbuf_free(&export->line);
    strbuf_free(&export->id);
    strvec_free(&export->names);
    strvec_free(&export->extras);
}

static void spell(const struct export *export, struct strbuf *out, const char *text)
{
    AUTO_JSON *string = json_text(text);

    if (export->query->output == OUTPUT_JSON)
        json_write_public(out, string);
    else if (export->query->output == OUTPUT_CSV)
        csv_add_text(out, text ?: "");
    else
        strbuf_add_text(out, text ?: "");
}

static void add_number(const struct export *export, struct strbuf *out, double number)
{
    AUTO_JSON *value = metric_number(number);

    if (json_is_string(value))
        spell(export, out, json_string_value(value));
    else
        json_write(out, value);
}

static void begin_run(struct export *export, struct row *row, const struct run_values *values)
{
    const struct strvec *columns = &export->query->style.names;
    AUTO_FREE char *id =
        export->query->output == OUTPUT_CSV ? csv_run_id(row) : xstrdup(row_cell(row, ROW_ID).text);
    struct strbuf text = {0};

    export->id.length = 0;
    strvec_free(&export->names);
    strvec_free(&export->extras);
    spell(export, &export->id, id);
    for (size_t i = 0; i < values->reader.count; i++) {
        spell(export, &text, values->reader.metrics[i].latest.name.data);
        strvec_add_owned(&export->names, strbuf_take(&text));
    }
    for (size_t i = 0; i < columns->count; i++) {
        AUTO_ROW_VALUE value = row_value(row, columns->items[i]);
        if (export->query->output == OUTPUT_JSON) {
            spell(export, &text, columns->items[i]);
            strbuf_add_char(&text, ':');
        }
        if (value.kind == VALUE_AS_TYPED || value.origin == OF_CONFIG)
            spell(export, &text, value.text);
        else
            strbuf_add_text(&text, value.text);
        strvec_add_owned(&export->extras, strbuf_take(&text));
    }
}

static void print_value(struct export *export, const struct run_value *value)
{
    static const char *const in_csv[] = {"", ",", ",", ",", ",", ","};
    static const char *const in_json[] = {
        "{\"run\":", ",\"attempt\":", ",\"step\":", ",\"time\":", ",\"name\":", ",\"value\":"};
    bool is_json = export->query->output == OUTPUT_JSON;
    const char *const *before = is_json ? in_json : in_csv;
    struct strbuf *line = &export->line;

    line->length = 0;
    strbuf_add_text(line, !is_json ? "" : export->count ? ",\n" : "[");
    strbuf_add_text(line, *before++);
    strbuf_add_text(line, export->id.data);
    strbuf_add_text(line, *before++);
    strbuf_add_number(line, value->attempt);
    strbuf_add_text(line, *before++);
    add_number(export, line, value->step);
    strbuf_add_text(line, *before++);
    if (value->time > 0)
        add_number(export, line, round(value->time * 1e3) / 1e3);
    else
        spell(export, line, NULL);
    strbuf_add_text(line, *before++);
    strbuf_add_text(line, export->names.items[value->metric]);
    strbuf_add_text(line, *before);
    add_number(export, line, value->value);
    for (size_t i = 0; i < export->extras.count; i++) {
        strbuf_add_char(line, ',');
        strbuf_add_text(line, export->extras.items[i]);
    }
    strbuf_add_char(line, is_json ? '}' : '\n');
    fwrite(line->data, 1, line->length, stdout);
}

static void tabulate_number(struct export *export, const char *heading, double number)
{
    export->line.length = 0;
    add_number(export, &export->line, number);
    table_add(&export->table, heading, FIT_WHOLE, export->line.data);
}

static void tabulate_value(struct export *export, const struct run_value *value)
{
    struct table *table = &export->table;

    table_begin_row(table);
    table_add(table, "RUN", FIT_WHOLE, export->id.data);
    tabulate_number(export, "ATTEMPT", value->attempt);
    tabulate_number(export, "STEP", value->step);
    table_add_owned(table, "TIME", FIT_SPARE, value->time > 0 ? clock_format(value->time) : NULL);
    table_add(table, "NAME", FIT_CUT, export->names.items[value->metric]);
    tabulate_number(export, "VALUE", value->value);
    for (size_t i = 0; i < export->extras.count; i++)
        table_add(table, export->query->style.names.items[i], FIT_SPARE, export->extras.items[i]);
}

/* The history keeps a run's last values, and so knows of curves whose files are gone. */
static void note_missing(const struct row *row, const struct run_values *values)
{
    const char *id = row_cell(row, ROW_ID).text;
    AUTO_STRVEC missing = {0};
    const char *subject;
    json_t *text;

    json_object_foreach (values->reader.notes, subject, text)
        note("run %s: %s", id, json_string_value(text));
    for (size_t i = ROW_FIELD_COUNT; i < row->list->column_count; i++) {
        const struct row_column *column = &row->list->columns[i];
        /* What judges a run is worked out from a metric. */
        const char *name = text_after(column->name, "mean:") ?: column->name;
        name = text_after(name, "min:") ?: text_after(name, "max:") ?: name;
        if (column->group == ROW_METRICS && row_cell(row, i).is_number &&
            !json_object_get(values->reader.positions, column->name) &&
            !json_object_get(values->reader.positions, name))
            strvec_add(&missing, column->name);
    }
    AUTO_FREE char *names = strvec_name_some(&missing, 3);
    if (missing.count)
        note("run %s: the files that held %s are gone; 'stint ls' has the last values", id, names);
}

static void export_run(struct export *export, struct row *row)
{
    const struct submission *sub = row->source->sub;
    AUTO_RUN_VALUES values = {0};
    struct run_value value;

    run_values_read(&values, sub, &sub->runs[row->source->index - 1]);
    note_missing(row, &values);
    begin_run(export, row, &values);
    for (size_t i = 0; !ferror(stdout) && run_values_get(&values, i, &value); i++) {
        /* That one is the step of the others. */
        if (value.axis != NO_AXIS && values.reader.metrics[value.metric].own_axis == value.axis)
            continue;
        (export->query->output == OUTPUT_TABLE ? tabulate_value : print_value)(export, &value);
        export->count++;
    }
}

static void export_runs(struct export *export, const struct row_list *rows)
{
    const char *doing = "reading metrics";
    AUTO_PROGRESS progress = {
        export->query->output == OUTPUT_TABLE ? doing : progress_unless_printing(doing),
        .total = rows->count};
    AUTO_ROW row = {.list = rows};

    for (size_t i = 0; i < rows->count && !ferror(stdout); i++) {
        row_read(&row, i);
        export_run(export, &row);
        progress_step(&progress);
    }
}

static int begin_output(struct export *export, struct error *err)
{
    const struct strvec *extras = &export->query->style.names;
    AUTO_STRVEC all = {0};

    strvec_add_all(&all, headings);
    for (size_t i = 0; i < extras->count; i++) {
        if (strvec_has(&all, extras->items[i]))
            return error_usage(err,
                               "--columns: there is a column '%s' already; say which other "
                               "you mean, as in params.%s",
                               extras->items[i], extras->items[i]);
        strvec_add(&all, extras->items[i]);
    }
    if (export->query->output == OUTPUT_CSV)
        csv_print_line(&all);
    return 0;
}

static int metrics_main(struct invocation *call, struct error *err)
{
    AUTO_QUERY query = {0};
    AUTO_SELECTION selection = {0};
    AUTO_ROW_LIST rows = {0};
    CLEANUP(export_free) struct export export = {.query = &query};

    if (query_read(&query, &call->args, err) < 0 ||
        selection_open(&selection, call, &query, err) < 0)
        return -1;
    selection_list(&selection, &query, &rows);
    if (query_check_conditions(&query, err) < 0 ||
        row_list_check_names(&rows, "--columns", &query.style.names, err) < 0 ||
        begin_output(&export, err) < 0)
        return -1;
    export_runs(&export, &rows);
    if (query.output == OUTPUT_JSON)
        print_json_end(export.count);
    else if (query.output == OUTPUT_TABLE && export.count)
        table_print(&export.table);
    else if (!export.count)
        note(rows.count ? "there are no values" : "no run matches");
    return 0;
}

const struct subcommand metrics_command = {
    .name = "metrics",
    .purpose = TO_USE,
    .usage = "[ID...] [OPTIONS]",
    .summary = "Print every value of the runs' metrics, for pandas or a plot.",
    .details = "Each has its run, attempt, step, time, name and value. Nothing is thinned or "
               "rounded.",
    .examples = "stint metrics 42.3\nstint metrics 41 42 --columns lr,seed --csv > curves.csv",
    .common = WORDS("csv", "json", "columns", "where", "tag"),
    .options = OPTIONS({"csv", 0, NULL, "Print CSV."},
                       {"columns", 0, "NAME,...", "Add these values of the run, such as lr."},
                       OPTIONS_TO_FILTER, OPTION_METRICS, OPTION_HOST, OPTION_STORE, OPTION_JOB,
                       OPTION_JSON),
    .most_words = SIZE_MAX,
    .reach = REACH_LATEST,
    .main = metrics_main,
};
