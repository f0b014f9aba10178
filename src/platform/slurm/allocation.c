#include "platform/slurm/allocation.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "jobs/batch_system.h"
#include "jobs/lease.h"
#include "node/node.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/process.h"
#include "os/spawn.h"
#include "platform/slurm/pyxis.h"
#include "platform/slurm/rank_bindings.h"
#include "platform/slurm/sbatch.h"
#include "platform/slurm/stale_steps.h"
#include "platform/slurm/standby.h"
#include "platform/slurm/step.h"
#include "plugins/container/layer.h"
#include "store/records.h"

enum {
    USUAL_KILL_WAIT = 30
};

static void step_words(const struct assignment *run, enum step_claim claim, struct strvec *argv,
                       struct strvec *env)
{
    slurm_step_environment(env);
    slurm_step_words(run->settings, run->shape.nodes,
                     platform_of(run->settings)->is_enclosing ? STEP_BESIDE : claim, argv);
    strvec_add_all(argv, WORDS("--input=all", "--kill-on-bad-exit=1", "--wait=0"));
    if (run->shape.hosts)
        strvec_format(argv, "--nodelist=%s", run->shape.hosts);
}

static void step(const struct assignment *run, struct strvec *argv, struct strvec *env)
{
    step_words(run, STEP_BESIDE, argv, env);
}

void slurm_worker_step(const struct assignment *request, struct strvec *argv, struct strvec *env)
{
    step_words(request, STEP_TAKES_JOB, argv, env);
}

static long own_node(const struct assignment *run)
{
    return run->shape.own_steps ? 0 : env_own_number("SLURM_PROCID", 0);
}

static int act_as_agent(void *run)
{
    return node_main(run, own_node(run), STDIN_FILENO, STDOUT_FILENO);
}

/* One srun carries every agent. */
static pid_t launch(const struct allocation *self, struct assignment *run, long number, int in,
                    int out, struct error *err)
{
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC env = {0};

    (void)number;
    if (run->shape.own_steps) {
        pid_t pid = fork_with_streams(in, out, err);
        if (pid == 0)
            _exit(slurm_guard_agent(run, NULL));
        return pid;
    }
    bool is_taken = self->has_stale_step && !slurm_steps_are_gone(self->place.job.job_id);
    step_words(run, is_taken ? STEP_BESIDE : STEP_TAKES_JOB, &argv, &env);
    if (container_step_words(run, own_program(), &argv, err) < 0)
        return -1;
    pyxis_environment(run, &env);
    assignment_words(run, "internal-agent", &argv);
    strvec_add(&argv, run->lease);
    return spawn(
        &(struct spawn){
            .argv = strvec_words(&argv), .env = &env, .in = in, .out = out, .err = STDIO_INHERIT},
        err);
}

long slurm_own_element(void)
{
    return env_own_number("SLURM_ARRAY_TASK_ID", -1);
}

char *slurm_own_job_id(void)
{
    const char *array = env_own("SLURM_ARRAY_JOB_ID");

    return array && slurm_own_element() >= 0 ? xformat("%s_%ld", array, slurm_own_element())
                                             : xstrdup(env_own("SLURM_JOB_ID"));
}

/* The batches of a round all go to one cluster. */
static const struct batch *batch_on_cluster(const struct journal *journal, long round_number)
{
    const struct entry *round = journal ? &journal->entries[round_number - 1] : NULL;

    for (size_t i = 0; round && i < round->batch_count; i++)
        if (round->batches[i].job.cluster)
            return &round->batches[i];
    return NULL;
}

int slurm_guard_agent(struct assignment *run, const struct journal *journal)
{
    AUTO_FREE char *job_id = slurm_own_job_id();
    const struct batch *batch = batch_on_cluster(journal, run->round);

    return lease_guard(
        &(struct allocation){.place.job.job_id = job_id,
                             .scheduler = &slurm_platform,
                             .site = batch ? batch->site : (struct site_habits){0},
                             .warning_signal = settings_warning_signal(run->settings),
                             .own_step = run->shape.spare_nodes ? env_own("SLURM_STEP_ID") : NULL},
        (struct lease){run->records, run->lease, run, own_node(run)}, act_as_agent, run);
}

/* Where MaxMemPerCPU has raised a task's CPUs, 26.05 sets two counts, and srun then refuses. */
static void reconcile_cpu_counts(void)
{
    const char *cpus = env_own("SLURM_CPUS_PER_TASK");
    const char *asked = text_after(env_own("SLURM_TRES_PER_TASK") ?: "", "cpu=");

    if (!cpus || !asked)
        return;
    AUTO_FREE char *given = xformat("cpu=%s%s", cpus, asked + strcspn(asked, ","));
    setenv("SLURM_TRES_PER_TASK", given, true);
}

int slurm_enter(struct allocation *self, struct assignment *run, const struct journal *journal,
                const struct grant *grant, struct error *err)
{
    const struct batch *batch = batch_on_cluster(journal, run->round);
    AUTO_FREE char *folder = records_folder(run->plan, 0);
    struct job *job = &self->place.job;

    (void)grant;
    reconcile_cpu_counts();
    *self = (struct allocation){
        .place.job = {.backend = "slurm", .cluster = env_own("SLURM_CLUSTER_NAME")},
        .place.plain_job_id = env_own("SLURM_JOB_ID"),
        .place.partition = env_own("SLURM_JOB_PARTITION"),
        .host_list = env_own("SLURM_JOB_NODELIST"),
        .own_host = env_own("SLURMD_NODENAME"),
        .nodes_on_machine = 1,
        .launches = 1,
        .launch = launch,
        .step = step,
        .warning_signal = settings_warning_signal(run->settings),
        .binding_steps = slurm_binding_steps,
        .scheduler = &slurm_platform,
        .kill_wait = USUAL_KILL_WAIT};
    job->job_id = allocation_keep(self, slurm_own_job_id());
    if (!job->job_id || !self->host_list || !hostlist_expand(&self->place.hosts, self->host_list) ||
        (long)self->place.hosts.count < run->shape.nodes)
        return error_set(err, "this is not a Slurm job of %ld node%s", run->shape.nodes,
                         plural(run->shape.nodes));
    if (batch) {
        job->cluster = allocation_keep(self, xstrdup(batch->job.cluster));
        self->kill_wait = (double)batch->kill_wait;
        self->site = batch->site;
        self->site.mpi = allocation_keep(self, xstrdup(batch->site.mpi ?: "none"));
    }
    self->log = allocation_keep(self, job_log_path("slurm", folder, job->job_id));
    self->place.log_start = file_size(self->log);
    /* Slurm made it under the user's umask, and what it says decides whether the run continues. */
    chmod(self->log, 0644);
    if (run->shape.spare_nodes)
        slurm_standby_start(self, run);
    return 0;
}
