/* A scheduler that behaves as Slurm was seen to, awkward orders of events included. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "world.h"

enum {
    KILL_WAIT = 10,
    REQUEUE_DELAY = 5,
    PREEMPTION_GRACE = 20,
    LIMIT_LAG = 12,
    HANDOVER_SECONDS = 15
};

bool controller_answers(void)
{
    return world->now >= world->controller_away_until &&
           hosts_are_linked(self_process->host, LOGIN);
}

int job_number(const struct sim_job *job)
{
    return (int)(job - world->jobs) + 1;
}

void mark_hosts(const char *list, bool marked[HOSTS])
{
    for (int host = 1; host < HOSTS; host++)
        marked[host] = strchr(list, '0' + host);
}

struct sim_job *job_add(const char *const *command, const json_t *settings)
{
    struct shape shape = settings_shape(settings);

    if (world->job_count == MOST_JOBS)
        fail("jobs are submitted without end");
    struct sim_job *job = &world->jobs[world->job_count++];
    *job = (struct sim_job){.element = -1,
                            .has_spares = shape.spare_nodes,
                            .fewest = shape.nodes + shape.spare_nodes,
                            .most = shape.nodes + shape.spare_nodes,
                            .limit = spec_time(settings),
                            .least_limit = spec_time_min(settings)};
    mark_hosts(json_get_text_or(settings, "exclude", ""), job->avoids);
    world->has_unrecorded_job |= world->now < world->disk_full_until && self_process->host != LOGIN;
    for (size_t i = 0; command[i]; i++)
        snprintf(job->command[i], sizeof job->command[i], "%s", command[i]);
    trace("job %d is made: %s %s%s%s, limit %ld s", job_number(job), job->command[1],
          job->command[4], *job->command[5] ? " " : "", job->command[5], job->limit);
    return job;
}

static bool is_of(const struct process *process, const struct sim_job *job)
{
    return process->job == job_number(job) && process->start == job->start;
}

static void signal_job(const struct sim_job *job, int number, bool with_batch)
{
    EACH_PROCESS (process) {
        if (!is_of(process, job) || !hosts_are_linked(LOGIN, process->host) ||
            (!process->in_step && !with_batch))
            continue;
        if (number != SIGSTOP)
            kernel_signal(process, SIGCONT);
        kernel_signal(process, number);
    }
}

/* A requeue undoes a cancel that came just before it, and a cancel a requeue. */
void job_stop(struct sim_job *job, enum ended_by cause, bool requeue)
{
    trace("job %d is stopped: %s%s", job_number(job), ended_by_names[cause],
          requeue ? ", to start again" : "");
    job->restarts += requeue && !job->requeued;
    job->requeued = requeue;
    job->cause = cause;
    job->preempted_at = job->suspended_until = 0;
    if (job->phase != SIM_RUNNING)
        return;
    job->phase = SIM_COMPLETING;
    job->kill_at = world->now + KILL_WAIT;
    if (hosts_are_linked(LOGIN, job->hosts[0]) && job->logged < MOST_LOGGED)
        job->log[job->logged++] = cause;
    job->is_abandoned = false;
    /* A job that requeues or cancels itself lives to hear the answer. */
    if (world->platform.lacks_warning && self_process == world->processes)
        signal_job(job, SIGKILL, true);
    else
        signal_job(job, SIGTERM, true);
}

static void end(struct sim_job *job)
{
    job->phase = job->requeued ? SIM_PENDING : SIM_ENDED;
    job->eligible_at =
        job->hastened_to > world->now ? job->hastened_to : world->now + REQUEUE_DELAY;
    job->ended_at = world->now;
}

void job_cancel(struct sim_job *job)
{
    if (job->phase == SIM_ENDED)
        return;
    job_stop(job, ENDED_CANCELLED, false);
    if (job->phase == SIM_PENDING)
        end(job);
}

