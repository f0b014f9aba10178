#include "exec/supervise/steps.h"

#include <math.h>
#include <stdio.h>

#include "core/strict.h"
#include "core/trials.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/spawn.h"
#include "store/log_writer.h"

enum {
    DROP_TIMEOUT = 300,
    USUAL_PREFLIGHT = 600
};

static size_t trials_wanted(const struct supervisor *self)
{
    return (size_t)spec_trials(self->run->settings);
}

struct steps steps_begin(const struct supervisor *self)
{
    struct steps steps = {.due_at = INFINITY};

    for (size_t i = self->attempts.count; trials_wanted(self) && i-- > 0 && !steps.trials;) {
        AUTO_FACTS facts = attempt_facts(&self->attempts.items[i]);
        steps.trials = json_incref(facts.trials);
    }
    /* A whole set that did not stand is not added to; the trials start again. */
    if (json_array_size(steps.trials) >= trials_wanted(self))
        json_decref(TAKE(steps.trials));
    steps.trials = steps.trials ? steps.trials : json_array();
    return steps;
}

void steps_free(struct steps *steps)
{
    json_decref(TAKE(steps->trials));
    string_replace(&steps->note, NULL);
}

static struct mllog read_mllog(const struct assignment *run, long trial)
{
    struct mllog log = {0};
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;

    for (long rank = 0; rank < run->shape.nodes * run->shape.ranks_per_node; rank++) {
        AUTO_FREE char *path = trial_log_path(run->records, trial, rank);
        FILE *file = fopen(path, "re");
        while (file && getline(&line, &capacity, file) > 0)
            mllog_take_line(&log, line);
        if (file)
            fclose(file);
    }
    return log;
}

static void record_trial(struct steps *steps, struct supervisor *self, const struct findings *found)
{
    long number = (long)json_array_size(steps->trials) + 1;
    struct mllog log = read_mllog(self->run, number);
    bool by_mllog = log.run_start > 0 && log.run_stop >= log.run_start;
    double seconds = by_mllog ? (log.run_stop - log.run_start) / 1000
                              : round((found->last_exit_at - steps->began) * 1000) / 1000;

    bool fell_short = log.aborted || (log.run_start > 0 && !by_mllog);
    json_t *trial = json_pack("{sIsfsiss}", "number", (json_int_t)number, "seconds", seconds,
                              "exit_code", found->end.exit_code ? found->end.exit_code : fell_short,
                              "timed_by", by_mllog ? "mllog" : "clock");

    /* Only an attempt's first lists those before it. */
    supervisor_record(
        self, &(struct attempt_facts){EVENT_TRIAL, .trial = trial,
                                      .trials = steps->has_recorded_trials ? NULL : steps->trials});
    json_array_append_new(steps->trials, trial);
    steps->has_recorded_trials = true;
}

static void conclude_trials(const struct steps *steps, struct findings *found)
{
    AUTO_JSON *stats = trials_statistics(steps->trials);
    bool is_void = trials_are_void(steps->trials);

    found->summary =
        xformat("%ld of %ld trials failed%s", json_get_long(stats, "failed"),
                json_get_long(stats, "count"), is_void ? ", so the result is void" : "");
    if (!json_get_long(stats, "failed"))
        string_replace(&found->summary,
                       xformat("all %ld trials passed", json_get_long(stats, "count")));
    found->end.exit_code = is_void;
    found->end.out_of_memory = false;
    found->failure.exit.rank = -1;
}

