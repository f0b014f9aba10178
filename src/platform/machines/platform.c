/* Machines with sshd and a shared folder, and no scheduler. Each gets a worker. */
#include "base/text.h"
#include "core/spec.h"
#include "platform/machines/allocation.h"
#include "platform/machines/jobs.h"
#include "platform/machines/roster.h"
#include "platform/machines/serve.h"
#include "platform/machines/shares.h"
#include "platform/machines/site.h"
#include "platform/wrapper/inside.h"

/* A worker asks for nothing, so runs share theirs wherever they list the same machines. */
static void request(const json_t *settings, struct strvec *words)
{
    json_add_to_strvec(spec_machines(settings), words);
}

static const char *cluster_name(const struct scheduler_cache *answers)
{
    (void)answers;
    return CLUSTER_NAME;
}

static bool could_start(struct scheduler_cache *answers, const json_t *settings)
{
    AUTO_STRVEC names = {0};

    (void)answers;
    machines_listed(settings, &names);
    return names.count;
}

/* ssh itself ends when the other side falls silent. */
static bool node_is_lost(const char *hosts, bool given_up)
{
    (void)hosts;
    (void)given_up;
    return false;
}

static int helper_main(const char *const *argv)
{
    if (text_equal(argv[1], SERVE_ROLE) && argv[2])
        return serve_main(argv[2]);
    return text_equal(argv[1], RUN_ROLE) && argv[2] && argv[3] ? connection_run(argv[2], argv + 3)
                                                               : -1;
}

const struct platform machines_platform = {
    .name = "machines",
    .title = "Lab",
    .is_cluster = true,
    .is_shared = true,
    .lacks_dependencies = true,
    .chosen_by = KEY(machines),
    .submit_command = "ssh",
    .cancel_command = "kill",
    .launch_command = "ssh",
    .variables = {.job_id = JOB_ID},
#ifndef STINT_CLIENT
    .check = machines_check,
    .submit = machines_submit,
    .query = machines_query,
    .cancel = machines_cancel,
    .enter = machines_enter,
    .poll = machines_poll,
    .ended_by = machines_ended_by,
    .node_is_lost = node_is_lost,
    .worker_step = wrapped_worker_step,
    .request = request,
    .cluster_name = cluster_name,
    .could_start = could_start,
    .describe = machines_describe,
    .open_slots = shares_open,
    .info = machines_info,
    .expected_wait = machines_expected_wait,
    .in_job = machines_in_job,
    .agent_main = wrapped_agent_main,
    .helper_main = helper_main,
    .wrapping = &machines_wrapping,
#endif
};
