#include "plugins/search/study.h"

#include <math.h>
#include <stdlib.h>

#include "base/record.h"
#include "core/spec.h"
#include "plugins/metrics/number.h"

static const char *const event_names[] = {"", "start", "rung", "end", NULL};

/* clang-format off */
static const struct field fields[] = {
    FIELD_NAMED(study_entry, event, event_names), FIELD(study_entry, run),
    FIELD(study_entry, attempt), FIELD(study_entry, round), FIELD(study_entry, time),
    FIELD(study_entry, point), FIELD(study_entry, rate), FIELD(study_entry, deadline),
    FIELD(study_entry, value), FIELD(study_entry, step), FIELD(study_entry, rung),
    FIELD(study_entry, stops), FIELD_NAMED(study_entry, verdict, verdict_names), {0}};
/* clang-format on */

struct study study_new(const json_t *settings)
{
    struct study study = {search_of(settings), .samples = xcalloc(1, sizeof(struct sample))};

    if (study.search.samples)
        space_of(&study.space, settings, NULL);
    return study;
}

void study_free(struct study *study)
{
    space_free(&study->space);
    free(study->samples);
    free(study->points);
}

json_t *study_entry_write(const struct study_entry *entry)
{
    return record_write(fields, entry, json_object());
}

const struct sample *study_find(const struct study *study, long run)
{
    for (size_t i = study->count; i-- > 0;)
        if (study->samples[i].run == run)
            return &study->samples[i];
    return NULL;
}

static struct sample *add_sample(struct study *study, const struct study_entry *entry)
{
    size_t width = study->space.count;

    if (entry->event != STUDY_START || json_array_size(entry->point) != width)
        return NULL;
    study->points = xrealloc(study->points, ((study->count + 1) * width + 1) * sizeof(double));
    study->samples = xrealloc(study->samples, (study->count + 1) * sizeof *study->samples);
    for (size_t i = 0; i < width; i++) {
        const struct dimension *dimension = &study->space.dimensions[i];
        study->points[study->count * width + i] =
            fmin(fmax(json_number_value(json_array_get(entry->point, i)), dimension->low),
                 dimension->high);
    }
    study->samples[study->count] = (struct sample){.run = entry->run};
    return &study->samples[study->count++];
}

static double open_hours(const struct sample *sample, double now)
{
    double until = sample->deadline > 0 ? fmin(now, sample->deadline) : now;

    return sample->rate * fmax(until - sample->since, 0) / 3600;
}

static void take_start(struct sample *sample, const struct study_entry *entry)
{
    sample->attempt = entry->attempt;
    sample->round = entry->round;
    sample->verdict = VERDICT_NONE;
    sample->since = entry->time;
    sample->deadline = entry->deadline;
    sample->rate = entry->rate;
}

static void take_value(struct sample *sample, const struct study_entry *entry, double sign)
{
    double value;

    if (!metric_as_number(entry->value, &value))
        return;
    sample->has_value = true;
    sample->loss = sign * value;
    sample->step = entry->step;
}

static void take_rung(struct sample *sample, const struct study_entry *entry)
{
    sample->rung_losses[sample->rung_count++] = sample->loss;
    if (!entry->stops)
        return;
    sample->stopped_in = entry->round;
    sample->stopped_rung = entry->rung;
}

void study_replay(struct study *study, const json_t *written)
{
    struct study_entry entry = {0};

    study->entries++;
    record_read(fields, &entry, written);
    struct sample *sample =
        (struct sample *)study_find(study, entry.run) ?: add_sample(study, &entry);
    /* A supervisor that has been given up for dead may still write. */
    if (!sample || entry.attempt < sample->attempt)
        return;
    if (entry.event == STUDY_START && entry.attempt > sample->attempt) {
        take_start(sample, &entry);
    } else if (entry.event == STUDY_RUNG && entry.rung == sample->rung_count &&
               entry.rung < MOST_RUNGS) {
        take_value(sample, &entry, study->search.sign);
        take_rung(sample, &entry);
    } else if (entry.event == STUDY_END) {
        take_value(sample, &entry, study->search.sign);
        sample->verdict = entry.verdict;
        sample->hours += open_hours(sample, entry.time);
        sample->rate = 0;
    }
}

json_t *study_params(const struct study *study, const struct sample *sample)
{
    return space_params(&study->space,
                        study->points + (size_t)(sample - study->samples) * study->space.count);
}

/* A run that has crashed, or goes on, counts as bad whatever it has reported. */
static struct standing standing_of(const struct study *study, size_t position)
{
    const struct sample *sample = &study->samples[position];
    bool is_whole = sample->verdict == VERDICT_COMPLETED;

    if (!sample->has_value ||
        !(is_whole || sample->verdict == VERDICT_STOPPED || sample->verdict == VERDICT_TIMEOUT))
        return standing_new((long)position, SHOWING_NONE, 0, 0);
    /* How far a run got before it had stopped is chance, so it stands where it was judged. */
    if (sample->verdict == VERDICT_STOPPED && sample->rung_count)
        return standing_new((long)position, SHOWING_PARTIAL,
                            rung_step(study->search.first_rung, sample->stopped_rung),
                            sample->rung_losses[sample->stopped_rung]);
    return standing_new((long)position, is_whole ? SHOWING_WHOLE : SHOWING_PARTIAL, sample->step,
                        sample->loss);
}

json_t *study_draw(const struct study *study, long run)
{
    AUTO_FREE struct standing *standings = xcalloc(study->count, sizeof *standings);
    AUTO_FREE struct known_run *runs = xcalloc(study->count, sizeof *runs);
    AUTO_FREE double *point = xcalloc(study->space.count, sizeof *point);
    json_t *written = json_array();

    for (size_t i = 0; i < study->count; i++) {
        standings[i] = standing_of(study, i);
        runs[i] =
            (struct known_run){study->points + i * study->space.count, standings[i].showing,
                               !study->samples[i].verdict, standings[i].step, &standings[i].loss};
    }
    sampler_draw(study->search.seed, run, &study->space,
                 &(struct evidence){runs, study->count, !study->search.is_random}, point);
    for (size_t i = 0; i < study->space.count; i++)
        json_array_append_new(written, json_real(point[i]));
    return written;
}

bool study_stops(const struct study *study, const struct sample *sample, double loss, double step)
{
    AUTO_FREE double *others = xcalloc(study->count, sizeof *others);
    long rung = sample->rung_count;
    size_t count = 0;

    for (const struct sample *other = study->samples;
         other && other < study->samples + study->count; other++) {
        /* Where runs end anyway, there is nothing to save. */
        if (other->verdict == VERDICT_COMPLETED && other->step == step)
            return false;
        if (other->rung_count > rung)
            others[count++] = other->rung_losses[rung];
    }
    /* Whoever has resumed a run that was stopped wants to see its end. */
    return !sample->stopped_in && !rung_lets_pass(loss, others, count);
}

double study_hours(const struct study *study, double now)
{
    double hours = 0;

    for (size_t i = 0; i < study->count; i++)
        hours += study->samples[i].hours + open_hours(&study->samples[i], now);
    return hours;
}

const struct sample *study_silent_run(const struct study *study, long round)
{
    const struct sample *found = NULL;
    long silent = 0;

    for (const struct sample *sample = study->samples;
         study->search.metric && sample < study->samples + study->count; sample++) {
        if (sample->has_value)
            return NULL;
        if (sample->round >= round &&
            (sample->verdict == VERDICT_COMPLETED || sample->verdict == VERDICT_TIMEOUT) &&
            ++silent == SILENT_RUNS)
            found = sample;
    }
    return found;
}