/* The batch process hears nothing until the grace time is over. */
void job_preempt(struct sim_job *job)
{
    if (world->platform.lacks_warning) {
        job_stop(job, ENDED_PREEMPTED, !world->platform.refuses_requeue);
        return;
    }
    trace("job %d is preempted", job_number(job));
    job->preempted_at = world->now;
    job->ends_at = world->now + PREEMPTION_GRACE;
    signal_job(job, SIGTERM, false);
}

void job_suspend(struct sim_job *job, double seconds)
{
    trace("job %d is suspended for %.0f s", job_number(job), seconds);
    job->suspended_at = world->now;
    job->suspended_until = world->now + seconds;
    signal_job(job, SIGSTOP, true);
}

static int run_batch(long number)
{
    const struct sim_job *job = &world->jobs[number - 1];
    const char *words[MOST_WORDS + 1] = {0};

    for (size_t i = 0; *job->command[i]; i++)
        words[i] = job->command[i];
    return stint(words);
}

static void start_if_ready(struct sim_job *job)
{
    long found = 0;

    if (world->now < MAX(job->eligible_at, job->visible_at) || job->held)
        return;
    for (const int *earlier = job->after; *earlier; earlier++)
        if (world->jobs[*earlier - 1].phase != SIM_ENDED)
            return;
    for (const int *needed = job->needs; *needed; needed++) {
        const struct sim_job *other = &world->jobs[*needed - 1];
        if (other->phase != SIM_ENDED)
            return;
        if (other->cause || other->status) {
            job_cancel(job);
            return;
        }
    }
    for (long first = draw(HOSTS - 1), i = 0; i < HOSTS - 1 && found < job->most; i++) {
        int host = (int)(1 + (first + i) % (HOSTS - 1));
        if (!world->hosts[host].is_down && hosts_are_linked(LOGIN, host) && !job->avoids[host])
            job->hosts[found++] = host;
    }
    if (found < job->fewest)
        return;
    job->nodes = found;
    /* As backfill does, and for good. */
    if (job->least_limit && job->least_limit < job->limit && chance(50))
        job->limit = job->least_limit + draw(job->limit - job->least_limit);
    job->phase = SIM_RUNNING;
    job->start = job->restarts;
    job->requeued = false;
    job->cause = ENDED_NOT_YET;
    job->status = -1;
    job->started_at = world->now;
    job->ends_at = job->limit ? world->now + (double)job->limit : INFINITY;
    trace("job %d starts on host %d", job_number(job), job->hosts[0]);
    struct process *batch = kernel_spawn(job->hosts[0], run_batch, job_number(job));
    batch->job = job_number(job);
    batch->start = job->start;
    batch->is_batch = true;
}

bool job_has_host(const struct sim_job *job, int host)
{
    for (long i = 0; i < job->nodes; i++)
        if (job->hosts[i] == host)
            return true;
    return false;
}

/* A job with spares loses just the node and the step on it. Its watchdog answers for the batch
 * node.
 */
static void lose_node(struct sim_job *job, int host)
{
    if (job->has_spares && host == job->hosts[0] && chance(50)) {
        trace("job %d goes on without its batch node, and its watchdog is gone", job_number(job));
        job->is_abandoned = true;
        return;
    }
    if (!job->has_spares || host == job->hosts[0]) {
        job_stop(job, ENDED_NODE_FAILURE, !world->platform.refuses_requeue);
        return;
    }
    trace("job %d goes on without host %d", job_number(job), host);
    for (long i = 0; i < job->nodes; i++)
        job->hosts[i] = job->hosts[i] == host ? LOGIN : job->hosts[i];
    EACH_PROCESS (process)
        if (job->has_ranks[host] && is_of(process, job) && process->in_step &&
            hosts_are_linked(LOGIN, process->host))
            kernel_signal(process, SIGKILL);
}

