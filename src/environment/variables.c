#include "environment/variables.h"

#include "environment/python_hook.h"
#include "metrics/metrics.h"
#include "model/script.h"
#include "model/template.h"
#include "os/environment.h"
#include "os/process.h"
#include "store/records.h"

static void set_owned(struct strvec *env, const char *name, char *value)
{
    env_set(env, name, value);
    string_replace(&value, NULL);
}

static long count_gpus(const struct strvec *env, const struct assignment *run)
{
    const char *visible = env_get(env, "CUDA_VISIBLE_DEVICES");
    AUTO_STRVEC ids = {0};

    if (run->shape.gpus_per_node >= 0 && !settings_on_slurm(run->settings))
        return run->shape.gpus_per_node;
    strvec_split(&ids, visible ? visible : "", ',');
    if (strvec_has(&ids, "NoDevFiles") || strvec_has(&ids, "-1") || !ids.count)
        return MAX(run->shape.gpus_per_node, 0);
    return (long)ids.count;
}

void variables_for_node(struct strvec *env, const struct assignment *run, const struct begin *begin,
                        long node)
{
    long attempt = begin->attempt;

    assignment_export(run, env);
    env_set(env, "PWD", run->cwd);
    env_set_number(env, "STINT_ATTEMPT", attempt);
    env_set_number(env, "STINT_NODES", run->shape.nodes);
    if (begin->deadline)
        env_set_number(env, "STINT_DEADLINE", begin->deadline);
    set_owned(env, "STINT_STOP_FILE", attempt_path(run->records, attempt, "stop"));
    set_owned(env, "STINT_CONTINUE_FILE", assignment_continue_file(run));
    set_owned(env, "STINT_METRICS_FILE", metrics_path(run->records));
    if (begin->gpus.count)
        env_set(env, "CUDA_VISIBLE_DEVICES",
                (size_t)node < begin->gpus.count ? begin->gpus.items[node] : "");
    env_set_number(env, "STINT_GPUS", count_gpus(env, run));
}

void variables_from_settings(struct strvec *env, const struct assignment *run)
{
    const char *name;
    json_t *value;

    json_object_foreach (json_object_get(run->settings, "env"), name, value)
        if (json_is_string(value))
            set_owned(env, name, template_expand(json_string_value(value), run->params, env, NULL));
}

/* 0 where the program has the machine to itself, and may choose. */
static long thread_share(const struct assignment *run, const struct begin *begin)
{
    long sharers = MAX(begin->nodes_on_machine, 1) * run->shape.ranks_per_node;
    bool on_slurm = settings_on_slurm(run->settings);
    long cpus = on_slurm ? env_own_number("SLURM_CPUS_ON_NODE", cpu_count()) : cpu_count();

    if (run->shape.cpus_per_rank)
        return run->shape.cpus_per_rank;
    return sharers > 1 || on_slurm ? MAX(cpus / sharers, 1) : 0;
}

void variables_after_setup(struct strvec *env, const struct assignment *run,
                           const struct begin *begin)
{
    bool is_script = settings_script(run->settings);
    long threads = is_script ? 0 : thread_share(run, begin);

    if (threads && !env_get(env, "OMP_NUM_THREADS"))
        env_set_number(env, "OMP_NUM_THREADS", threads);
    if (!env_get(env, "PYTHONUNBUFFERED"))
        env_set(env, "PYTHONUNBUFFERED", "1");
    if (plan_snapshot(run->plan))
        python_hook_enable(env);
    /* So that a program's own srun does not wait for the step that it runs in. */
    if (settings_on_slurm(run->settings) && !is_script)
        env_set(env, "SLURM_OVERLAP", "1");
}

/* Lightning and JAX read these, and must see a task for each rank, not one for each node. */
static void set_slurm_layout(struct strvec *env, const struct shape *shape, long node,
                             long local_rank)
{
    AUTO_FREE char *layout = shape->nodes > 1
                                 ? xformat("%ld(x%ld)", shape->ranks_per_node, shape->nodes)
                                 : xformat("%ld", shape->ranks_per_node);

    env_set_number(env, "SLURM_PROCID", node * shape->ranks_per_node + local_rank);
    env_set_number(env, "SLURM_LOCALID", local_rank);
    for (const char *const *name = WORDS("SLURM_NTASKS", "SLURM_NPROCS", "SLURM_STEP_NUM_TASKS");
         *name; name++)
        env_set_number(env, *name, shape->nodes * shape->ranks_per_node);
    env_set_number(env, "SLURM_NTASKS_PER_NODE", shape->ranks_per_node);
    env_set(env, "SLURM_TASKS_PER_NODE", layout);
    env_set(env, "SLURM_STEP_TASKS_PER_NODE", layout);
    if (shape->cpus_per_rank)
        env_set_number(env, "SLURM_CPUS_PER_TASK", shape->cpus_per_rank);
    /* It has the agent's count, and from 23.11 on the program's own srun dies if the two differ. */
    env_set(env, "SLURM_TRES_PER_TASK", NULL);
}

void variables_for_rank(struct strvec *env, const struct assignment *run, const struct start *start,
                        long node, long local_rank)
{
    const struct shape *shape = &run->shape;

    if (!shape->distributed)
        return;
    env_set_number(env, "RANK", node * shape->ranks_per_node + local_rank);
    env_set_number(env, "LOCAL_RANK", local_rank);
    env_set_number(env, "WORLD_SIZE", shape->nodes * shape->ranks_per_node);
    env_set_number(env, "LOCAL_WORLD_SIZE", shape->ranks_per_node);
    env_set_number(env, "GROUP_RANK", node);
    env_set_number(env, "NODE_RANK", node);
    env_set(env, "MASTER_ADDR", start->master);
    env_set_number(env, "MASTER_PORT", start->port);
    /* With this set, Lightning installs no handler for the warning. */
    env_set(env, "TORCHELASTIC_RUN_ID", NULL);
    if (settings_on_slurm(run->settings))
        set_slurm_layout(env, shape, node, local_rank);
    else
        env_remove(env, WORDS("SLURM_NTASKS*", "SLURM_PROCID", "SLURM_LOCALID"), NULL);
}
