#include "client/view/row_list.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "client/view/describe.h"
#include "client/view/run_metrics.h"
#include "client/view/run_values.h"
#include "client/view/scores.h"
#include "client/view/words.h"
#include "core/command.h"
#include "core/pipeline.h"
#include "plugins/metrics/number.h"

const char *const row_group_keys[] = {"", "differs", "params", "metrics"};
static const char *const field_keys[] = {"id",       "name",      "state", "job_id",
                                         "reason",   "note",      "tags",  "minimize",
                                         "maximize", "mean_over", NULL};

/* A row's record is its figures, and then for each cell this and its text with a NUL. */
struct cell_head {
    uint32_t column : 31;
    uint32_t is_number : 1;
};

void row_list_free(struct row_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (!list->sources[i].sub)
            json_decref(list->sources[i].described);
    for (size_t i = 0; i < list->column_count; i++) {
        free(list->columns[i].name);
        free(list->columns[i].first);
    }
    free(list->sources);
    free(list->columns);
    json_decref(list->with_notes);
    json_decref(list->positions);
    json_decref(list->means);
    strvec_free(&list->best_values);
    spool_free(&list->cells);
    strbuf_free(&list->record);
    spool_window_free(&list->window);
    *list = (struct row_list){0};
}

const char *order_best_of(const char *order, bool *is_highest)
{
    const char *key = order ? order + (*order == '-') : "";

    *is_highest = text_after(key, "max:");
    return text_after(key, *is_highest ? "max:" : "min:");
}

long row_list_find(const struct row_list *list, enum row_group group, const char *name)
{
    if (group == ROW_FIELDS)
        return list->column_count ? words_find(field_keys, name) : -1;
    return json_get_long(json_object_get(list->positions, row_group_keys[group]), name) - 1;
}

void row_list_names(const struct row_list *list, enum row_group group, struct strvec *names)
{
    json_get_keys(json_object_get(list->positions, row_group_keys[group]), names);
}

bool row_list_varies(const struct row_list *list, size_t column)
{
    const struct row_column *known = column < list->column_count ? &list->columns[column] : NULL;

    return known && (known->has_others || (known->filled && known->filled < list->count));
}

/* Names mostly come in the same order, which saves the search. */
static size_t column_for(struct row_list *list, enum row_group group, struct json_span name)
{
    size_t likely = list->likely_column++;

    if (likely < list->column_count && list->columns[likely].group == group &&
        json_span_is(name, list->columns[likely].name))
        return likely;
    AUTO_FREE char *text = xstrndup(name.start, name.length);
    if (row_list_find(list, group, text) < 0) {
        *APPEND(list->columns, list->column_count) =
            (struct row_column){group, .name = xstrdup(text)};
        json_set_long(json_ensure_object(list->positions, row_group_keys[group]), text,
                      (long)list->column_count);
    }
    list->likely_column = (size_t)row_list_find(list, group, text) + 1;
    return list->likely_column - 1;
}

static struct json_span span_of(const char *text)
{
    return (struct json_span){text, text ? strlen(text) : 0};
}

static void add_cell(struct row_list *list, size_t position, struct json_span text, bool is_number)
{
    struct row_column *column = &list->columns[position];
    struct cell_head head = {position & INT32_MAX, is_number};
    size_t shared = 0;

    if (!text.start)
        return;
    if (!column->filled++) {
        column->first = xstrndup(text.start, text.length);
        column->shared = text.length;
    }
    while (shared < MIN(column->shared, text.length) && text.start[shared] == column->first[shared])
        shared++;
    column->has_others = column->has_others || shared < text.length || column->first[shared];
    column->shared = shared;
    char *into = strbuf_reserve(&list->record, sizeof head + text.length + 1);
    *(char *)mempcpy(mempcpy(into, &head, sizeof head), text.start, text.length) = '\0';
    list->record.length += sizeof head + text.length + 1;
}

static void add_field(struct row_list *list, enum row_field field, const char *text)
{
    add_cell(list, field, span_of(text), false);
}

static void add_names(struct row_list *list, enum row_field field, const json_t *holder)
{
    const json_t *names = json_object_get(holder, field_keys[field]);
    AUTO_FREE char *lines = json_array_size(names) ? json_join(names, "\n") : NULL;

    add_field(list, field, lines ?: json_string_value(names));
}

static void add_tags(struct row_list *list, struct strvec *tags)
{
    AUTO_FREE char *text = tags->count ? strvec_join(tags, ",") : NULL;

    add_field(list, ROW_TAGS, text);
    strvec_free(tags);
}

