#include "plugins/search/study.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/record.h"
#include "core/spec.h"
#include "core/state.h"
#include "core/sweep.h"
#include "plugins/metrics/number.h"

static const char *const event_names[] = {"", "start", "rung", "end", "follow", NULL};

/* clang-format off */
static const struct field fields[] = {
    FIELD_NAMED(study_entry, event, event_names), FIELD(study_entry, run),
    FIELD(study_entry, attempt), FIELD(study_entry, round), FIELD(study_entry, time),
    FIELD(study_entry, point), FIELD(study_entry, rate), FIELD(study_entry, deadline),
    FIELD(study_entry, value), FIELD(study_entry, step), FIELD(study_entry, rung),
    FIELD(study_entry, space), FIELD(study_entry, params), FIELD(study_entry, leader),
    FIELD(study_entry, peers), FIELD(study_entry, is_spared),
    FIELD(study_entry, stops), FIELD_NAMED(study_entry, verdict, verdict_names), {0}};
/* clang-format on */

struct study study_new(const json_t *settings)
{
    struct study study = {search_of(settings), .first_settings = settings,
                          .samples = xcalloc(1, sizeof(struct sample))};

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

const struct sample *study_find_peer(const struct study *study, long leader, bool stopped)
{
    for (size_t i = study->count; i-- > 0;)
        if (study->samples[i].leader == leader && (!stopped || study->samples[i].stopped_in))
            return &study->samples[i];
    return NULL;
}

static double *point_of(const struct study *study, const struct sample *sample)
{
    return study->points + (size_t)(sample - study->samples) * study->space.count;
}

static bool read_point(const struct space *space, const json_t *written, double *point)
{
    for (size_t i = 0; i < space->count; i++) {
        const struct dimension *dimension = &space->dimensions[i];
        double value = json_number_value(json_array_get(written, i));
        point[i] =
            space_uses(space, point, i) ? fmin(fmax(value, dimension->low), dimension->high) : NAN;
    }
    return json_array_size(written) == space->count;
}

/* Of a point of the first space. NULL if it is damaged. */
static json_t *first_params(const struct study *study, const json_t *written)
{
    AUTO_SPACE space = {0};
    const char *name;
    json_t *items;

    space_of(&space, study->first_settings, NULL);
    AUTO_FREE double *point = xcalloc(space.count, sizeof *point);
    json_t *params = read_point(&space, written, point) ? space_params(&space, point) : NULL;
    json_object_foreach (params ? spec_params(study->first_settings) : NULL, name, items) {
        AUTO_FREE char *only =
            parameter_varies(study->first_settings, name, items) ? NULL : sweep_value_at(items, 0);
        json_set_text(params, name, only);
    }
    return params;
}

static bool place_point(const struct study *study, const struct study_entry *entry, double *point)
{
    if (entry->space == study->space_number)
        return read_point(&study->space, entry->point, point);
    AUTO_JSON *params =
        entry->space ? json_incref(entry->params) : first_params(study, entry->point);
    space_point(&study->space, params, point);
    return params;
}

static struct sample *add_sample(struct study *study, const struct study_entry *entry)
{
    size_t width = study->space.count;

    if (entry->event != STUDY_START)
        return NULL;
    study->points = xrealloc(study->points, ((study->count + 1) * width + 1) * sizeof(double));
    study->samples = xrealloc(study->samples, (study->count + 1) * sizeof *study->samples);
    if (!place_point(study, entry, study->points + study->count * width))
        return NULL;
    study->samples[study->count] =
        (struct sample){.run = entry->run, .leader = entry->leader ?: entry->run};
    return &study->samples[study->count++];
}

static double open_hours(const struct sample *sample, double now)
{
    double until = sample->deadline > 0 ? fmin(now, sample->deadline) : now;

    return sample->rate * fmax(until - sample->since, 0) / 3600;
}

static void take_start(struct sample *sample, const struct study_entry *entry)
{
    sample->peers = entry->peers ?: 1;
    sample->is_spared = entry->is_spared;
    sample->attempt = entry->attempt;
    sample->round = entry->round;
    sample->verdict = VERDICT_NONE;
    sample->since = entry->time;
    sample->deadline = entry->deadline;
    sample->rate = entry->rate;
}

static void take_value(struct sample *sample, const struct study_entry *entry)
{
    const json_t *list = entry->value;

    if (!metric_as_number(json_array_get(list, 0) ?: list, sample->values))
        return;
    for (size_t i = 1; i < MIN(json_array_size(list), MOST_OBJECTIVES); i++)
        metric_as_number(json_array_get(list, i), &sample->values[i]);
    sample->has_value = true;
    sample->step = entry->step;
}

static void take_stop(struct sample *sample, const struct study_entry *entry)
{
    if (!entry->stops)
        return;
    sample->stopped_in = entry->round;
    sample->stopped_rung = MAX(MIN(entry->rung, MOST_RUNGS - 1), 0);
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
        take_value(sample, &entry);
        sample->rung_losses[sample->rung_count++] =
            study->search.objectives[0].sign * sample->values[0];
        take_stop(sample, &entry);
    } else if (entry.event == STUDY_FOLLOW) {
        take_stop(sample, &entry);
    } else if (entry.event == STUDY_END) {
        take_value(sample, &entry);
        sample->verdict = entry.verdict;
        sample->hours += open_hours(sample, entry.time);
        sample->rate = 0;
    }
}

