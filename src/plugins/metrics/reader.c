#include "plugins/metrics/reader.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "core/search.h"
#include "core/spec.h"
#include "os/path.h"
#include "plugins/metrics/ledger.h"
#include "store/records.h"

enum {
    LONGEST_NAME = 200,
    MOST_NOTES = 10,
    EVERY_NAME = 100000,
    LEFT_OUT = INT32_MAX /* In place of a position. */
};

const char *const metric_axes[] = {"step", "global_step", "iteration", "iter", "epoch", NULL};

int metric_axis_of(const char *name)
{
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        if ((*name | 0x20) == *metric_axes[axis] && strcasecmp(name, metric_axes[axis]) == 0)
            return axis;
    return NO_AXIS;
}

void metric_reader_free(struct metric_reader *reader)
{
    for (size_t i = 0; i < reader->count; i++) {
        strbuf_free(&reader->metrics[i].latest.name);
        strbuf_free(&reader->metrics[i].latest.text);
        strbuf_free(&reader->metrics[i].folder);
    }
    free(reader->metrics);
    free(reader->spans);
    json_decref(reader->notes);
    json_decref(reader->bad_lines);
    json_decref(reader->shared);
    json_decref(reader->configs);
    json_decref(reader->positions);
    json_decref(reader->cursors);
    metric_row_free(&reader->row);
}

struct metric *metric_reader_add(struct metric_reader *reader, const char *name)
{
    reader->positions = reader->positions ? reader->positions : json_object();
    json_set_long(reader->positions, name, (long)reader->count);
    struct metric *metric = APPEND(reader->metrics, reader->count);
    strbuf_add_text(&metric->latest.name, name);
    metric->source = SOURCE_COUNT;
    metric->own_axis = metric_axis_of(name);
    return metric;
}

void source_note(struct metric_reader *reader, const char *subject, const char *format, ...)
{
    va_list args;

    if (json_object_get(reader->notes, subject) || json_object_size(reader->notes) >= MOST_NOTES)
        return;
    va_start(args, format);
    AUTO_FREE char *text = xvformat(format, args);
    va_end(args);
    AUTO_FREE char *printable = text_printable(text);
    reader->notes = reader->notes ? reader->notes : json_object();
    json_set_text(reader->notes, subject, printable);
}

static bool has_room_for(struct metric_reader *self, const char *name)
{
    if (self->count < USUAL_METRICS || (self->takes_every_name && self->count < EVERY_NAME) ||
        text_equal(name, self->objective) ||
        (self->count < MOST_METRICS - (self->objective != NULL) &&
         (self->row.is_asked_for || metric_axis_of(name) != NO_AXIS ||
          text_contains_any(name, WORDS("loss", "Loss", "acc", "Acc", "val", "Val", "test")))))
        return true;
    source_note(self, "", "there are more than %d metrics; some are left out, such as '%s'",
                USUAL_METRICS, name);
    return false;
}

/* Names mostly come in the same order, which saves the search. */
static size_t position_of(struct metric_reader *self, const struct strbuf *name)
{
    size_t position = self->count ? self->metrics[self->previous].follower : 0;

    if (!self->count || strcmp(self->metrics[position].latest.name.data, name->data) != 0) {
        const json_t *known = json_object_get(self->positions, name->data);
        position = known ? (size_t)json_integer_value(known) : self->count;
        if (!known &&
            (!*name->data || name->length > LONGEST_NAME || !has_room_for(self, name->data)))
            return LEFT_OUT;
        if (!known)
            metric_reader_add(self, name->data);
        self->metrics[self->previous].follower = position;
    }
    return self->previous = position;
}

static void put_folder_before(struct strbuf *name, const char *folder)
{
    if (*folder) {
        AUTO_FREE char *plain = strbuf_take(name);
        strbuf_format(name, "%s/%s", folder, plain);
    }
}

