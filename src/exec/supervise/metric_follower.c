#include "exec/supervise/metric_follower.h"

#include <stdlib.h>
#include <time.h>

#include "exec/supervise/hooks.h"
#include "os/clock.h"
#include "plugins/metrics/ledger.h"
#include "plugins/metrics/metrics.h"

enum {
    SHORTEST_PAUSE = 5,
    LONGEST_PAUSE = 60,
    PAUSE_FOR_A_CPU_SECOND = 200 /* So that a large folder takes under 1% of a CPU. */
};

static void read_on(void *context, struct strbuf *answer)
{
    metrics_keep_up(&((struct metric_follower *)context)->run);
    strbuf_format(answer, "%ld", (long)clock() * PAUSE_FOR_A_CPU_SECOND / CLOCKS_PER_SEC);
}

static void begin_reading(void *context)
{
    background_call_start(&((struct metric_follower *)context)->background);
}

static void plan_next(void *context)
{
    struct metric_follower *follower = context;
    double now = clock_steady();
    double earned = strtod(strbuf_text(&follower->background.answer), NULL);
    double usual = SHORTEST_PAUSE + (now - follower->began) / 10;

    follower->due = now + MIN(MAX(usual, earned), LONGEST_PAUSE);
}

static void note_files(struct supervisor *self)
{
    struct metric_run run = metric_run_of(self->run, &self->attempts);

    ledger_begin(&run);
}

static void disown_files(struct supervisor *self)
{
    struct metric_run run = metric_run_of(self->run, &self->attempts);

    ledger_disown(&run);
}

static void *start(const struct live_attempt *live)
{
    struct metric_follower *follower = xcalloc(1, sizeof *follower);

    *follower = (struct metric_follower){metric_run_of(live->self->run, &live->self->attempts),
                                         {.work = read_on, .done = plan_next, .context = follower},
                                         .began = clock_steady()};
    plan_next(follower);
    loop_background_call(live->loop, &follower->background);
    loop_timer(live->loop, &follower->due, begin_reading, follower);
    return follower;
}

static void stop(void *state)
{
    background_call_stop(&((struct metric_follower *)state)->background);
}

static void keep_files(const struct supervisor *self, struct findings *found)
{
    struct metric_run run = metric_run_of(self->run, &self->attempts);

    /* When one of several ranks fails, the others are killed. */
    ledger_keep(&run,
                found->exit_count && found->end.exit_code < (found->exit_count > 1 ? 1 : 128));
}

const struct hook metrics_hook = {.claimed = note_files,
                                  .prepared = disown_files,
                                  .start = start,
                                  .stop = stop,
                                  .examine = keep_files};