static void watch_host(int number)
{
    struct host *host = &world->hosts[number];
    bool is_linked = hosts_are_linked(LOGIN, number);
    bool is_lost =
        is_linked ? host->has_rebooted : world->now > host->heard_at + world->platform.node_timeout;

    if (is_lost && !host->is_down)
        trace("host %d is set down", number);
    for (struct sim_job *job = world->jobs; is_lost && job < world->jobs + world->job_count; job++)
        if (job->phase == SIM_RUNNING && !job->is_abandoned && job_has_host(job, number))
            lose_node(job, number);
    host->is_down = is_lost;
    if (!is_linked)
        return;
    host->heard_at = world->now;
    host->has_rebooted = false;
    /* A node that is back is rid of the jobs that have ended meanwhile. */
    EACH_PROCESS (process) {
        const struct sim_job *job = process->job ? &world->jobs[process->job - 1] : NULL;
        if (job && process->host == number &&
            (!is_of(process, job) || job->phase == SIM_PENDING || job->phase == SIM_ENDED ||
             !job_has_host(job, number)))
            kernel_signal(process, SIGKILL);
    }
}

static bool is_vacated(const struct sim_job *job)
{
    for (int host = 1; host < HOSTS; host++)
        if (job_has_host(job, host) && !world->hosts[host].is_down &&
            !hosts_are_linked(LOGIN, host))
            return false;
    EACH_PROCESS (process)
        if (is_of(process, job) && !world->hosts[process->host].is_down)
            return false;
    return true;
}

static void resume_when_due(struct sim_job *job)
{
    for (long i = 0; i < job->nodes; i++)
        if (!hosts_are_linked(LOGIN, job->hosts[i]))
            return;
    if (world->now < job->suspended_until)
        return;
    job->ends_at += world->now - job->suspended_at;
    job->suspended_until = 0;
    signal_job(job, SIGCONT, true);
}

/*
 * A job needs the store to hand over, and the controller too. If it hears of its limit by a TERM,
 * it has until the KILL for the second.
 */
static bool was_kept_from_handing_over(const struct sim_job *job)
{
    double until = MAX(world->disk_away_until, world->disk_slow_until);

    for (long i = 0; i < job->nodes; i++) {
        const struct host *host = &world->hosts[job->hosts[i]];
        until = MAX(until, MAX(MAX(host->cut_until, host->diskless_until), host->dead_until));
    }
    if (world->platform.lacks_warning || world->controller_away_until > job->kill_at - KILL_WAIT)
        until = MAX(until, world->controller_away_until);
    return until > job->ends_at - HANDOVER_SECONDS;
}

static void advance(struct sim_job *job)
{
    bool batch_has_ended =
        job->status >= 0 && !job->is_abandoned && hosts_are_linked(LOGIN, job->hosts[0]);

    if (job->phase == SIM_PENDING) {
        start_if_ready(job);
    } else if (job->suspended_until > 0) {
        resume_when_due(job);
    } else if (job->phase == SIM_RUNNING && batch_has_ended) {
        trace("job %d ends with wait status %d", job_number(job), job->status);
        job->phase = SIM_COMPLETING;
        job->kill_at = world->now;
    } else if (job->phase == SIM_RUNNING && job->preempted_at > 0 && world->now >= job->ends_at) {
        job_stop(job, ENDED_PREEMPTED, !world->platform.refuses_requeue);
    } else if (job->phase == SIM_RUNNING && world->now >= job->ends_at + LIMIT_LAG) {
        job_stop(job, ENDED_TIME_LIMIT, false);
    }
    if (job->phase == SIM_COMPLETING && world->now >= job->kill_at)
        signal_job(job, SIGKILL, true);
    if (job->phase != SIM_COMPLETING || !is_vacated(job))
        return;
    if (job->cause == ENDED_TIME_LIMIT && was_kept_from_handing_over(job)) {
        excuse_all("an outage has lasted until the job was killed at its limit");
        EACH_RUN (truth)
            truth->finished_untold = false;
    }
    end(job);
}

void controller_tick(void)
{
    while (waitpid(-1, NULL, WNOHANG) > 0) {
    }
    if (!controller_answers())
        return;
    for (int host = 1; host < HOSTS; host++)
        watch_host(host);
    for (int i = 0; i < world->job_count; i++)
        advance(&world->jobs[i]);
}