static void add_value(struct row_list *list, enum row_group group, const char *name,
                      const json_t *value)
{
    AUTO_STRBUF number = {0};

    if (json_is_number(value))
        json_write(&number, value);
    add_cell(list, column_for(list, group, span_of(name)),
             span_of(number.data ?: json_string_value(value)), number.data);
}

static void add_group(struct row_list *list, enum row_group group, const json_t *values)
{
    const char *name;
    json_t *value;

    json_object_foreach ((json_t *)values, name, value)
        add_value(list, group, name, value);
}

static void begin_row(struct row_list *list)
{
    list->positions = list->positions ?: json_object();
    list->means = list->means ?: json_object();
    for (size_t field = list->column_count; field < ROW_FIELD_COUNT; field++)
        *APPEND(list->columns, list->column_count) =
            (struct row_column){ROW_FIELDS, .name = xstrdup(field_keys[field])};
    list->likely_column = ROW_FIELD_COUNT;
    strbuf_reserve(&list->record, sizeof(struct row_figures));
    list->record.length = sizeof(struct row_figures);
}

static void end_row(struct row_list *list, struct row_source source,
                    const struct row_figures *figures)
{
    memcpy(list->record.data, figures, sizeof *figures);
    source.offset = spool_add(&list->cells, list->record.data, list->record.length).offset;
    source.length = list->record.length;
    *APPEND(list->sources, list->count) = source;
}

static struct row_figures take_description(struct row_list *list, json_t *row)
{
    const json_t *attempts = json_object_get(row, "attempts");
    const json_t *last = json_array_get(attempts, json_array_size(attempts) - 1);
    struct strvec tags = {0};

    json_add_to_strvec(json_object_get(row, "tags"), &tags);
    add_tags(list, &tags);
    for (enum row_field field = 0; field < ROW_FIELD_COUNT; field++)
        if (field != ROW_TAGS)
            add_names(list, field, row);
    for (enum row_group group = ROW_DIFFERS; group < ROW_GROUP_COUNT; group++)
        add_group(list, group, json_object_get(row, row_group_keys[group]));
    if (!list->with_notes && json_array_size(json_object_get(row, "metric_notes")))
        list->with_notes = json_incref(row);
    return (struct row_figures){.attempt = json_get_long(last, "number"),
                                .elapsed = json_get_double(row, "elapsed"),
                                .deadline = json_get_double(last, "deadline"),
                                .expected_start = json_get_double(row, "expected_start"),
                                .stale = json_get_bool(row, "stale"),
                                .caveat = json_get_bool(row, "caveat"),
                                .has_config = json_object_size(json_object_get(row, "config"))};
}

void row_list_add_described(struct row_list *list, const json_t *rows)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_incref(json_array_get(rows, i));
        begin_row(list);
        struct row_figures figures = take_description(list, row);
        end_row(list, (struct row_source){.described = row}, &figures);
    }
}

/* What a listing needs of an attempt that has ended. */
struct glance {
    double seconds;
    struct json_span params;
    struct json_span metrics;
    bool has_notes;
    bool has_config;
};

static struct glance glance_at(const struct attempt *attempt, struct spool_window *window)
{
    static const char config_key[] = "\"config\":";
    struct json_span text = attempt_text(attempt, window);
    struct json_scan scan = json_scan_inside(text, '{');
    struct glance glance = {.has_config = text.length && memmem(text.start, text.length, config_key,
                                                                strlen(config_key))};
    struct json_span key;
    double started = 0;
    double ended = 0;
    char *rest;

    for (struct json_span value; attempt_scan_member(&scan, &key, &value);) {
        if (json_span_is(key, "started"))
            started = number_read(value.start, &rest);
        else if (json_span_is(key, "ended"))
            ended = number_read(value.start, &rest);
        else if (json_span_is(key, "params"))
            glance.params = value;
        else if (json_span_is(key, "metrics") && !json_span_is(value, "{}"))
            glance.metrics = value;
        else if (json_span_is(key, "metric_notes"))
            glance.has_notes = !json_span_is(value, "[]");
    }
    glance.seconds = MAX(ended - started, 0);
    return glance;
}

