/* Grid Engine as a platform. */
#include "os/environment.h"
#include "platform/gridengine/allocation.h"
#include "platform/gridengine/client.h"
#include "platform/gridengine/queue.h"
#include "platform/gridengine/request.h"
#include "platform/gridengine/script.h"
#include "platform/gridengine/site.h"
#include "platform/gridengine/submit.h"
#include "platform/qsub/options.h"
#include "platform/wrapper/inside.h"
#include "platform/wrapper/outside.h"

enum {
    USUAL_MOST_TASKS = 75000
};

static int check(struct scheduler_cache *answers, const json_t *settings, struct error *err)
{
    (void)answers;
    return request_verify(settings, err);
}

static const char *cluster_name(const struct scheduler_cache *answers)
{
    (void)answers;
    return grid_cluster();
}

static bool could_start(struct scheduler_cache *answers, const json_t *settings)
{
    return check(answers, settings, NULL) == 0;
}

static void request(const json_t *settings, struct strvec *words)
{
    request_words(settings, FOR_QSUB, words, NULL);
}

/* A site with a lower limit says so, and then gets smaller arrays. */
static long largest_batch(const struct scheduler_cache *answers)
{
    (void)answers;
    return USUAL_MOST_TASKS;
}

static long longest_time(const struct scheduler_cache *answers, const json_t *settings)
{
    (void)answers;
    return site_time_limit(spec_partition(settings));
}

static void slot_env(struct strvec *env, const struct assignment *run, long cpus)
{
    (void)run;
    env_set_number(env, "NSLOTS", cpus);
    env_set_number(env, "NHOSTS", 1);
    env_set(env, "PE_HOSTFILE", NULL);
}

static const char *const own_variables[] = {"SGE_*", NULL};
static const char *const site_variables[] = {"SGE_ROOT", "SGE_CELL", "SGE_QMASTER_PORT",
                                             "SGE_EXECD_PORT", NULL};

const struct platform gridengine_platform = {
    .name = "gridengine",
    .title = "Grid Engine",
    .is_cluster = true,
    .lacks_element_dependencies = true,
    .lacks_sparse_arrays = true,
    .found_by = "qconf",
    .submit_command = "qsub",
    .hold_option = "-h",
    .query_command = "qstat -j",
    .cancel_command = "qdel",
    .launch_command = "qrsh",
    .element_marks = {".", ""},
    .scripts = &grid_scripts,
    .variables = {.job_id = "JOB_ID",
                  .node_name = "HOSTNAME",
                  .all = own_variables,
                  .site = site_variables},
    .check_option = qsub_check_option,
#ifndef STINT_CLIENT
    .check = check,
    .submit = grid_submit,
    .query = queue_query,
    .cancel = queue_cancel,
    .enter = grid_enter,
    .poll = grid_poll,
    .ended_by = wrapped_ended_by,
    .node_is_lost = grid_node_is_lost,
    .worker_step = wrapped_worker_step,
    .request = request,
    .largest_batch = largest_batch,
    .own_element = grid_own_element,
    .cluster_name = cluster_name,
    .could_start = could_start,
    .longest_time = longest_time,
    .describe = grid_describe,
    .hold = queue_hold,
    .requeue = grid_requeue,
    .requeue_status = REQUEUE_STATUS,
    .hand_over = grid_hand_over,
    .info = site_info,
    .submit_probe = grid_submit_probe,
    .in_new_job = grid_in_new_job,
    .in_job = wrapped_in_job,
    .slot_env = slot_env,
    .agent_main = wrapped_agent_main,
    .wrapping = &grid_wrapping,
#endif
};
