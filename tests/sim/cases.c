/*
 * The stories that the engine is known to fail. Each is left out, or excused, unless --case names
 * it. Taking a row away switches its stories on for good.
 */
#include <stdio.h>

#include "base/text.h"
#include "world.h"

enum trait {
    ANY = 0,
    WORKERS = 1,
    OWN_JOBS = 2,
    SPARES = 4,
    LIMIT = 8,
    SLOW_SETUP = 128,
    JOB_LIMIT = 256,
    CHAIN = 512,
    LONG_LIMIT = 1024,
};

static const struct {
    const char *name;
    unsigned traits; /* Of the stories that --case tells. */
    const char *story;
} cases[] = {
    {"limit-passes-in-outage", LIMIT, "a job reaches its time limit while it cannot hand over"},
};
static bool is_on[COUNT_OF(cases)];

bool case_switch_on(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (text_equal(cases[i].name, name))
            return is_on[i] = true;
    return false;
}

bool covers(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (text_equal(cases[i].name, name))
            return is_on[i];
    return true;
}

bool case_may_show(void)
{
    const struct scene *scene = &world->scene;
    const struct abilities *platform = &world->platform;
    unsigned traits =
        (scene->workers      ? WORKERS
         : scene->on_cluster ? OWN_JOBS
                             : 0) |
        (scene->spare_nodes ? SPARES : 0) | (scene->limit || scene->worker_limit ? LIMIT : 0) |
        (platform->most_jobs < MOST_JOBS ? JOB_LIMIT : 0) | (scene->link_seconds ? CHAIN : 0) |
        (scene->limit > 200 ? LONG_LIMIT : 0) | (scene->setup_seconds > 60 ? SLOW_SETUP : 0);
    bool is_any_on = false;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        if (is_on[i] && !(cases[i].traits & ~traits))
            return true;
        is_any_on = is_any_on || is_on[i];
    }
    return !is_any_on;
}

void cases_print(void)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        fprintf(stderr, "  --case %-26s %s\n", cases[i].name, cases[i].story);
}
