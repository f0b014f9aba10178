/*
 * How a feature plugs into the steps of an attempt. Each is a `struct hook` named NAME_hook, in a
 * file of its own. At each step they are called in the order of the list.
 */
#pragma once

#include "exec/supervise/findings.h"
#include "exec/supervise/supervisor.h"
#include "os/loop.h"

/* clang-format off */
#define HOOKS(EACH) \
    EACH(heartbeats) EACH(health) EACH(metrics) EACH(log_copy) EACH(search) EACH(early_stopper) \
    EACH(data) EACH(alerts)
/* clang-format on */

enum entrance {
    ENTRANCE_FAILED = -1,
    ENTRANCE_OPEN,      /* The attempt may be claimed. */
    ENTRANCE_CLOSED,    /* The run is not to start, and the attempt is claimed and ended. */
    ENTRANCE_OVERTAKEN, /* Another job claimed it first. */
};

#define HOOK_NUMBER(name) HOOK_##name,
enum {
    HOOKS(HOOK_NUMBER) HOOK_COUNT
};

/* An attempt whose agents have been launched. */
struct live_attempt {
    struct supervisor *self;
    struct findings *found;
    struct loop *loop;
    struct watch *watch;      /* For the calls of watch.h. */
    void *states[HOOK_COUNT]; /* NULL for a hook that sits this attempt out. */
};

/* In the order of the steps. Any member may be NULL. */
struct hook {
    enum entrance (*enter)(struct supervisor *self, long attempt, struct error *err);
    /* The attempt is claimed. These come before and after the run's folder is made ready. */
    void (*claimed)(struct supervisor *self);
    void (*prepared)(struct supervisor *self);

    /* Gives a state from malloc for the next five, or NULL to be left out of them. */
    void *(*start)(const struct live_attempt *live);
    /* After findings_take. */
    void (*hear)(void *state, const struct message *message);
    /* In each turn of the loop. Gives the time by which it wants another. */
    double (*tick)(void *state, double now);
    /* The supervisor was suspended, or held up by a disk. */
    void (*was_absent)(void *state, double seconds);
    /* Before and after all that is left below the supervisor is killed. */
    void (*stop)(void *state);
    void (*finish)(void *state);

    /* Before and after the verdict. Whoever closes a dead supervisor's attempt calls these too. */
    void (*examine)(const struct supervisor *self, struct findings *found);
    void (*judged)(const struct supervisor *self, const struct findings *found,
                   struct attempt_facts *event);
    /* The run has ended for good, and its end says that it is `tidying`. */
    void (*tidy)(struct supervisor *self);
};

#define DECLARE_HOOK(name) extern const struct hook name##_hook;
HOOKS(DECLARE_HOOK)

extern const struct hook *const hooks[HOOK_COUNT];

#define CALL_HOOKS(step, ...)                                                                      \
    for (size_t hook = 0; hook < HOOK_COUNT; hook++)                                               \
        if (hooks[hook]->step)                                                                     \
    hooks[hook]->step(__VA_ARGS__)

/* The first answer that is not ENTRANCE_OPEN. */
enum entrance hooks_enter(struct supervisor *self, long attempt, struct error *err);
void hooks_start(struct live_attempt *live);
void hooks_hear(const struct live_attempt *live, const struct message *message);
double hooks_tick(const struct live_attempt *live, double now);
void hooks_excuse_absence(const struct live_attempt *live, double seconds);
void hooks_stop(const struct live_attempt *live);
/* Frees the states. */
void hooks_finish(struct live_attempt *live);
