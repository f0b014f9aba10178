#include "supervise/referee.h"

#include <string.h>

#include "os/clock.h"
#include "search/rungs.h"

enum {
    USUAL_GRACE = 60,
    LONGEST_PAUSE = 30,
    /* The first of them may hold values from before the warning. */
    READINGS_OF_A_DEAF_RUN = 3
};

static const double shortest_pause = 0.05;

double referee_grace(const struct supervisor *self)
{
    const json_t *settings = self->run->settings;
    double lead = settings_warning_lead(settings, self->policy.time_limit);

    return SPEC_HAS(settings, warn) ? lead : MAX(lead, USUAL_GRACE);
}

static void read_on(void *context, struct strbuf *answer)
{
    const struct referee *referee = context;
    const struct supervisor *self = referee->self;
    AUTO_STUDY study = study_new(self->run->settings);
    struct progress_report report = rungs_read_on(&study, self->run, &self->attempts, true, false);

    strbuf_add(answer, &report, sizeof report);
}

static void begin_reading(void *context)
{
    errand_start(&((struct referee *)context)->reading);
}

/* Most programs heed no warning, and the grace would only let them train on. */
static bool is_deaf(const struct referee *referee, double now)
{
    for (const char *const *key = WORDS(KEY(warn), KEY(checkpoint), KEY(framework)); *key; key++)
        if (json_object_get(referee->self->run->settings, *key))
            return false;
    return !referee->found->end.warned && referee->readings_with_news >= READINGS_OF_A_DEAF_RUN &&
           now - referee->warned_at >= (referee->warned_at - referee->began) / 10;
}

static void take_reading(void *context)
{
    struct referee *referee = context;
    struct progress_report report = {0};
    double now = clock_steady();

    if (referee->reading.answer.length == sizeof report)
        memcpy(&report, referee->reading.answer.data, sizeof report);
    /* So a run gets at most a twentieth further than it should. */
    referee->read_at = now + MIN(shortest_pause + (now - referee->began) / 20, LONGEST_PAUSE);
    if (referee->warned_at > 0) {
        referee->readings_with_news += report.has_news;
        if (is_deaf(referee, now))
            referee->stop_at = now;
    } else if (report.fell_behind) {
        referee->warned_at = now;
        referee->stop_at = now + referee_grace(referee->self);
        referee->warn(referee->context);
    }
}

void referee_start(struct referee *referee, struct loop *loop)
{
    bool is_wanted = search_of(referee->self->run->settings).first_rung;

    referee->reading = (struct errand){.work = read_on, .done = take_reading, .context = referee};
    referee->began = clock_steady();
    referee->read_at = is_wanted ? referee->began + shortest_pause : INFINITY;
    referee->stop_at = INFINITY;
    loop_errand(loop, &referee->reading);
    loop_timer(loop, &referee->read_at, begin_reading, referee);
    loop_timer(loop, &referee->stop_at, referee->stop, referee->context);
}

void referee_stop(struct referee *referee)
{
    errand_stop(&referee->reading);
}
