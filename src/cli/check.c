#include "base/text.h"
#include "base/units.h"
#include "cli/check_job.h"
#include "model/settings.h"
#include "slurm/folder_check.h"
#include "spec/resolve.h"
#include "view/table.h"

static void check_scheduler(struct checkup *checkup, const json_t *settings)
{
    AUTO_ERROR err = {0};
    bool on_slurm = settings_on_slurm(settings);

    if (backend_of(settings)->check(&checkup->call->answers, settings, &err) < 0)
        checkup_add(checkup, "resources", NULL, "failed", err.message, NULL);
    else if (on_slurm && slurm_test_request(settings, &err) < 0)
        checkup_add(checkup, "resources", NULL, "failed", err.message,
                    "compare the account, QoS, partition, GPUs and memory with 'stint info'");
    else
        checkup_add(checkup, "resources", NULL, "ok",
                    on_slurm ? "Slurm accepts the request" : "this machine has them", NULL);
}

static int check_main(struct invocation *call, struct error *err)
{
    const char *max_wait = option_text(&call->args, "max-wait");
    AUTO_PLAN plan = {0};
    AUTO_JSON *findings = json_array();
    long patience;

    if (!duration_parse(max_wait ? max_wait : "10m", &patience) || !patience)
        return error_usage(err, "--max-wait needs a time such as 90s or 1h, not '%s'", max_wait);
    if (!call->args.words.count && !call->args.rest.count)
        strvec_add(&call->args.rest, "true");
    if (config_load(&call->config, err) < 0 ||
        plan_from_arguments(&plan, &call->config, &call->args, err) < 0)
        return -1;
    struct checkup checkup = {call, findings, (double)patience, false};
    const json_t *settings = plan.stages[plan.stage_count - 1].settings;
    AUTO_FREE char *summary = xformat("%ld run%s with profile %s", plan.run_count,
                                      plural(plan.run_count), json_get_text(settings, "profile"));
    checkup_add(&checkup, "configuration", NULL, "ok", summary, NULL);
    check_scheduler(&checkup, settings);
    if (!checkup.failed)
        checkup_nodes(&checkup, &plan);
    if (option_is_set(&call->args, "json"))
        print_json(findings);
    return checkup.failed;
}

const struct subcommand check_command = {
    .name = "check",
    .usage = "[TASK] [NAME=VALUES...] [OPTIONS] [-- COMMAND...]",
    .summary = "Prove that a task can start on a node.",
    .details =
        "It checks the configuration, Slurm's acceptance, the folders and the data, and then, "
        "in a short job, each node's environment, container and GPUs. The task's command is "
        "not run. With no task it checks the defaults and the profile. It exits 1 if "
        "anything fails.",
    .examples = "stint check train\nstint check -P campus --gpus 1",
    .options = (const struct option[]){OPTION_JSON,
                                       {"no-job", 0, NULL, "Check only what needs no job."},
                                       {"max-wait", 0, "TIME",
                                        "Cancel a job that has not ended by then. Default: 10m."},
                                       {0}},
    .most_words = 1,
    .takes_settings = true,
    .main = check_main,
};
