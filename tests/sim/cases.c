/*
 * The stories that the engine is known to fail. Each is left out, or excused, unless --case names
 * it. Taking a row away switches its stories on for good.
 */
#include <stdio.h>

#include "base/text.h"
#include "world.h"

static const struct {
    const char *name;
    const char *story;
} cases[] = {
    {"files-go-in-workers", "gc or a purge takes ended runs' records; a worker comes later"},
    {"purge-before-look", "runs_dir is purged before any command has seen the runs end"},
    {"live-records-go", "the records of a live run are deleted"},
    {"end-is-unrecorded", "a supervisor is killed just after its program has finished"},
    {"last-worker-is-lost", "workers lose their nodes, and the site requeues nothing"},
    {"ended-with-its-workers", "runs end because their workers did; then another is hired"},
    {"node-dies-at-start", "a run with a spare loses a node in the attempt's first second"},
    {"worker-gets-usr1", "someone sends USR1 to the batch process of a worker"},
    {"cancel-during-setup", "the runs are cancelled one by one during a slow worker_setup"},
    {"steered-while-starting", "hold or update meets a job that has started, but not its run"},
    {"nodes-may-not-submit", "a worker's time ends where only the login host may submit"},
    {"no-dependencies", "a pipeline has a job for each run, and jobs cannot wait for jobs"},
    {"look-requeues", "a job with spares loses its batch node and its sentry"},
    {"limit-passes-in-outage", "a job reaches its time limit while it cannot hand over"},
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

void cases_print(void)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        fprintf(stderr, "  --case %-26s %s\n", cases[i].name, cases[i].story);
}