json_t *study_params(const struct study *study, const struct sample *sample)
{
    return space_params(&study->space, point_of(study, sample));
}

json_t *study_all_params(const struct study *study, const json_t *fixed, const json_t *point)
{
    AUTO_FREE double *values = xcalloc(study->space.count, sizeof *values);

    read_point(&study->space, point, values);
    json_t *params = space_params(&study->space, values);
    json_object_update_missing(params, (json_t *)fixed);
    return params;
}

/* The runs of one point, within what by_point gives. */
struct peers {
    const struct sample **runs;
    size_t count;
};

static int compare_leaders(const void *a, const void *b)
{
    const struct sample *left = *(const struct sample *const *)a;
    const struct sample *right = *(const struct sample *const *)b;

    return left->leader != right->leader ? (left->leader > right->leader ? 1 : -1)
                                         : (left->run > right->run) - (left->run < right->run);
}

/* The samples, with the runs of each point side by side, and then NULL. The caller frees it. */
static const struct sample **by_point(const struct study *study)
{
    const struct sample **runs = xcalloc(study->count + 1, sizeof(const struct sample *));

    for (size_t i = 0; i < study->count; i++)
        runs[i] = &study->samples[i];
    if (study->search.takes_means)
        qsort(runs, study->count, sizeof(const struct sample *), compare_leaders);
    return runs;
}

/* Start with a count of 0. False after the last. */
static bool next_peers(struct peers *peers)
{
    const struct sample **runs = peers->runs += peers->count;

    for (peers->count = 0; runs[peers->count] && runs[peers->count]->leader == runs[0]->leader;)
        peers->count++;
    return peers->count;
}

/* The losses of a point's runs at one rung. */
struct arrivals {
    size_t count;
    double mean;
    double squares; /* Of the distances from that. */
};

static void arrive(struct arrivals *arrivals, double loss)
{
    double distance = loss - arrivals->mean;

    arrivals->mean += distance / (double)++arrivals->count;
    arrivals->squares += distance * (loss - arrivals->mean);
}

static struct arrivals arrivals_at(const struct peers *peers, long rung)
{
    struct arrivals arrivals = {0};

    for (size_t i = 0; i < peers->count; i++)
        if (peers->runs[i]->rung_count > rung)
            arrive(&arrivals, peers->runs[i]->rung_losses[rung]);
    return arrivals;
}

double study_rung_loss(const struct study *study, const struct sample *sample, long rung)
{
    AUTO_FREE const struct sample **runs = by_point(study);
    struct peers peers = {runs, 0};

    while (next_peers(&peers) && peers.runs[0]->leader != sample->leader)
        continue;
    return arrivals_at(&peers, rung).mean;
}

/* Runs that are yet to start do not count. */
static struct standing standing_of(const struct study *study, const struct peers *peers)
{
    AUTO_FREE struct standing *standings = xcalloc(peers->count, sizeof *standings);

    for (size_t i = 0; i < peers->count; i++) {
        const struct sample *sample = peers->runs[i];
        enum showing showing =
            sample->has_value ? showing_after((enum verdict)sample->verdict) : SHOWING_NONE;
        /* How far a run got before it had stopped is chance, so it stands where it was judged. */
        if (sample->verdict == VERDICT_STOPPED && sample->stopped_in)
            return standing_new(0, SHOWING_PARTIAL, study->search.rungs.steps[sample->stopped_rung],
                                arrivals_at(peers, sample->stopped_rung).mean);
        standings[i] = standing_by(&study->search, 0, showing, sample->step, sample->values);
    }
    return standings_mean(standings, peers->count);
}

static bool is_pending(const struct peers *peers)
{
    bool goes_on = false;

    for (size_t i = 0; i < peers->count; i++)
        goes_on = goes_on || !verdict_is_final((enum verdict)peers->runs[i]->verdict);
    return goes_on;
}

json_t *study_lesson(const struct search *search, const json_t *params,
                     const struct standing *standing)
{
    json_t *lesson = json_pack("{sO}", "params", params);
    AUTO_JSON *losses = json_array();

    for (size_t i = 0; i < search->objective_count; i++)
        json_array_append_new(losses, json_real(standing->losses[i]));
    if (standing->showing != SHOWING_NONE)
        json_object_set(lesson, "losses", losses);
    if (standing->showing == SHOWING_PARTIAL)
        json_set_double(lesson, "step", standing->step);
    return lesson;
}