static void add_scanned_metrics(struct row_list *list, struct json_span metrics)
{
    struct json_scan scan = json_scan_inside(metrics, '{');
    struct json_span name;

    if (metrics.length && memchr(metrics.start, '\\', metrics.length)) {
        AUTO_JSON *parsed = json_span_parse(metrics);
        add_group(list, ROW_METRICS, parsed);
        return;
    }
    while (json_scan_key(&scan, &name)) {
        struct json_span value = json_scan_value(&scan);
        bool is_text = value.length && *value.start == '"';
        bool is_number = value.length && strchr("-0123456789", *value.start);
        if (is_text)
            value = (struct json_span){value.start + 1, value.length - 2};
        add_cell(list, column_for(list, ROW_METRICS, name),
                 is_text || is_number ? value : (struct json_span){0}, is_number);
    }
}

/* The same cells as its description would give, at a thirtieth of the cost. */
static struct row_figures take_records(struct row_list *list, const struct submission *sub,
                                       const struct run *run)
{
    const struct attempt *last = attempts_last(&run->attempts);
    struct row_figures figures = {last ? last->number : 0, .expected_start = run->expected_start,
                                  .stale = run->stale, .caveat = run_has_caveat(run)};
    struct glance glance = last ? glance_at(last, &list->window) : (struct glance){0};
    AUTO_JSON *params =
        pipeline_shown_params(&sub->plan, run->index,
                              glance.params.length ? json_span_parse(glance.params)
                                                   : plan_run_params(&sub->plan, run->index));
    AUTO_FREE char *id = run_id(sub, run->index);
    AUTO_FREE char *name = run_name(sub, run->index);
    struct strvec tags = {0};
    bool has_metrics = false;

    labels_tags(&sub->labels, run->index, &tags);
    add_tags(list, &tags);
    add_field(list, ROW_NOTE, labels_note(&sub->labels, run->index));
    add_field(list, ROW_ID, id);
    add_field(list, ROW_NAME, name);
    add_field(list, ROW_STATE, state_names[run->state]);
    add_field(list, ROW_JOB_ID, run->job_id);
    add_field(list, ROW_REASON, run->reason);
    for (enum row_field field = ROW_MINIMIZE; field <= ROW_MEAN_OVER; field++)
        add_names(list, field, plan_stage_of(&sub->plan, run->index)->settings);
    add_group(list, ROW_PARAMS, params);
    for (size_t i = run->attempts.count; i-- > 0;) {
        if (i + 1 < run->attempts.count)
            glance = glance_at(&run->attempts.items[i], &list->window);
        figures.elapsed += glance.seconds;
        figures.has_config = figures.has_config || glance.has_config;
        if (has_metrics)
            continue;
        add_scanned_metrics(list, glance.metrics);
        if (glance.has_notes && !list->with_notes)
            list->with_notes = describe_run(sub, run);
        has_metrics = glance.metrics.length || glance.has_notes;
    }
    figures.elapsed = round(figures.elapsed * 1000) / 1000;
    return figures;
}

/* First the one that it is sorted by, which may be NULL, and then `best_values`. */
static const char *best_value_name(const struct row_list *list, size_t position)
{
    if (position)
        return list->best_values.items[position - 1];
    return order_best_of(list->order, &(bool){false}) ? list->order + (*list->order == '-') : NULL;
}

static void add_best(struct row_list *list, const struct submission *sub, const struct run *run)
{
    AUTO_JSON *scores = json_object();

    for (size_t i = 0; i <= list->best_values.count; i++) {
        const char *name = best_value_name(list, i);
        bool is_highest;
        const char *metric = order_best_of(name, &is_highest);
        if (metric && !json_object_get(scores, name))
            json_object_set_new_nocheck(scores, name, run_best_value(sub, run, metric, is_highest));
    }
    run_add_scores(scores, sub, run, list->means);
    add_group(list, ROW_METRICS, scores);
}

void row_list_add_run(struct row_list *list, const struct submission *sub, const struct run *run)
{
    const struct attempt *last = attempts_last(&run->attempts);
    bool is_on_record = !list->style.at && run->state != STATE_RUNNING &&
                        !plan_reused(&sub->plan, run->index) &&
                        (!last || last->verdict != VERDICT_NONE) && !run_metrics_are_read_again();
    AUTO_JSON *described = is_on_record ? NULL : describe_run(sub, run);
    AUTO_JSON *differs =
        list->comparison ? comparison_of_run(list->comparison, sub, run->index) : NULL;
    bool is_highest;
    const char *judged = order_best_of(list->style.at, &is_highest);

    if (judged)
        json_object_set_new(described, "metrics",
                            run_metrics_at_best(sub, run, judged, is_highest));
    begin_row(list);
    add_group(list, ROW_DIFFERS, differs);
    struct row_figures figures =
        described ? take_description(list, described) : take_records(list, sub, run);
    add_best(list, sub, run);
    end_row(list, (struct row_source){sub, .index = run->index}, &figures);
}