/* From now on the name goes after its folder, also for the values that have come. */
static void share_name(struct metric_reader *self, const char *name)
{
    const json_t *known = json_object_get(self->positions, name);
    long position = json_integer_value(known);

    if (json_object_get(self->shared, name) || metric_axis_of(name) != NO_AXIS)
        return;
    self->shared = self->shared ?: json_object();
    json_set_bool(self->shared, name, true);
    if (!known)
        return;
    struct metric *metric = &self->metrics[position];
    json_object_del(self->positions, name);
    put_folder_before(&metric->latest.name, strbuf_text(&metric->folder));
    json_set_long(self->positions, metric->latest.name.data, position);
}

/* A search for val/loss cannot wait for another folder to report a loss. */
void metric_reader_enter(struct metric_reader *reader, const struct metric_file *file)
{
    const char *rest = file->folder && *file->folder && reader->objective
                           ? path_below(file->folder, reader->objective)
                           : NULL;

    reader->file = file;
    if (rest && *rest)
        share_name(reader, rest);
}

/* Folders that take turns, as when each attempt makes a new one, hold one curve. */
static bool share_an_attempt(const struct metric_scope *scope, const char *one, const char *other)
{
    const struct metric_file *end = scope->files + scope->file_count;

    for (const struct metric_file *a = scope->files; a < end; a++)
        for (const struct metric_file *b = scope->files; text_equal(a->folder, one) && b < end; b++)
            if (a->attempt == b->attempt && text_equal(b->folder, other))
                return true;
    return false;
}

static size_t position_by_folder(struct metric_reader *self, struct strbuf *name)
{
    const char *folder = self->file ? self->file->folder : NULL;

    if (!folder)
        return position_of(self, name);
    if (!self->shared || !json_object_get(self->shared, name->data)) {
        size_t position = position_of(self, name);
        struct metric *metric = position != LEFT_OUT ? &self->metrics[position] : NULL;
        if (!metric || metric->source < self->source ||
            text_equal(strbuf_text(&metric->folder), folder))
            return position;
        if (metric->source != self->source || metric->own_axis != NO_AXIS ||
            !share_an_attempt(self->scope, strbuf_text(&metric->folder), folder)) {
            metric->folder.length = 0;
            strbuf_add_text(&metric->folder, folder);
            return position;
        }
        share_name(self, name->data);
    }
    put_folder_before(name, folder);
    return position_of(self, name);
}

/* An axis comes with every value, also with one that a program logs at step 0 as it starts. */
static long weight_of(const struct step_span *span)
{
    return span->count * (span->is_bare ? 1 : MOST_METRICS);
}

static void extend_span(struct metric_reader *self, struct metric *metric)
{
    struct step_span *span = &metric->span;
    size_t at = self->span_count;

    if (span->attempt != metric->attempt)
        *span = (struct step_span){metric->attempt, .axis = metric->axis, .first = metric->step,
                                   .is_bare = metric->own_axis != NO_AXIS};
    span->last = metric->step;
    span->count++;
    while (at > 0 && self->spans[at - 1].attempt != span->attempt)
        at--;
    struct step_span *leading = at ? &self->spans[at - 1] : APPEND(self->spans, self->span_count);
    if (weight_of(span) > weight_of(leading))
        *leading = *span;
}

static void take_field(struct metric_reader *self, const struct metric_field *field)
{
    const struct axis_state *axes = &self->axes[self->source];
    struct metric *metric = &self->metrics[field->position];

    if (self->source < metric->source)
        *metric = (struct metric){metric->latest, self->source, metric->folder, .axis = NO_AXIS,
                                  .own_axis = metric->own_axis};
    if (metric->source != self->source)
        return;
    if (metric->axis == NO_AXIS)
        metric->axis = axes->latest - 1;
    metric->latest.value = field->value;
    metric->latest.text.length = 0;
    metric->attempt = self->row.attempt;
    metric->time = self->row.time;
    if (field->text.length) {
        strbuf_add_text(&metric->latest.text, field->text.data);
        return;
    }
    if (isfinite(field->value)) {
        metric->lowest = metric->has_range ? MIN(metric->lowest, field->value) : field->value;
        metric->highest = metric->has_range ? MAX(metric->highest, field->value) : field->value;
        metric->has_range = true;
    }
    metric->value_count++;
    metric->step = metric->axis == NO_AXIS ? metric->step + 1 : axes->values[metric->axis];
    if (metric->axis != NO_AXIS && !self->row.may_be_older)
        extend_span(self, metric);
    if (self->on_value)
        self->on_value(metric, field->position, self->context);
}

