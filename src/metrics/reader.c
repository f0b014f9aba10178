#include "metrics/reader.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "metrics/search.h"
#include "model/search.h"
#include "store/records.h"

enum {
    LONGEST_NAME = 200,
    MOST_NOTES = 10
};

const struct metric_source *const metric_sources[] = {
    &json_lines_source, &first_log_source,     &last_log_source, &tensorboard_source,
    &csv_source,        &trainer_state_source, &mlflow_source};

const char *const metric_axes[] = {"step", "global_step", "iteration", "iter", "epoch", NULL};

void metric_reader_free(struct metric_reader *reader)
{
    for (size_t i = 0; i < reader->count; i++) {
        strbuf_free(&reader->metrics[i].latest.name);
        strbuf_free(&reader->metrics[i].latest.text);
    }
    free(reader->metrics);
    free(reader->spans);
    json_decref(reader->notes);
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
    metric->own_axis = words_find(metric_axes, name);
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
    if (self->count < USUAL_METRICS || text_equal(name, self->objective) ||
        (self->count < MOST_METRICS - (self->objective != NULL) &&
         (self->row.is_asked_for || words_find(metric_axes, name) != NO_AXIS ||
          text_contains_any(name, WORDS("loss", "Loss", "acc", "Acc", "val", "Val", "test")))))
        return true;
    source_note(self, "", "there are more than %d metrics; some are left out, such as '%s'",
                USUAL_METRICS, name);
    return false;
}

/* MOST_METRICS if it is left out. Names mostly come in the same order, which saves the search. */
static size_t position_of(struct metric_reader *self, const struct strbuf *name)
{
    size_t position = self->count ? self->metrics[self->previous].follower : 0;

    if (!self->count || strcmp(self->metrics[position].latest.name.data, name->data) != 0) {
        const json_t *known = json_object_get(self->positions, name->data);
        position = known ? (size_t)json_integer_value(known) : self->count;
        if (!known &&
            (!*name->data || name->length > LONGEST_NAME || !has_room_for(self, name->data)))
            return MOST_METRICS;
        if (!known)
            metric_reader_add(self, name->data);
        self->metrics[self->previous].follower = position;
    }
    return self->previous = position;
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
        *metric = (struct metric){metric->latest, .source = self->source, .axis = axes->latest - 1,
                                  .own_axis = metric->own_axis};
    if (metric->source != self->source)
        return;
    metric->latest.value = field->value;
    metric->latest.text.length = 0;
    metric->attempt = self->row.attempt;
    if (field->text.length) {
        strbuf_add_text(&metric->latest.text, field->text.data);
        return;
    }
    if (isfinite(field->value)) {
        metric->lowest = metric->has_range ? MIN(metric->lowest, field->value) : field->value;
        metric->highest = metric->has_range ? MAX(metric->highest, field->value) : field->value;
        metric->has_range = true;
    }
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
        size_t position = fields[i].position = position_of(reader, &fields[i].name);
        int axis = position < MOST_METRICS ? reader->metrics[position].own_axis : NO_AXIS;
        if (axis != NO_AXIS && isfinite(fields[i].value)) {
            axes->values[axis] = fields[i].value;
            finest = MIN(finest, axis);
            axes->latest = finest + 1;
        }
    }
    for (size_t i = 0; i < reader->row.count; i++)
        if (fields[i].position < MOST_METRICS)
            take_field(reader, &fields[i]);
    reader->row.count = 0;
    reader->row.may_be_older = reader->row.is_asked_for = false;
}

static struct metric_attempt *list_attempts(const struct attempts *attempts, size_t skipped)
{
    struct metric_attempt *list = xcalloc(attempts->count, sizeof *list);

    for (size_t i = 0; i < attempts->count; i++) {
        AUTO_FACTS facts = attempt_facts(&attempts->items[i]);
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
    struct found_files found[SOURCE_COUNT] = {0};

    search_run_folder(run, reader->known_files, metric_sources, found, SOURCE_COUNT);
    reader->objective = search_of(settings).metric;
    reader->bytes_read = reader->bytes_skipped = 0;
    reader->earlier_cursors = reader->cursors;
    reader->cursors = json_object();
    for (int i = 0; i < SOURCE_COUNT; i++) {
        reader->source = i;
        metric_sources[i]->read(reader, &(struct metric_scope){records, settings, attempts,
                                                               run->attempts->count, found[i].items,
                                                               found[i].count});
        found_files_free(&found[i]);
    }
    json_decref(TAKE(reader->earlier_cursors));
    reader->has_gaps = reader->has_gaps || reader->bytes_skipped;
}
