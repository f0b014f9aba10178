/* What goes wrong, and which of it excuses a run from carrying on by itself. */
#include <signal.h>

#include "os/folder.h"
#include "os/path.h"
#include "world.h"

enum {
    RECORDING_SECONDS = 15, /* From a program's end to its record, on a slow scheduler. */
    AFTERMATH_SECONDS = 120 /* In which a node may yet be set down, or a job be ended. */
};

void excuse_all(const char *why)
{
    if (!world->runs[MOST_RUNS].may_need_help)
        trace("from here on the runs may need help: %s", why);
    EACH_RUN (truth)
        truth->may_need_help = true;
}

void trouble_for(double seconds)
{
    world->troubled_until = MAX(world->troubled_until, world->now + seconds + AFTERMATH_SECONDS);
    EACH_RUN (truth)
        if (truth->done_at > world->now - RECORDING_SECONDS)
            truth->done_at = 0;
}

struct sim_job *some_running_job(void)
{
    for (long first = world->job_count ? draw(world->job_count) : 0, i = 0; i < world->job_count;
         i++) {
        struct sim_job *job = &world->jobs[(first + i) % world->job_count];
        if (job->phase == SIM_RUNNING)
            return job;
    }
    return NULL;
}

static void kill_some_process(void)
{
    struct process *chosen = NULL;
    long count = 0;

    EACH_PROCESS (process)
        if (process != self_process && draw(++count) == 0)
            chosen = process;
    if (!chosen)
        return;
    trace("KILL for %s on host %d",
          chosen->is_batch   ? "a batch process"
          : chosen->training ? "an agent"
                             : "a process",
          chosen->host);
    excuse_all("a process was killed");
    kernel_signal(chosen, SIGKILL);
}

static struct process *some_program(void)
{
    struct process *chosen = NULL;
    long count = 0;

    EACH_PROCESS (process)
        if (process->training && draw(++count) == 0)
            chosen = process;
    return chosen;
}

static void kill_all_but_a_program(void)
{
    struct process *program = some_program();

    if (!program)
        return;
    trace("KILL for every process but the program of run %ld", program->training);
    excuse_all("a process was killed");
    program->survives = true;
    EACH_PROCESS (process)
        if (process != self_process && !process->survives)
            kernel_signal(process, SIGKILL);
}

static void signal_some_program(void)
{
    struct process *program = some_program();

    if (!program)
        return;
    trace("USR1 from outside for run %ld", program->training);
    if (!world->scene.resumable)
        excuse_all("a run that is not resumable was warned");
    kernel_signal(program, SIGUSR1);
}

void lose_host(int number, double until)
{
    trace("host %d dies until %.0f s", number, until);
    world->hosts[number].dead_until = until;
    world->hosts[number].has_rebooted = true;
    EACH_PROCESS (process)
        if (process->host == number)
            kernel_signal(process, SIGKILL);
}

void set_host_apart(int number, double until)
{
    trace("host %d reaches only the controller until %.0f s", number, until);
    world->hosts[number].apart_until = world->hosts[number].diskless_until = until;
}

static void cut_host(int number, double until)
{
    struct host *host = &world->hosts[number];
    long kind = draw(5);

    if (kind == 4) {
        set_host_apart(number, until);
        return;
    }
    trace("host %d is cut from %s until %.0f s", number,
          kind == 0   ? "the store"
          : kind == 1 ? "the other hosts"
                      : "everything",
          until);
    host->cut_until = kind != 0 ? until : host->cut_until;
    host->diskless_until = kind != 1 ? until : host->diskless_until;
}

void break_for(double *until, const char *what, long seconds)
{
    trace("%s for %ld s", what, seconds);
    *until = MAX(*until, world->now + (double)seconds);
}

void purge_runs_dir(void)
{
    AUTO_FREE char *folder = path_join(world->home, "runs");

    trace("runs_dir is purged");
    EACH_RUN (truth)
        truth->done_at = truth->has_only_exit ? 0 : truth->done_at;
    world->has_lost_files = true;
    tree_remove(folder, NULL);
}

static void delete_live_records(void)
{
    const struct process *program = some_program();

    if (!program)
        return;
    trace("the records of run %ld are deleted", program->training);
    excuse_all("records were deleted");
    world->has_lost_files = true;
    tree_remove(world->runs[program->training].records, NULL);
}

static void signal_batch(const struct sim_job *job)
{
    trace("USR1 from outside for job %d", job_number(job));
    if (!world->scene.resumable)
        excuse_all("a run that is not resumable was warned");
    EACH_PROCESS (process) {
        if (process->is_batch && process->job == job_number(job) && process->holds_signals)
            kernel_signal(process, SIGUSR1);
    }
}

static void upset_job(struct sim_job *job, long seconds)
{
    long kind = draw(6);

    if (kind < 2 && job->preempted_at == 0) {
        job_preempt(job);
    } else if (kind == 2 && !world->platform.refuses_requeue) {
        job_stop(job, ENDED_REQUEUED, true);
    } else if (kind == 3 && job->preempted_at == 0) {
        job_suspend(job, (double)seconds);
    } else if (kind == 4) {
        excuse_all("a job was cancelled");
        job_cancel(job);
    } else if (kind == 5) {
        signal_batch(job);
    }
}

static bool has_standby(void)
{
    EACH_JOB (job)
        if (world->scene.workers && job->phase == SIM_PENDING && job->after[0] &&
            world->jobs[job->after[0] - 1].phase == SIM_RUNNING)
            return true;
    return false;
}

static void cause_cluster_fault(long seconds)
{
    struct sim_job *job = some_running_job();
    int host = job ? job->hosts[draw(job->nodes)] : (int)(1 + draw(HOSTS - 1));
    long kind = draw(12);

    if (host == LOGIN)
        return;
    if (world->platform.refuses_requeue && !(kind == 3 && has_standby()))
        excuse_all("the site requeues nothing");
    if (kind < 3) {
        cut_host(host, world->now + (double)seconds);
    } else if (kind == 3) {
        lose_host(host, world->now + (double)seconds);
    } else if (kind == 4) {
        break_for(&world->controller_away_until, "the controller is away", seconds);
    } else if (kind == 5) {
        trace("host %d will fail its next check", host);
        world->hosts[host].faulty_checks = 1;
    } else if (kind == 6) {
        signal_some_program();
    } else if (job && controller_answers() && job->suspended_until == 0) {
        upset_job(job, seconds);
    }
}

void cause_fault(void)
{
    long seconds = 5 + draw(chance(50) ? 40 : 250);
    long kind = draw(world->scene.on_cluster ? 18 : 6);

    trouble_for((double)seconds);
    /* Time that a fault takes from such a run is not given back. */
    if ((world->scene.limit || world->scene.worker_limit) && !world->scene.resumable)
        excuse_all("a fault may use up the time of a run that is not resumable");
    if (kind == 0) {
        kill_some_process();
    } else if (kind == 1) {
        break_for(&world->disk_away_until, "the file server is away", seconds);
    } else if (kind == 2) {
        break_for(&world->disk_slow_until, "the file server is slow", seconds);
    } else if (kind == 3) {
        break_for(&world->disk_full_until, "the disk is full", seconds);
        excuse_all("the disk is full");
    } else if (kind == 4) {
        delete_live_records();
    } else if (world->scene.on_cluster) {
        cause_cluster_fault(seconds);
    } else {
        kill_all_but_a_program();
    }
}
