#include "platform/slurm/variables.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "core/script.h"
#include "os/environment.h"
#include "os/process.h"
#include "platform/slurm/script_header.h"

#define ASIDE "STINT_ASIDE_"

/* What srun reads, and would make stint's own step smaller than the job or spoil its streams. */
static const char *const of_users_steps[] = {"SRUN_*",
                                             "SLURM_NTASKS*",
                                             "SLURM_NPROCS",
                                             "SLURM_*_PER_TASK",
                                             "SLURM_CPUS_PER_GPU",
                                             "SLURM_EXACT",
                                             "SLURM_EXCLUSIVE",
                                             "SLURM_OVERLAP",
                                             "SLURM_HINT",
                                             "SLURM_THREADS_PER_CORE",
                                             "SLURM_CPU_BIND*",
                                             "SLURM_GPU_BIND",
                                             "SLURM_TRES_BIND",
                                             "SLURM_MPI_TYPE",
                                             "SLURM_DISTRIBUTION",
                                             "SLURM_CLUSTERS",
                                             "SLURM_LABELIO",
                                             "SLURM_STD*MODE",
                                             "SLURM_UNBUFFEREDIO",
                                             "SLURM_BCAST",
                                             "SLURM_SEND_LIBS",
                                             "SLURM_MEM_PER_*",
                                             NULL};

/* Enroot's hook for PyTorch images sets these as if each agent were a rank. */
#define OF_RANKS                                                                                   \
    "RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT"

static void put_aside(struct strvec *env, const char *const *patterns)
{
    AUTO_STRVEC chosen = {0};

    strvec_add_all(&chosen, strvec_words(env));
    env_keep(&chosen, patterns);
    env_remove(env, patterns, NULL);
    for (size_t i = 0; i < chosen.count; i++)
        strvec_format(env, ASIDE "%s", chosen.items[i]);
}

void slurm_variables_put_aside(struct strvec *env)
{
    env_remove(env, WORDS(ASIDE "*"), NULL);
    put_aside(env, of_users_steps);
    put_aside(env, WORDS(OF_RANKS));
    /* stint's step may state its own count, and newer releases then report that in its place. */
    if (env_get(env, "SLURM_GPUS_PER_NODE"))
        strvec_format(env, ASIDE "SLURM_GPUS_PER_NODE=%s", env_get(env, "SLURM_GPUS_PER_NODE"));
    env_set(env, ASIDE, "");
}

static void take_back(struct strvec *env)
{
    AUTO_STRVEC aside = {0};

    if (!env_get(env, ASIDE))
        return;
    for (size_t i = 0; i < env->count; i++) {
        const char *entry = text_after(env->items[i], ASIDE);
        if (entry && *entry != '=')
            strvec_add(&aside, entry);
    }
    /* srun reports the options of stint's step in these. */
    env_remove(env,
               WORDS((ASIDE "*"), "SLURM_CPU_BIND*", "SLURM_MEM_PER_*", "SLURM_MPI_TYPE",
                     "SLURM_DISTRIBUTION", "SLURM_GPUS_PER_NODE"),
               NULL);
    env_remove(env, WORDS(OF_RANKS), NULL);
    env_set_all(env, &aside);
}

static void set_each(struct strvec *env, const char *const *names, const char *value)
{
    for (; *names; names++)
        env_set(env, *names, value);
}

static long number_in(const struct strvec *env, const char *name)
{
    const char *text = env_get(env, name);
    long number = text ? strtol(text, NULL, 10) : 0;

    return number > 0 && number < 1L << 30 ? number : 0;
}

void slurm_allotment(const struct strvec *env, const struct assignment *run,
                     struct allotment *share)
{
    AUTO_STRVEC ids = {0};

    share->cpus = MAX(number_in(env, "SLURM_CPUS_ON_NODE"), share->cpus);
    long mebibytes = number_in(env, "SLURM_MEM_PER_GPU") * share->gpus;
    mebibytes = mebibytes ? mebibytes : number_in(env, "SLURM_MEM_PER_NODE");
    mebibytes = mebibytes ? mebibytes : number_in(env, "SLURM_MEM_PER_CPU") * share->cpus;
    share->memory = mebibytes < 1L << 40 ? mebibytes << 20 : 0;
    strvec_split(&ids, env_get(env, "SLURM_STEP_GPUS") ?: "", ',');
    /* Slurm names a job's GPUs only where it knows their device files. */
    if (env_get(env, "SLURM_STEP_ID") && env_get(env, "SLURM_JOB_GPUS"))
        share->missing_gpus = MAX(run->shape.gpus_per_node - (long)ids.count, 0);
}

