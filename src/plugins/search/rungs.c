#include "plugins/search/rungs.h"

#include <math.h>

#include "base/text.h"
#include "os/clock.h"
#include "plugins/metrics/number.h"
#include "plugins/metrics/saved.h"
#include "plugins/search/study_file.h"
#include "store/layout.h"

enum {
    READ_SECONDS = 2,
    READ_BYTES = 64 << 20,
    TAIL_BYTES = 1 << 20
};

struct reading {
    const struct search *search;
    const struct metric_reader *reader;
    struct progress_report report;
    struct study_entry entry;
    bool may_stop;
    long reached; /* By the values before this call, and then by all. */
    /* The first value at or after each rung that is new. */
    bool is_new[MOST_RUNGS];
    double values[MOST_RUNGS];
    double steps[MOST_RUNGS];
};

static bool counts_values(const struct search *search)
{
    return rungs_have_axis(&search->rungs, COUNT_AXIS);
}

static bool names_metric(const struct search *search)
{
    return search->rungs.axis && !counts_values(search);
}

/* The latest value of the named axis, be it later in the row that is being read. NaN if none. */
static double axis_value(const struct reading *reading)
{
    const struct metric_reader *reader = reading->reader;

    for (size_t i = 0; i < reader->row.count; i++) {
        const struct metric_field *field = &reader->row.fields[i];
        if (rungs_have_axis(&reading->search->rungs, field->name.data) && isfinite(field->value))
            return field->value;
    }
    for (size_t i = 0; i < reader->count; i++) {
        const struct metric *metric = &reader->metrics[i];
        if (rungs_have_axis(&reading->search->rungs, metric->latest.name.data) && metric->has_range)
            return isfinite(metric->latest.value) ? metric->latest.value : metric->highest;
    }
    return NAN;
}

static void pass_rungs(struct reading *reading, const struct metric *metric, bool is_new)
{
    const struct search *search = reading->search;
    enum pick pick = metric->has_range ? search->objectives[0].pick : PICK_LAST;
    double step = counts_values(search)  ? (double)metric->value_count
                  : names_metric(search) ? axis_value(reading)
                                         : metric->step;

    reading->report.has_news = is_new;
    reading->report.step = step;
    for (long rung;
         (rung = reading->reached) < search->rungs.count && step >= search->rungs.steps[rung];
         reading->reached++) {
        reading->is_new[rung] = is_new;
        reading->values[rung] = pick == PICK_LOWEST    ? metric->lowest
                                : pick == PICK_HIGHEST ? metric->highest
                                                       : metric->latest.value;
        reading->steps[rung] = step;
    }
}

static void take_value(const struct metric *metric, size_t position, void *context)
{
    struct reading *reading = context;

    (void)position;
    if (text_equal(metric->latest.name.data, reading->search->metric))
        pass_rungs(reading, metric, true);
}

/* The study knows which rungs the run has been judged at, so a repeated step is passed over. */
static json_t *judge_next_rung(const struct study *study, void *context)
{
    struct reading *reading = context;
    struct study_entry *entry = &reading->entry;
    const struct sample *sample = study_find(study, entry->run);

    entry->event = STUDY_NONE;
    entry->value = NULL;
    if (!sample || sample->attempt != entry->attempt || sample->stopped_in == entry->round)
        return NULL;
    const struct sample *behind = study_find_peer(study, sample->leader, true);
    if (behind && reading->may_stop && !sample_is_spared(sample)) {
        entry->event = STUDY_FOLLOW;
        entry->rung = behind->stopped_rung;
        entry->stops = true;
        return study_entry_write(entry);
    }
    if (sample->rung_count >= reading->reached)
        return NULL;
    long rung = entry->rung = sample->rung_count;
    AUTO_JSON *value = metric_number(reading->values[rung]);
    entry->value = value;
    entry->event = STUDY_RUNG;
    entry->step = reading->steps[rung];
    entry->stops =
        reading->may_stop &&
        study_stops(study, sample, study->search.objectives[0].sign * reading->values[rung],
                    entry->step);
    return study_entry_write(entry);
}

static int judge_rungs(struct study *study, const struct assignment *run, struct reading *reading)
{
    bool may_follow = study->search.takes_means && reading->report.has_news;

    if (!may_follow && (!reading->reached || !reading->is_new[reading->reached - 1]))
        return 0;
    do
        if (study_add(study, run, judge_next_rung, reading, NULL) < 0)
            return -1;
    while (reading->entry.event);
    const struct sample *sample = study_find(study, run->index);
    reading->report.fell_behind = sample && sample->stopped_in == run->round;
    return 0;
}

struct progress_report rungs_read_on(struct study *study, const struct assignment *run,
                                     const struct attempts *attempts, bool may_stop, bool is_last)
{
    struct metric_run measured = metric_run_of(run, attempts);
    struct reading reading = {&study->search, .may_stop = may_stop,
                              .entry = {.run = run->index,
                                        .attempt = attempts_last(attempts)->number,
                                        .round = run->round,
                                        .time = clock_now()}};
    AUTO_METRIC_READER reader = {
        .limits = {is_last, clock_steady() + READ_SECONDS, READ_BYTES, .tail = TAIL_BYTES},
        .on_value = take_value,
        .context = &reading,
        .saved_as = RUN_RUNGS_CURSOR};

    reading.reader = &reader;
    metric_reader_load(&reader, &measured);
    /* A named axis may have moved on since the metric's last value, so only new values have one. */
    for (size_t i = 0; !names_metric(&study->search) && i < reader.count; i++) {
        const struct metric_field *latest = &reader.metrics[i].latest;
        if (text_equal(latest->name.data, study->search.metric) && !latest->text.length)
            pass_rungs(&reading, &reader.metrics[i], false);
    }
    metric_reader_read(&reader, &measured);
    /* Saved last, so that values which the study has missed are read again. */
    if (judge_rungs(study, run, &reading) == 0 && reader.bytes_read)
        metric_reader_save(&reader, &measured);
    if (names_metric(&study->search)) {
        reading.report.lacks_axis = isnan(axis_value(&reading));
        reading.report.step = reading.report.lacks_axis ? 0 : axis_value(&reading);
    }
    return reading.report;
}
