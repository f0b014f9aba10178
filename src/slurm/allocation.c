#include "slurm/allocation.h"

#include <sys/stat.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "container/layer.h"
#include "node/node.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/process.h"
#include "slurm/command.h"
#include "slurm/job.h"
#include "slurm/queue.h"
#include "slurm/resubmission.h"
#include "slurm/sbatch.h"
#include "store/records.h"

enum {
    USUAL_KILL_WAIT = 30,
    NODE_TIMEOUT = 15
};

/* Less the user's defaults that would change a step. */
static void step_environment(struct strvec *env)
{
    env_inherit(env);
    env_remove(env,
               WORDS("SRUN_*", "SLURM_NTASKS*", "SLURM_NPROCS", "SLURM_CPUS_PER_TASK",
                     "SLURM_TRES_PER_TASK"),
               NULL);
}

static void step(const struct shape *shape, struct strvec *argv, struct strvec *env)
{
    step_environment(env);
    strvec_add_all(argv,
                   WORDS("srun", "--ntasks-per-node=1", "--overlap", "--export=ALL", "--input=all",
                         "--mpi=none", "--cpu-bind=none", "--kill-on-bad-exit=1", "--wait=0"));
    strvec_format(argv, "--nodes=%ld", shape->nodes);
    strvec_format(argv, "--ntasks=%ld", shape->nodes);
    /* Only some versions pass the job's count on. With none given, the step has all the job's. */
    if (shape->cpus_per_rank)
        strvec_format(argv, "--cpus-per-task=%ld", shape->cpus_per_rank * shape->ranks_per_node);
}

/* One srun carries every agent. */
static pid_t launch(const struct allocation *self, struct assignment *run, long number, int in,
                    int out, struct error *err)
{
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC env = {0};

    if (run->shape.own_steps)
        return node_fork(run, number, in, out, err);
    self->step(&run->shape, &argv, &env);
    if (container_step_words(run, own_program(), &argv, err) < 0)
        return -1;
    assignment_words(run, "internal-agent", &argv);
    return spawn(
        &(struct spawn){
            .argv = strvec_words(&argv), .env = &env, .in = in, .out = out, .err = STDIO_INHERIT},
        err);
}

static char *last_words(const struct allocation *self)
{
    return text_trim(file_read_tail(self->log, 300));
}

/* Starting a step there tells long before Slurm gives the node up. */
static bool node_is_lost(const char *host, bool given_up)
{
    AUTO_STRVEC env = {0};
    AUTO_RESULT result = {0};
    const char *const *argv = WORDS("srun", "--overlap", "--nodes=1", "--ntasks=1", "--mpi=none",
                                    "--nodelist", host, "true");

    step_environment(&env);
    if (!given_up)
        return command_run(&(struct command){.argv = argv, .env = &env, .timeout = NODE_TIMEOUT},
                           &result, NULL) < 0;
    slurm_run(WORDS("scontrol", "--oneliner", "show", "node", host), 2, &result, NULL);
    AUTO_FREE char *state = slurm_field(strbuf_text(&result.out), "State");
    return state && text_contains_any(state, WORDS("DOWN", "NOT_RESPONDING", "FAIL", "*"));
}

static enum dispatch_result submit_successor(const struct allocation *self,
                                             const struct assignment *run, const char *token,
                                             const char *avoided, char **job_id, struct error *err)
{
    AUTO_JSON *settings = json_deep_copy(run->settings);
    AUTO_FREE char *folder = records_folder(run->plan, 0);
    AUTO_STRVEC command = {0};
    AUTO_STRVEC after = {0};

    json_set_text(settings, "exclude", avoided);
    /* What a script waited for is past, and from 23.02 on Slurm refuses an id that is purged. */
    json_object_del((json_t *)settings_script(settings), "dependency");
    assignment_words(run, "internal-supervise", &command);
    strvec_add(&after, self->place.job.job_id);
    struct dispatch dispatch = {.settings = settings,
                                .token = token,
                                .command = strvec_words(&command),
                                .log_folder = folder,
                                .count = 1,
                                .after = &after};
    return sbatch_submit(&dispatch, job_id, err);
}

static const struct scheduler slurm = {
    .title = "Slurm",
    .cancel_command = "scancel",
    .launch_command = "srun",
    .ask = slurm_probe,
    .ended_by = slurm_log_cause,
    .saw_out_of_memory = slurm_log_shows_oom,
    .last_words = last_words,
    .node_is_lost = node_is_lost,
    .requeue = slurm_requeue,
    .avoid_nodes = slurm_exclude_nodes,
    .could_start = sbatch_could_start,
    .submit_successor = submit_successor,
    .find_token = slurm_find_token,
    .find_resubmission = slurm_find_resubmission,
    .cancel = slurm_cancel_job,
    .repoint = slurm_repoint,
};

long slurm_own_element(void)
{
    return env_own_number("SLURM_ARRAY_TASK_ID", -1);
}

int slurm_open_allocation(struct allocation *self, struct assignment *run,
                          const struct journal *journal, const struct grant *grant,
                          struct error *err)
{
    const struct entry *round = &journal->entries[run->round - 1];
    const char *array = slurm_own_element() < 0 ? NULL : env_own("SLURM_ARRAY_JOB_ID");
    AUTO_FREE char *folder = records_folder(run->plan, 0);
    struct job *job = &self->place.job;

    (void)grant;
    *self = (struct allocation){.place.job = {"slurm", env_own("SLURM_CLUSTER_NAME")},
                                .place.plain_job_id = env_own("SLURM_JOB_ID"),
                                .place.partition = env_own("SLURM_JOB_PARTITION"),
                                .host_list = env_own("SLURM_JOB_NODELIST"),
                                .own_host = env_own("SLURMD_NODENAME"),
                                .nodes_on_machine = 1,
                                .launches = 1,
                                .launch = launch,
                                .step = step,
                                .scheduler = &slurm,
                                .kill_wait = USUAL_KILL_WAIT};
    /* The plain id of one element of an array can mean all of them. */
    job->job_id = array ? allocation_keep(self, xformat("%s_%ld", array, slurm_own_element()))
                        : self->place.plain_job_id;
    if (!job->job_id || !self->host_list || !hostlist_expand(&self->place.hosts, self->host_list) ||
        (long)self->place.hosts.count < run->shape.nodes)
        return error_set(err, "this is not a Slurm job of %ld node%s", run->shape.nodes,
                         plural(run->shape.nodes));
    for (size_t i = round->batch_count; i-- > 0;) {
        if (round->batches[i].job.cluster) {
            job->cluster = allocation_keep(self, xstrdup(round->batches[i].job.cluster));
            self->kill_wait = (double)round->batches[i].kill_wait;
        }
    }
    self->log = allocation_keep(self, slurm_log_path(folder, job->job_id));
    self->place.log_start = file_size(self->log);
    /* Slurm made it under the user's umask, and what it says decides whether the run continues. */
    chmod(self->log, 0644);
    return 0;
}