static struct standing read_lesson(const struct study *study, const json_t *lesson, double *point)
{
    const json_t *losses = json_object_get(lesson, "losses");
    struct standing standing = {.showing = !losses                           ? SHOWING_NONE
                                           : json_object_get(lesson, "step") ? SHOWING_PARTIAL
                                                                             : SHOWING_WHOLE,
                                .step = json_get_double(lesson, "step")};

    for (size_t i = 0; i < MOST_OBJECTIVES; i++)
        standing.losses[i] = json_number_value(json_array_get(losses, i));
    space_point(&study->space, json_object_get(lesson, "params"), point);
    return standing;
}

static void draw_anew(const struct study *study, long leader, double *point)
{
    size_t width = study->space.count;
    size_t lessons = json_array_size(study->learnt);
    AUTO_FREE const struct sample **sorted = by_point(study);
    AUTO_FREE double *places = xcalloc(lessons * width, sizeof *places);
    AUTO_FREE struct standing *standings = xcalloc(lessons + study->count, sizeof *standings);
    AUTO_FREE struct known_run *runs = xcalloc(lessons + study->count, sizeof *runs);
    size_t count = 0;

    for (; count < lessons; count++) {
        standings[count] =
            read_lesson(study, json_array_get(study->learnt, count), places + count * width);
        runs[count].point = places + count * width;
    }
    for (struct peers peers = {sorted, 0}; next_peers(&peers); count++) {
        standings[count] = standing_of(study, &peers);
        runs[count].point = point_of(study, peers.runs[0]);
        runs[count].is_pending = standings[count].showing == SHOWING_NONE && is_pending(&peers);
    }
    for (size_t i = 0; i < count; i++) {
        runs[i].showing = standings[i].showing;
        runs[i].step = standings[i].step;
        runs[i].losses = standings[i].losses;
    }
    sampler_draw(study->search.seed, leader, &study->space,
                 &(struct evidence){runs, count,
                                    study->search.is_random ? 0 : study->search.objective_count},
                 point);
}

json_t *study_draw(const struct study *study, long leader)
{
    const struct sample *peer = study_find_peer(study, leader, false);
    AUTO_FREE double *point = xcalloc(study->space.count, sizeof *point);
    json_t *written = json_array();

    if (peer)
        memcpy(point, point_of(study, peer), study->space.count * sizeof *point);
    else
        draw_anew(study, leader, point);
    for (size_t i = 0; i < study->space.count; i++)
        json_array_append_new(written, json_real(point[i]) ?: json_null());
    return written;
}

static int compare_numbers(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

bool study_stops(const struct study *study, const struct sample *sample, double loss, double step)
{
    AUTO_FREE const struct sample **sorted = by_point(study);
    AUTO_FREE double *others = xcalloc(study->count, sizeof *others);
    AUTO_FREE double *deviations = xcalloc(study->count, sizeof *deviations);
    struct arrivals own = {0};
    size_t count = 0;
    size_t spread = 0;

    /* Where runs end anyway, there is nothing to save. */
    for (size_t i = 0; i < study->count; i++)
        if (study->samples[i].verdict == VERDICT_COMPLETED && study->samples[i].step == step)
            return false;
    for (struct peers peers = {sorted, 0}; next_peers(&peers);) {
        struct arrivals there = arrivals_at(&peers, sample->rung_count);
        if (peers.runs[0]->leader == sample->leader) {
            arrive(&there, loss);
            own = there;
        } else if (there.count) {
            others[count++] = there.mean;
        }
        if (there.count > 1 && isfinite(there.squares))
            deviations[spread++] = sqrt(there.squares / (double)(there.count - 1));
    }
    /* The median, since the seeds of a point that diverges lie far apart. */
    qsort(deviations, spread, sizeof *deviations, compare_numbers);
    double leeway =
        rung_leeway(spread ? deviations[spread / 2] : INFINITY, own.count, (size_t)sample->peers);
    return !sample_is_spared(sample) &&
           !(isfinite(own.mean) &&
             (isinf(leeway) ||
              rung_lets_pass(own.mean - leeway, others, count, study->search.rungs.reduction)));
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

/*
 * In a row, by their starts. Crashes are quick, so where some points crash and the others take
 * hours, there are many failures before the first run completes.
 */
const struct sample *study_crashed_run(const struct study *study, long round)
{
    const struct sample *found = NULL;
    long in_a_row = 0;

    for (const struct sample *sample = study->samples; sample < study->samples + study->count;
         sample++) {
        enum state state = state_of_verdict((enum verdict)sample->verdict);
        if (state == STATE_COMPLETED)
            return NULL;
        in_a_row = state == STATE_FAILED && sample->round >= round ? in_a_row + 1 : 0;
        if (in_a_row && in_a_row == study->search.max_failures)
            found = sample;
    }
    return found;
}
