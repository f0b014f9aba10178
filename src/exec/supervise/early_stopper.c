/* Under `early_stop`: follows the run's objective, and says when to warn it and when to end it. */
#include <string.h>

#include "exec/supervise/hooks.h"
#include "exec/supervise/watch.h"
#include "os/clock.h"
#include "plugins/search/rungs.h"
#include "plugins/search/study_file.h"

enum {
    USUAL_GRACE = 60,
    LEAST_GRACE = 5,
    LONGEST_PAUSE = 30,
    /* The first of them may hold values from before the warning. */
    READINGS_OF_A_DEAF_RUN = 3
};

static const double shortest_pause = 0.05;

struct early_stopper {
    const struct supervisor *self;
    const struct findings *found;
    struct watch *watch;
    struct background_call reading;
    double began;
    double read_at;
    double warned_at; /* 0 while the run keeps up. */
    double stop_at;
    long readings_with_news; /* Since the warning. */
};

/* The time that a run has to save, after its warning and again after TERM. */
static double early_stopper_grace(const struct supervisor *self)
{
    const json_t *settings = self->run->settings;
    double lead = settings_warning_lead(settings, self->policy.time_limit);

    return SPEC_HAS(settings, warn) ? lead : MAX(lead, USUAL_GRACE);
}

static void read_on(void *context, struct strbuf *answer)
{
    const struct early_stopper *stopper = context;
    const struct supervisor *self = stopper->self;
    AUTO_STUDY study = study_of(self->run);
    struct progress_report report = rungs_read_on(&study, self->run, &self->attempts, true, false);

    strbuf_add(answer, &report, sizeof report);
}

static void begin_reading(void *context)
{
    background_call_start(&((struct early_stopper *)context)->reading);
}

/* Most programs heed no warning, and the grace would only let them train on. */
static bool is_deaf(const struct early_stopper *stopper, double now)
{
    for (const char *const *key = WORDS(KEY(warn), KEY(checkpoint), KEY(framework)); *key; key++)
        if (json_object_get(stopper->self->run->settings, *key))
            return false;
    return !stopper->found->end.warned && stopper->readings_with_news >= READINGS_OF_A_DEAF_RUN &&
           now - stopper->warned_at >= (stopper->warned_at - stopper->began) / 10;
}

static void take_reading(void *context)
{
    struct early_stopper *stopper = context;
    struct progress_report report = {0};
    double now = clock_steady();

    if (stopper->reading.answer.length == sizeof report)
        memcpy(&report, stopper->reading.answer.data, sizeof report);
    /* So a run gets at most a twentieth further than it should. */
    stopper->read_at = now + MIN(shortest_pause + (now - stopper->began) / 20, LONGEST_PAUSE);
    if (stopper->warned_at > 0) {
        stopper->readings_with_news += report.has_news;
        if (is_deaf(stopper, now))
            stopper->stop_at = now;
    } else if (report.fell_behind) {
        stopper->warned_at = now;
        stopper->stop_at = now + early_stopper_grace(stopper->self);
        watch_warn(stopper->watch, ENDED_SEARCH);
    }
}

static void stop_straggler(void *context)
{
    struct early_stopper *stopper = context;

    if (stopper->found->end.fell_behind)
        watch_stop(stopper->watch, MAX(early_stopper_grace(stopper->self), LEAST_GRACE));
}

static void *start(const struct live_attempt *live)
{
    if (!search_of(live->self->run->settings).rungs.count)
        return NULL;
    struct early_stopper *stopper = xcalloc(1, sizeof *stopper);
    *stopper = (struct early_stopper){live->self,
                                      live->found,
                                      live->watch,
                                      {.work = read_on, .done = take_reading, .context = stopper},
                                      .began = clock_steady(),
                                      .read_at = clock_steady() + shortest_pause,
                                      .stop_at = INFINITY};
    loop_background_call(live->loop, &stopper->reading);
    loop_timer(live->loop, &stopper->read_at, begin_reading, stopper);
    loop_timer(live->loop, &stopper->stop_at, stop_straggler, stopper);
    return stopper;
}

static void stop(void *state)
{
    background_call_stop(&((struct early_stopper *)state)->reading);
}

const struct hook early_stopper_hook = {.start = start, .stop = stop};