struct metric_row *source_row(struct metric_reader *reader)
{
    return &reader->row;
}

void source_report(struct metric_reader *reader)
{
    struct axis_state *axes = &reader->axes[reader->source];
    struct metric_field *fields = reader->row.fields;
    int finest = AXIS_COUNT;

    for (size_t i = 0; i < reader->row.count; i++) {
        size_t *place = fields[i].place;
        size_t position = fields[i].position =
            place && *place ? *place - 1 : position_by_folder(reader, &fields[i].name);
        if (place)
            *place = position + 1;
        int axis = position != LEFT_OUT ? reader->metrics[position].own_axis : NO_AXIS;
        if (axis != NO_AXIS && isfinite(fields[i].value)) {
            axes->values[axis] = fields[i].value;
            finest = MIN(finest, axis);
            axes->latest = finest + 1;
        }
    }
    for (size_t i = 0; i < reader->row.count; i++)
        if (fields[i].position != LEFT_OUT)
            take_field(reader, &fields[i]);
    reader->row.count = 0;
    reader->row.time = 0;
    reader->row.may_be_older = reader->row.is_asked_for = false;
}

static struct metric_attempt *list_attempts(const struct attempts *attempts, size_t skipped)
{
    struct metric_attempt *list = xcalloc(attempts->count, sizeof *list);

    for (size_t i = 0; i < attempts->count; i++) {
        AUTO_FACTS facts = attempt_some_facts(
            &attempts->items[i], WORDS(FACT_KEY(started), FACT_KEY(metrics_start), FACT_KEY(script),
                                       FACT_KEY(hosts), FACT_KEY(ranks_per_node)));
        list[i] = (struct metric_attempt){
            .number = attempts->items[i].number,
            .started = facts.started,
            .metrics_start = facts.metrics_start,
            .last_rank = attempt_agent_count(&facts) * facts.ranks_per_node - 1,
            .skip_logs = i < skipped};
    }
    return list;
}

void metric_reader_read(struct metric_reader *reader, const struct metric_run *run)
{
    if (!run->attempts->count)
        return;
    AUTO_FREE char *records = records_folder(run->plan, run->index);
    AUTO_JSON *settings = plan_run_settings(run->plan, run->index);
    AUTO_FREE struct metric_attempt *attempts =
        list_attempts(run->attempts, reader->limits.skipped_attempts);
    AUTO_JSON *entries = ledger_list(run, reader->known_files);
    AUTO_FREE struct metric_file *files = xcalloc(json_array_size(entries), sizeof *files);

    if (run->patterns) {
        json_t *patterns = json_copy(run->patterns);
        json_object_update_missing(patterns, spec_metrics(settings));
        json_object_set_new(settings, KEY(metrics), patterns);
    }
    reader->objective = search_of(settings).metric;
    reader->bytes_read = reader->bytes_skipped = 0;
    reader->earlier_cursors = reader->cursors;
    reader->cursors = json_object();
    for (int i = 0; i < SOURCE_COUNT; i++) {
        struct metric_scope scope = {records, settings, attempts, run->attempts->count, files, 0};
        for (size_t at = 0; metric_sources[i]->owns && at < json_array_size(entries); at++) {
            files[scope.file_count] = ledger_file(json_array_get(entries, at));
            scope.file_count += source_of(files[scope.file_count].path) == i &&
                                (files[scope.file_count].attempt > 0 || !reader->only_own);
        }
        reader->source = i;
        reader->scope = &scope;
        if (metric_sources[i]->read)
            metric_sources[i]->read(reader, &scope);
        reader->scope = NULL;
    }
    json_decref(TAKE(reader->earlier_cursors));
    reader->has_gaps = reader->has_gaps || reader->bytes_skipped;
}
