/* Tells `notify` of a NaN, a stall or a preemption while the run is still live. */
#include "base/text.h"
#include "exec/supervise/hooks.h"
#include "jobs/notify.h"
#include "os/clock.h"
#include "plugins/metrics/metrics.h"

enum {
    LOOK_SECONDS = 10,
    /* A scheduler kills what a job leaves behind, so the command gets this long before we go on. */
    PATIENCE = 5
};

struct nan_watch {
    const struct supervisor *self;
    struct background_call background;
    double due;
};

/* Infinity does not count: a best loss starts as that, and so does a scaled gradient's norm. */
static void alert_to_nan(const struct supervisor *self, json_t *values, enum state state)
{
    const char *name;
    json_t *value;

    json_object_foreach (values, name, value) {
        if (!text_equal(json_string_value(value), "NaN"))
            continue;
        AUTO_FREE char *reason = xformat("metric '%s' is NaN", name);
        notify_alert(self->run, (struct alert){NOTIFY_NAN, 1, state, -1, reason}, PATIENCE);
        return;
    }
}

static void look(void *context, struct strbuf *answer)
{
    const struct supervisor *self = ((struct nan_watch *)context)->self;
    struct metric_run run = metric_run_of(self->run, &self->attempts);
    AUTO_METRIC_SUMMARY latest = metrics_recent(&run);

    (void)answer;
    alert_to_nan(self, latest.values, STATE_RUNNING);
}

static void begin_look(void *context)
{
    background_call_start(&((struct nan_watch *)context)->background);
}

static void plan_look(void *context)
{
    ((struct nan_watch *)context)->due = clock_steady() + LOOK_SECONDS;
}

static void *start(const struct live_attempt *live)
{
    if (!notify_wants(live->self->run->settings, NOTIFY_NAN))
        return NULL;
    struct nan_watch *watch = xcalloc(1, sizeof *watch);

    *watch = (struct nan_watch){.self = live->self,
                                .background = {.work = look, .done = plan_look, .context = watch}};
    plan_look(watch);
    loop_background_call(live->loop, &watch->background);
    loop_timer(live->loop, &watch->due, begin_look, watch);
    return watch;
}

static void stop(void *state)
{
    background_call_stop(&((struct nan_watch *)state)->background);
}

static void judged(const struct supervisor *self, const struct findings *found,
                   struct attempt_facts *event)
{
    enum state state =
        verdict_is_final(event->verdict) ? state_of_verdict(event->verdict) : STATE_PENDING;
    struct alert alert = {event->ended_by == ENDED_STALLED ? NOTIFY_STALLED : NOTIFY_PREEMPTED, 1,
                          state, -1, event->reason};

    (void)found;
    alert_to_nan(self, event->metrics, state);
    if (event->ended_by != ENDED_STALLED && event->ended_by != ENDED_PREEMPTED)
        return;
    for (size_t i = 0; i + 1 < self->attempts.count; i++)
        alert.time += self->attempts.items[i].round == self->run->round &&
                      self->attempts.items[i].ended_by == event->ended_by;
    notify_alert(self->run, alert, PATIENCE);
}

const struct hook alerts_hook = {.start = start, .stop = stop, .judged = judged};
