#include "plugins/environment/variables.h"

#include "base/text.h"
#include "core/template.h"
#include "os/environment.h"
#include "os/path.h"
#include "os/process.h"
#include "plugins/environment/gpus.h"
#include "plugins/environment/python_hook.h"
#include "plugins/environment/trainer.h"
#include "plugins/metrics/metrics.h"
#include "store/records.h"

static void set_owned(struct strvec *env, const char *name, char *value)
{
    env_set(env, name, value);
    string_replace(&value, NULL);
}

static long count_gpus(const struct strvec *env, const struct assignment *run)
{
    const char *visible = gpus_visible(env);
    AUTO_STRVEC ids = {0};

    if (run->shape.gpus_per_node >= 0 && !platform_of(run->settings)->is_cluster)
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
    set_owned(env, "PWD", path_normalize(run->cwd));
    env_set_number(env, "STINT_ATTEMPT", attempt);
    env_set_number(env, "STINT_NODES", run->shape.nodes);
    if (platform_of(run->settings)->node_env)
        platform_of(run->settings)->node_env(env, run, begin);
    if (begin->deadline)
        env_set_number(env, "STINT_DEADLINE", begin->deadline);
    set_owned(env, "STINT_STOP_FILE", attempt_path(run->records, attempt, ATTEMPT_STOP));
    set_owned(env, "STINT_CONTINUE_FILE", assignment_continue_file(run));
    set_owned(env, "STINT_METRICS_FILE", metrics_path(run->records));
    env_set(env, "STINT_CHECKPOINT", begin->checkpoint);
    if (begin->gpus.count)
        gpus_assign(env, (size_t)node < begin->gpus.count ? begin->gpus.items[node] : "");
    env_set_number(env, "STINT_GPUS", count_gpus(env, run));
    if (run->shape.gpu_share)
        set_owned(env, "STINT_GPU_SHARE", xformat("%g", (double)run->shape.gpu_share / WHOLE_GPU));
}

void variables_from_settings(struct strvec *env, const struct assignment *run)
{
    const char *name;
    json_t *value;

    json_object_foreach (spec_env(run->settings), name, value)
        if (json_is_string(value))
            set_owned(env, name, template_expand(json_string_value(value), run->params, env, NULL));
}

static void offer(struct strvec *env, const char *name, const char *value)
{
    if (!env_get(env, name))
        env_set(env, name, value);
}

void variables_after_setup(struct strvec *env, const struct assignment *run)
{
    offer(env, "PYTHONUNBUFFERED", "1");
    /* JAX and TensorFlow would take most of the GPU's memory at once. */
    if (run->shape.gpu_share) {
        offer(env, "XLA_PYTHON_CLIENT_PREALLOCATE", "false");
        offer(env, "TF_FORCE_GPU_ALLOW_GROWTH", "true");
    }
    python_hook_enable(env, run);
}

struct allotment variables_allotment(const struct strvec *env, const struct assignment *run)
{
    struct allotment share = {.cpus = run->shape.cpus_per_rank * run->shape.ranks_per_node};

    number_parse(env_get(env, "STINT_GPUS") ?: "0", &share.gpus);
    if (platform_of(run->settings)->allotment)
        platform_of(run->settings)->allotment(env, run, &share);
    return share;
}

void variables_for_command(struct strvec *env, const struct assignment *run,
                           const struct begin *begin, long workers)
{
    long sharers = MAX(begin->nodes_on_machine, 1) * run->shape.ranks_per_node;
    long allotted = variables_allotment(env, run).cpus;
    long share = run->shape.cpus_per_rank ?: (allotted ? allotted : cpu_count()) / sharers;

    /* A program that has the machine to itself may choose. */
    if ((allotted || sharers > 1) && !env_get(env, "OMP_NUM_THREADS"))
        env_set_number(env, "OMP_NUM_THREADS", MAX(share / MAX(workers, 1), 1));
    if (platform_of(run->settings)->command_env)
        platform_of(run->settings)->command_env(env, run, begin);
}

static void offer_number(struct strvec *env, const char *name, long value)
{
    if (!*(env_get(env, name) ?: ""))
        env_set_number(env, name, value);
}

const char *variables_pinned_rank(const struct strvec *env, const struct shape *shape)
{
    if (shape->nodes * shape->ranks_per_node > 1 && *(env_get(env, "RANK") ?: ""))
        return "RANK";
    return shape->ranks_per_node > 1 && *(env_get(env, "LOCAL_RANK") ?: "") ? "LOCAL_RANK" : NULL;
}

void variables_for_meeting(struct strvec *env, const struct start *start, long node)
{
    offer_number(env, "NODE_RANK", node);
    offer_number(env, "MASTER_PORT", start->port);
    if (!*(env_get(env, "MASTER_ADDR") ?: ""))
        env_set(env, "MASTER_ADDR", start->master);
}

void variables_for_rank(struct strvec *env, const struct assignment *run, const struct start *start,
                        long node, long local_rank)
{
    const struct platform *platform = platform_of(run->settings);
    const struct shape *shape = &run->shape;

    if (start->step != STEP_PREFLIGHT && !start->trial)
        trainer_variables(env, run, node * shape->ranks_per_node + local_rank);
    /* In the job of another, frameworks would go by that job's tasks. */
    EACH_PLATFORM (other)
        if (shape->distributed && other->variables.ranks && other->rank_env != platform->rank_env)
            env_remove(env, other->variables.ranks, NULL);
    if (platform->rank_env)
        platform->rank_env(env, run, node, local_rank);
    /* JAX and Lightning would take theirs from the job's id, which the runs of a worker share. */
    if (start->port && platform->is_cluster)
        offer_number(env, "JAX_COORDINATOR_PORT", start->port + 1);
    if (start->port && settings_in_workers(run->settings))
        offer_number(env, "MASTER_PORT", start->port);
    if (!shape->distributed)
        return;
    offer_number(env, "RANK", node * shape->ranks_per_node + local_rank);
    offer_number(env, "LOCAL_RANK", local_rank);
    offer_number(env, "WORLD_SIZE", shape->nodes * shape->ranks_per_node);
    offer_number(env, "LOCAL_WORLD_SIZE", shape->ranks_per_node);
    offer_number(env, "GROUP_RANK", node);
    variables_for_meeting(env, start, node);
    /* With this set, Lightning installs no handler for the warning. */
    env_set(env, "TORCHELASTIC_RUN_ID", NULL);
}