/* On the hosts themselves, outside any container, since it needs the site's privileges. */
int steps_drop_caches(const struct supervisor *self, struct error *err)
{
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC env = {0};
    AUTO_RESULT result = {0};

    if (self->allocation->step)
        self->allocation->step(self->run, &argv, &env);
    else
        env_inherit(&env);
    AUTO_STRVEC shell = {0};
    strvec_add_all(&shell, WORDS("bash", "-c", spec_drop_caches(self->run->settings)));
    if (spec_strict(self->run->settings))
        strict_command(&shell, true, NULL);
    strvec_add_all(&argv, strvec_words(&shell));
    struct command command = {
        .argv = strvec_words(&argv), .env = &env, .cwd = self->run->cwd, .timeout = DROP_TIMEOUT};
    return command_run(&command, &result, err) < 0 ? error_wrap(err, "drop_caches failed") : 0;
}

static bool open_step(struct steps *steps, struct findings *found, enum step step)
{
    findings_begin_step(found);
    steps->current = step;
    return true;
}

static bool open_program(struct steps *steps, struct supervisor *self, struct findings *found)
{
    const char *drop = spec_drop_caches(self->run->settings) ?: "false";
    bool evicts = words_find(WORDS("true", "yes", "on", "True"), drop) >= 0;
    struct strbuf text = {0};

    if (evicts && steps->current != STEP_EVICT)
        return open_step(steps, found, STEP_EVICT);
    steps->drops_caches = !evicts && words_find(WORDS("false", "no", "off", "False"), drop) < 0;
    if (trials_wanted(self))
        strbuf_format(&text, "trial %zu of %zu", json_array_size(steps->trials) + 1,
                      trials_wanted(self));
    if (steps->drops_caches)
        strbuf_format(&text, "%sthe page cache was dropped with: %s", text.length ? "; " : "",
                      drop);
    steps->note = text.data;
    return open_step(steps, found, trials_wanted(self) ? STEP_TRIAL : STEP_PROGRAM);
}

struct start steps_start(struct steps *steps)
{
    long trial = steps->current == STEP_TRIAL ? (long)json_array_size(steps->trials) + 1 : 0;

    steps->began = clock_steady();
    return (struct start){.step = steps->current, .trial = trial, .note = steps->note};
}

bool steps_next(struct steps *steps, struct supervisor *self, struct findings *found)
{
    steps->due_at = INFINITY;
    string_replace(&steps->note, NULL);
    if (steps->current == STEP_NONE && spec_preflight(self->run->settings)) {
        long limit = spec_preflight_time(self->run->settings);
        steps->due_at = clock_steady() + (double)(limit ? limit : USUAL_PREFLIGHT);
        return open_step(steps, found, STEP_PREFLIGHT);
    }
    if (steps->current == STEP_PREFLIGHT && found->end.exit_code) {
        steps_preflight_failed(steps, self, found, 0);
        return false;
    }
    if (steps->current == STEP_TRIAL) {
        /* A trial that was cut short says nothing about speed, so the next attempt repeats it. */
        if (findings_ranks_are_leaving(found))
            return false;
        record_trial(steps, self, found);
        if (json_array_size(steps->trials) == trials_wanted(self)) {
            conclude_trials(steps, found);
            return false;
        }
    }
    return open_program(steps, self, found);
}

bool steps_preflight_failed(const struct steps *steps, const struct supervisor *self,
                            struct findings *found, double now)
{
    AUTO_STRVEC late = {0};

    if (steps->current != STEP_PREFLIGHT || (now < steps->due_at && !found->end.exit_code))
        return false;
    for (long node = found->shape.first_node;
         node < found->shape.first_node + found->shape.own_nodes; node++)
        if (!found->ready[node])
            strvec_add_unique(&late, self->allocation->place.hosts.items[node]);
    AUTO_FREE char *hosts = strvec_join(&late, ",");
    found->problem_node = found->failure.node;
    if (found->end.exit_code)
        string_replace(&found->problem,
                       xformat("preflight exited %d on %s", found->end.exit_code,
                               self->allocation->place.hosts.items[found->failure.node]));
    else
        string_replace(&found->problem, xformat("preflight did not finish in time on %s", hosts));
    found->end.exit_code = found->end.exit_code ? found->end.exit_code : 1;
    found->end.asked = false;
    return true;
}
