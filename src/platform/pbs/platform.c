/* OpenPBS and PBS Professional as a platform. They cannot hold one element of an array, nor
 * requeue. */
#include "platform/pbs/allocation.h"
#include "platform/pbs/client.h"
#include "platform/pbs/queue.h"
#include "platform/pbs/request.h"
#include "platform/pbs/script.h"
#include "platform/pbs/site.h"
#include "platform/pbs/streams.h"
#include "platform/pbs/submit.h"
#include "platform/qsub/options.h"
#include "platform/wrapper/inside.h"
#include "platform/wrapper/outside.h"

enum {
    USUAL_MAX_ARRAY_SIZE = 10000
};

static const char *cluster_name(const struct scheduler_cache *answers)
{
    (void)answers;
    return pbs_server();
}

static bool could_start(struct scheduler_cache *answers, const json_t *settings)
{
    return pbs_check(answers, settings, NULL) == 0;
}

/* A site with a lower limit says so, and then gets smaller arrays. */
static long largest_batch(const struct scheduler_cache *answers)
{
    (void)answers;
    return USUAL_MAX_ARRAY_SIZE;
}

static const char *const own_variables[] = {"PBS_*", NULL};
static const char *const site_variables[] = {"PBS_CONF_FILE", "PBS_SERVER", "PBS_DEFAULT", NULL};

const struct platform pbs_platform = {
    .name = "pbs",
    .title = "PBS",
    .is_cluster = true,
    .lacks_element_dependencies = true,
    .lacks_sparse_arrays = true,
    .found_by = "pbs_rstat", /* Torque has pbsnodes too. */
    .submit_command = "qsub",
    .query_command = "qstat -f",
    .cancel_command = "qdel",
    .launch_command = "pbs_tmrsh",
    .element_marks = {"[", "]"},
    .scripts = &pbs_scripts,
    .variables = {.job_id = "PBS_JOBID", .all = own_variables, .site = site_variables},
    .check_option = qsub_check_option,
#ifndef STINT_CLIENT
    .check = pbs_check,
    .submit = pbs_submit,
    .query = pbs_query,
    .cancel = pbs_cancel,
    .enter = pbs_enter,
    .poll = pbs_poll,
    .ended_by = wrapped_ended_by,
    .node_is_lost = pbs_node_is_lost,
    .worker_step = wrapped_worker_step,
    .request = pbs_request,
    .largest_batch = largest_batch,
    .own_element = pbs_own_element,
    .cluster_name = cluster_name,
    .could_start = could_start,
    .longest_time = pbs_longest_time,
    .describe = pbs_describe,
    .hand_over = pbs_hand_over,
    .info = pbs_info,
    .in_new_job = pbs_in_new_job,
    .in_job = wrapped_in_job,
    .slot_env = pbs_slot_env,
    .agent_main = wrapped_agent_main,
    .helper_main = streams_main,
    .wrapping = &pbs_wrapping,
#endif
};
