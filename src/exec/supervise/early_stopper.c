#include "exec/supervise/early_stopper.h"

#include <string.h>

#include "os/clock.h"
#include "plugins/search/rungs.h"

enum {
    USUAL_GRACE = 60,
    LONGEST_PAUSE = 30,
    /* The first of them may hold values from before the warning. */
    READINGS_OF_A_DEAF_RUN = 3
};

static const double shortest_pause = 0.05;

double early_stopper_grace(const struct supervisor *self)
{
    const json_t *settings = self->run->settings;
    double lead = settings_warning_lead(settings, self->policy.time_limit);

    return SPEC_HAS(settings, warn) ? lead : MAX(lead, USUAL_GRACE);
}

static void read_on(void *context, struct strbuf *answer)
{
    const struct early_stopper *stopper = context;
    const struct supervisor *self = stopper->self;
    AUTO_STUDY study = study_new(self->run->settings);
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
        stopper->warn(stopper->context);
    }
}

void early_stopper_start(struct early_stopper *stopper, struct loop *loop)
{
    bool is_wanted = search_of(stopper->self->run->settings).first_rung;

    stopper->reading =
        (struct background_call){.work = read_on, .done = take_reading, .context = stopper};
    stopper->began = clock_steady();
    stopper->read_at = is_wanted ? stopper->began + shortest_pause : INFINITY;
    stopper->stop_at = INFINITY;
    loop_background_call(loop, &stopper->reading);
    loop_timer(loop, &stopper->read_at, begin_reading, stopper);
    loop_timer(loop, &stopper->stop_at, stopper->stop, stopper->context);
}

void early_stopper_stop(struct early_stopper *stopper)
{
    background_call_stop(&stopper->reading);
}