void row_free(struct row *row)
{
    free(row->cells);
    json_decref(row->config);
    spool_window_free(&row->window);
}

void row_read(struct row *row, size_t position)
{
    const struct row_list *list = row->list;
    const struct row_source *source = row->source = &list->sources[position];
    const char *record =
        spool_read((struct spooled){list->cells, source->offset, source->length}, &row->window);
    struct cell_head head;

    row->cells = row->cells ?: xcalloc(list->column_count, sizeof *row->cells);
    row->reading++;
    json_decref(TAKE(row->config));
    if (!record)
        return;
    memcpy(&row->figures, record, sizeof row->figures);
    for (const char *at = record + sizeof row->figures; at < record + source->length;) {
        memcpy(&head, at, sizeof head);
        row->cells[head.column] = (struct row_cell){at + sizeof head, head.is_number, row->reading};
        at += sizeof head + strlen(at + sizeof head) + 1;
    }
}

struct row_cell row_cell(const struct row *row, size_t column)
{
    bool is_there = column < row->list->column_count && row->cells[column].reading == row->reading;

    return is_there ? row->cells[column] : (struct row_cell){0};
}

bool row_is_best(const struct row *row)
{
    return row->list->best.length && row->list->best.offset == row->source->offset;
}

json_t *row_cell_value(struct row_cell cell)
{
    return cell.is_number ? json_span_parse(span_of(cell.text)) : json_text(cell.text);
}

static void add_differences(json_t *object, const struct row *row)
{
    struct comparison *comparison = row->list->comparison;

    if (comparison)
        json_object_set_new(object, "differs",
                            comparison_of_run(comparison, row->source->sub, row->source->index));
}

static void replace_metrics(json_t *metrics, const struct row *row)
{
    const char *name;
    json_t *value;

    json_object_foreach (metrics, name, value)
        json_object_set_new_nocheck(metrics, name, json_null());
    for (size_t i = ROW_FIELD_COUNT; i < row->list->column_count; i++)
        if (row->list->columns[i].group == ROW_METRICS && row_cell(row, i).text)
            json_object_set_new_nocheck(metrics, row->list->columns[i].name,
                                        row_cell_value(row_cell(row, i)));
}

json_t *row_describe(const struct row *row)
{
    const struct row_source *source = row->source;

    if (!source->sub)
        return json_incref(source->described);
    json_t *object = describe_run(source->sub, &source->sub->runs[source->index - 1]);
    add_differences(object, row);
    if (row->list->style.at)
        replace_metrics(json_object_get(object, "metrics"), row);
    if (row_is_best(row))
        json_set_bool(object, "best", true);
    if (source->is_on_front)
        json_set_bool(object, "front", true);
    run_add_scores(json_object_get(object, "metrics"), source->sub,
                   &source->sub->runs[source->index - 1], row->list->means);
    for (size_t i = 0; i <= row->list->best_values.count; i++) {
        const char *name = best_value_name(row->list, i);
        struct row_cell best =
            name ? row_cell(row, (size_t)row_list_find(row->list, ROW_METRICS, name))
                 : (struct row_cell){0};
        if (best.text)
            json_object_set_new_nocheck(json_object_get(object, "metrics"), name,
                                        row_cell_value(best));
    }
    return object;
}

json_t *row_sketch(const struct row *row)
{
    const struct row_source *source = row->source;

    if (!source->sub)
        return json_incref(source->described);
    json_t *object = json_pack("{s{}s{}}", "params", "metrics");
    AUTO_FREE char *folder = describe_folder(source->sub, &source->sub->runs[source->index - 1]);
    for (size_t i = 0; i < row->list->column_count; i++) {
        const struct row_column *column = &row->list->columns[i];
        json_t *into = column->group == ROW_FIELDS
                           ? object
                           : json_object_get(object, row_group_keys[column->group]);
        if (into && row_cell(row, i).text)
            json_object_set_new_nocheck(into, column->name, row_cell_value(row_cell(row, i)));
    }
    json_set_text(object, "dir", folder);
    add_differences(object, row);
    return object;
}

char *row_command(const struct row *row)
{
    const struct row_source *source = row->source;
    AUTO_JSON *sketch = row_sketch(row);
    AUTO_JSON *settings = source->sub ? plan_run_settings(&source->sub->plan, source->index) : NULL;

    return settings ? run_command_text(settings, json_object_get(sketch, "params"))
                    : xstrdup(json_get_text(sketch, "command"));
}
