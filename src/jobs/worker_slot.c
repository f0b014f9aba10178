#include "jobs/worker_slot.h"

#include <sched.h>
#include <stdlib.h>

#include "node/node.h"
#include "os/environment.h"
#include "os/process.h"

/* Gives their count. A job with more CPUs than it asked for shares them out evenly. */
static long keep_to_own_cpus(const struct grant *grant)
{
    cpu_set_t all;
    cpu_set_t own;
    long each = sched_getaffinity(0, sizeof all, &all) == 0 && grant->slot->cpus
                    ? CPU_COUNT(&all) / grant->slot->cpus
                    : 0;

    CPU_ZERO(&own);
    for (long cpu = 0, position = 0; each && cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET((size_t)cpu, &all) && ranges_has(&grant->places, position++ / each))
            CPU_SET((size_t)cpu, &own);
    return CPU_COUNT(&own) && sched_setaffinity(0, sizeof own, &own) == 0 ? CPU_COUNT(&own)
                                                                          : grant->cpus;
}

/* Once for each process, since all the runs that it carries have the same slot. */
static void enter_slot(const struct assignment *run, const struct grant *grant)
{
    static struct strvec env;
    const struct platform *platform = platform_of(run->settings);
    /* In the user's own job, a run that names no number may use the CPUs that are idle. */
    bool is_confined = run->shape.cpus_per_rank || !platform->is_enclosing;

    if (env.count || !platform->slot_env)
        return;
    env_inherit(&env);
    platform->slot_env(&env, run, is_confined ? keep_to_own_cpus(grant) : grant->cpus);
    environ = env.items;
}

static pid_t launch_here(const struct allocation *self, struct assignment *run, long number, int in,
                         int out, struct error *err)
{
    (void)self;
    return node_start_here(run, number, in, out, err);
}

int worker_slot_open(struct allocation *self, struct assignment *run, const struct grant *grant,
                     struct error *err)
{
    const struct allocation *job = grant->slot->job;

    (void)err;
    *self = (struct allocation){.place.job = job->place.job,
                                .place.plain_job_id = job->place.plain_job_id,
                                .place.partition = job->place.partition,
                                .place.worker_lease = grant->slot->lease,
                                .own_host = job->own_host,
                                .nodes_on_machine = 1,
                                .launches = 1,
                                .launch = job->launch,
                                .step = job->step,
                                .slot = grant->slot,
                                .has_whole_job = grant->is_first,
                                .site = job->site,
                                .binding_steps = job->binding_steps,
                                .kill_wait = job->kill_wait};
    if (run->shape.nodes > 1) {
        RANGES_FOREACH (&grant->places, node)
            strvec_add(&self->place.hosts, job->place.hosts.items[node]);
        for (size_t i = 0; i < grant->hosts.count; i++) {
            size_t each = grant->gpus.count / grant->hosts.count;
            struct strvec part = {each ? grant->gpus.items + i * each : NULL, .count = each};
            strvec_add(&self->place.hosts, grant->hosts.items[i]);
            strvec_add_owned(&self->place.gpus, strvec_join(&part, ","));
        }
        self->host_list = allocation_keep(self, strvec_join(&self->place.hosts, ","));
        self->launches = MIN(job->launches, (long)self->place.hosts.count);
        json_set_text(run->settings, STEP_NODES, self->host_list);
        return 0;
    }
    enter_slot(run, grant);
    self->host_list = self->own_host = job->own_host ?: host_name();
    self->master = "127.0.0.1";
    self->launch = launch_here;
    self->step = NULL;
    strvec_add(&self->place.hosts, self->host_list);
    if (grant->names_gpus)
        strvec_add_owned(&self->place.gpus, strvec_join(&grant->gpus, ","));
    return 0;
}
