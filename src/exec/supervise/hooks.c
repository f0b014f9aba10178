#include "exec/supervise/hooks.h"

#include <stdlib.h>

#define HOOK_ADDRESS(name) &name##_hook,
const struct hook *const hooks[] = {HOOKS(HOOK_ADDRESS)};

#define EACH_LIVE(i, step)                                                                         \
    for (size_t i = 0; (i) < HOOK_COUNT; (i)++)                                                    \
        if (live->states[i] && hooks[i]->step)

enum entrance hooks_enter(struct supervisor *self, long attempt, struct error *err)
{
    enum entrance entrance = ENTRANCE_OPEN;

    for (size_t i = 0; i < HOOK_COUNT && entrance == ENTRANCE_OPEN; i++)
        if (hooks[i]->enter)
            entrance = hooks[i]->enter(self, attempt, err);
    return entrance;
}

void hooks_start(struct live_attempt *live)
{
    for (size_t i = 0; i < HOOK_COUNT; i++)
        live->states[i] = hooks[i]->start ? hooks[i]->start(live) : NULL;
}

void hooks_hear(const struct live_attempt *live, const struct message *message)
{
    EACH_LIVE (i, hear)
        hooks[i]->hear(live->states[i], message);
}

double hooks_tick(const struct live_attempt *live, double now)
{
    double next = INFINITY;

    EACH_LIVE (i, tick)
        next = fmin(next, hooks[i]->tick(live->states[i], now));
    return next;
}

void hooks_excuse_absence(const struct live_attempt *live, double seconds)
{
    EACH_LIVE (i, was_absent)
        hooks[i]->was_absent(live->states[i], seconds);
}

void hooks_stop(const struct live_attempt *live)
{
    EACH_LIVE (i, stop)
        hooks[i]->stop(live->states[i]);
}

void hooks_finish(struct live_attempt *live)
{
    EACH_LIVE (i, finish)
        hooks[i]->finish(live->states[i]);
    for (size_t i = 0; i < HOOK_COUNT; i++)
        free(TAKE(live->states[i]));
}
