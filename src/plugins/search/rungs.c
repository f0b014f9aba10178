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
    struct progress_report report;
    struct study_entry entry;
    bool may_stop;
    long reached; /* By the values before this call, and then by all. */
    /* The first value at or after each rung that is new. */
    bool is_new[MOST_RUNGS];
    double values[MOST_RUNGS];
    double steps[MOST_RUNGS];
};

static void pass_rungs(struct reading *reading, const struct metric *metric, bool is_new)
{
    long first_rung = reading->search->first_rung;

    reading->report.has_value = true;
    reading->report.has_news = is_new;
    reading->report.value = metric->latest.value;
    reading->report.step = metric->step;
    for (long rung; first_rung && (rung = reading->reached) < MOST_RUNGS &&
                    metric->step >= rung_step(first_rung, rung);
         reading->reached++) {
        reading->is_new[rung] = is_new;
        reading->values[rung] = metric->latest.value;
        reading->steps[rung] = metric->step;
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
    if (!sample || sample->attempt != entry->attempt || sample->rung_count >= reading->reached ||
        sample->stopped_in == entry->round)
        return NULL;
    long rung = entry->rung = sample->rung_count;
    AUTO_JSON *value = metric_number(reading->values[rung]);
    entry->value = value;
    entry->event = STUDY_RUNG;
    entry->step = reading->steps[rung];
    entry->stops =
        reading->may_stop &&
        study_stops(study, sample, study->search.sign * reading->values[rung], entry->step);
    return study_entry_write(entry);
}

static int judge_rungs(struct study *study, const struct assignment *run, struct reading *reading)
{
    if (!reading->reached || !reading->is_new[reading->reached - 1])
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

    metric_reader_load(&reader, &measured);
    for (size_t i = 0; i < reader.count; i++) {
        const struct metric_field *latest = &reader.metrics[i].latest;
        if (text_equal(latest->name.data, study->search.metric) && !latest->text.length)
            pass_rungs(&reading, &reader.metrics[i], false);
    }
    metric_reader_read(&reader, &measured);
    /* Saved last, so that values which the study has missed are read again. */
    if (judge_rungs(study, run, &reading) == 0 && reader.bytes_read)
        metric_reader_save(&reader, &measured);
    return reading.report;
}