void slurm_node_env(struct strvec *env, const struct assignment *run, const struct begin *begin)
{
    AUTO_FREE char *count = xformat("%ld", run->shape.nodes);

    take_back(env);
    if (run->shape.own_steps)
        env_set_number(env, "STINT_NODES", MAX(number_in(env, "SLURM_JOB_NUM_NODES"), 1));
    /* The program sees a job of just the nodes that have its ranks. */
    if (run->shape.spare_nodes && begin->hosts) {
        set_each(env, WORDS("SLURM_JOB_NODELIST", "SLURM_NODELIST"), begin->hosts);
        set_each(env, WORDS("SLURM_JOB_NUM_NODES", "SLURM_NNODES"), count);
    }
}

void slurm_variables_for_slot(struct strvec *env, const struct assignment *run, long cpus)
{
    long bytes;

    take_back(env);
    env_remove(env, WORDS("SLURM_TRES_PER_TASK", "SLURM_GPUS*", "SLURM_MEM_PER_NODE"), NULL);
    set_each(env, WORDS("SLURM_JOB_NODELIST", "SLURM_NODELIST", "SLURM_STEP_NODELIST"),
             env_get(env, "SLURMD_NODENAME") ? getenv("SLURMD_NODENAME") : host_name());
    set_each(env,
             WORDS("SLURM_JOB_NUM_NODES", "SLURM_NNODES", "SLURM_STEP_NUM_NODES", "SLURM_NTASKS",
                   "SLURM_NPROCS", "SLURM_STEP_NUM_TASKS", "SLURM_TASKS_PER_NODE",
                   "SLURM_STEP_TASKS_PER_NODE"),
             "1");
    set_each(env, WORDS("SLURM_PROCID", "SLURM_NODEID", "SLURM_GTIDS"), "0");
    env_set_number(env, "SLURM_CPUS_ON_NODE", cpus);
    env_set_number(env, "SLURM_JOB_CPUS_PER_NODE", cpus);
    env_set_number(env, "SLURM_CPUS_PER_TASK", MAX(cpus / run->shape.ranks_per_node, 1));
    if (size_parse(spec_mem(run->settings) ?: "", &bytes) && bytes)
        env_set_number(env, "SLURM_MEM_PER_NODE", bytes >> 20);
}

void slurm_command_env(struct strvec *env, const struct assignment *run, const struct begin *begin)
{
    AUTO_FREE char *restarts = begin->attempt > 1 ? xformat("%ld", begin->attempt - 1) : NULL;

    /* So that a program's own srun does not wait for the step that it runs in. */
    env_set(env, "SLURM_OVERLAP", "1");
    /* The job's own count says nothing of a run that shares it. */
    if (settings_in_workers(run->settings))
        env_set(env, "SLURM_RESTART_COUNT", restarts);
    /* PMIx would otherwise share its tables through Slurm's own folder, which is not mounted. */
    if (spec_container(run->settings) && !env_get(env, "PMIX_MCA_gds"))
        env_set(env, "PMIX_MCA_gds", "hash");
}

/* By this name, that of `srun --pty bash`, Lightning knows to start a process for each GPU. */
void slurm_terminal_env(struct strvec *env)
{
    env_set(env, "SLURM_JOB_NAME", "bash");
}

/* Lightning and JAX read these, and must see a task for each rank, not one for each node. */
void slurm_rank_env(struct strvec *env, const struct assignment *run, long node, long local_rank)
{
    const struct shape *shape = &run->shape;
    AUTO_FREE char *layout = shape->nodes > 1
                                 ? xformat("%ld(x%ld)", shape->ranks_per_node, shape->nodes)
                                 : xformat("%ld", shape->ranks_per_node);
    AUTO_STRBUF neighbours = {0};

    env_set_number(env, "SLURM_PROCID", node * shape->ranks_per_node + local_rank);
    env_set_number(env, "SLURM_LOCALID", local_rank);
    for (const char *const *name = WORDS("SLURM_NTASKS", "SLURM_NPROCS", "SLURM_STEP_NUM_TASKS");
         *name; name++)
        env_set_number(env, *name, shape->nodes * shape->ranks_per_node);
    env_set_number(env, "SLURM_NTASKS_PER_NODE", shape->ranks_per_node);
    env_set(env, "SLURM_TASKS_PER_NODE", layout);
    env_set(env, "SLURM_STEP_TASKS_PER_NODE", layout);
    for (long i = 0; i < shape->ranks_per_node; i++)
        strbuf_format(&neighbours, "%s%ld", i ? "," : "", node * shape->ranks_per_node + i);
    env_set(env, "SLURM_GTIDS", neighbours.data);
    if (!env_get(env, "SLURM_DISTRIBUTION"))
        env_set(env, "SLURM_DISTRIBUTION", shape->ranks_per_node > 1 ? "block" : "cyclic");
    /* Slurm's own count may be higher, as where memory comes only with CPUs. */
    if (number_in(env, "SLURM_CPUS_PER_TASK") < shape->cpus_per_rank) {
        env_set_number(env, "SLURM_CPUS_PER_TASK", shape->cpus_per_rank);
        /* From 23.11 on, the program's own srun dies if the two differ. */
        env_set(env, "SLURM_TRES_PER_TASK", NULL);
    }
}

