#include "exec/supervise/metric_follower.h"

#include "os/clock.h"
#include "plugins/metrics/metrics.h"

enum {
    SHORTEST_PAUSE = 5,
    LONGEST_PAUSE = 60
};

static void read_on(void *context, struct strbuf *answer)
{
    (void)answer;
    metrics_keep_up(&((struct metric_follower *)context)->run);
}

static void begin_reading(void *context)
{
    background_call_start(&((struct metric_follower *)context)->background);
}

static void plan_next(void *context)
{
    struct metric_follower *follower = context;
    double now = clock_steady();

    follower->due = now + MIN(SHORTEST_PAUSE + (now - follower->began) / 10, LONGEST_PAUSE);
}

void metric_follower_start(struct metric_follower *follower, struct loop *loop,
                           struct metric_run run)
{
    *follower = (struct metric_follower){
        run, {.work = read_on, .done = plan_next, .context = follower}, .began = clock_steady()};
    plan_next(follower);
    loop_background_call(loop, &follower->background);
    loop_timer(loop, &follower->due, begin_reading, follower);
}

void metric_follower_stop(struct metric_follower *follower)
{
    background_call_stop(&follower->background);
}