/* Of --export=ALL,NAME=VALUE. */
static void export_assignments(const char *list, struct strvec *env)
{
    AUTO_STRVEC items = {0};

    strvec_split(&items, list, ',');
    for (size_t i = 0; i < items.count; i++) {
        char *value = items.items[i];
        const char *name = strsep(&value, "=");
        if (value)
            env_set(env, name, value);
    }
}

/* The ids are numbers, since scripts compute ports from them, but too large to name a real job. */
static void imitate_job(struct strvec *env, const struct assignment *run, long restarts)
{
    const json_t *script = spec_script(run->settings);
    AUTO_FREE char *job = xformat("9%03ld%07ld", run->plan->id, run->index);
    AUTO_FREE char *array = xformat("9%03ld%07d", run->plan->id, 0);
    AUTO_FREE char *tasks = xformat("%ld", json_get_long(script, "tasks_per_node"));

    env_remove(env, WORDS("SLURM_*"), WORDS("SLURM_CONF", ARRAY_PARAMETER));
    set_each(env, WORDS("SLURM_JOB_ID", "SLURM_JOBID"), job);
    set_each(env, WORDS("SLURM_JOB_NODELIST", "SLURM_NODELIST", "SLURMD_NODENAME"), host_name());
    set_each(env, WORDS("SLURM_JOB_NUM_NODES", "SLURM_NNODES"), "1");
    set_each(env, WORDS("SLURM_NTASKS", "SLURM_NPROCS", "SLURM_NTASKS_PER_NODE"), tasks);
    set_each(env, WORDS("SLURM_PROCID", "SLURM_LOCALID", "SLURM_NODEID"), "0");
    env_set(env, "SLURM_JOB_NAME", spec_job_name(run->settings));
    if (json_object_get(script, "array"))
        env_set(env, "SLURM_ARRAY_JOB_ID", array);
    AUTO_FREE char *cpus =
        xformat("%ld", json_get_long(script, "tasks_per_node") * MAX(run->shape.cpus_per_rank, 1));
    set_each(env, WORDS("SLURM_CPUS_ON_NODE", "SLURM_JOB_CPUS_PER_NODE"), cpus);
    export_assignments(json_get_text_or(script, "export", ""), env);
    if (run->shape.cpus_per_rank)
        env_set_number(env, "SLURM_CPUS_PER_TASK", run->shape.cpus_per_rank);
    if (restarts)
        env_set_number(env, "SLURM_RESTART_COUNT", restarts);
}

/* A resumed part of an array must divide the work as the whole did. */
static void restore_array(const json_t *array, struct strvec *env)
{
    AUTO_FREE char *job = xstrdup(env_get(env, "SLURM_JOB_ID"));

    env_set_number(env, "SLURM_ARRAY_TASK_COUNT", json_get_long(array, "count"));
    env_set_number(env, "SLURM_ARRAY_TASK_MIN", json_get_long(array, "min"));
    env_set_number(env, "SLURM_ARRAY_TASK_MAX", json_get_long(array, "max"));
    env_set_number(env, "SLURM_ARRAY_TASK_STEP", json_get_long(array, "step"));
    if (!env_get(env, "SLURM_ARRAY_JOB_ID"))
        env_set(env, "SLURM_ARRAY_JOB_ID", job);
}

void slurm_variables_for_script(struct strvec *env, const struct assignment *run, long attempt)
{
    const json_t *array = json_object_get(spec_script(run->settings), "array");
    AUTO_FREE char *submit_dir = plan_submit_folder(run->plan);

    if (!script_is_at_home(run->settings))
        imitate_job(env, run, attempt - 1);
    if (array)
        restore_array(array, env);
    env_set(env, "SLURM_SUBMIT_DIR",
            json_get_text_or(spec_script(run->settings), "submit_dir", submit_dir));
}
