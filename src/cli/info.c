#include "slurm/info.h"
#include "base/text.h"
#include "cli/cli.h"
#include "local/machine.h"
#include "os/process.h"
#include "view/cluster_view.h"
#include "view/table.h"

static void describe_machine(bool as_json)
{
    AUTO_STRVEC gpus = {0};
    long cpus = machine_cpus();

    machine_gpus(&gpus);
    AUTO_JSON *info =
        json_pack("{sssosIso}", "backend", "local", "host", json_text(host_name()), "cpus",
                  (json_int_t)cpus, "gpu_ids", json_words(strvec_words(&gpus)));
    if (as_json)
        print_json(info);
    else
        print_line("Runs go to this machine, %s: %ld CPU%s and %zu GPU%s.", host_name(), cpus,
                   plural(cpus), gpus.count, plural((long)gpus.count));
}

static int info_main(struct invocation *call, struct error *err)
{
    bool as_json = option_is_set(&call->args, "json");

    if (!slurm_is_at_hand()) {
        describe_machine(as_json);
        return 0;
    }
    AUTO_JSON *info = slurm_info(&call->answers, err);
    if (!info)
        return -1;
    (as_json ? print_json : cluster_print)(info);
    return 0;
}

const struct subcommand info_command = {
    .name = "info",
    .usage = "[--json]",
    .summary = "Show what you may use, and what is free.",
    .details = "On Slurm: the partitions with their limits, free nodes and GPUs by type, and your "
               "accounts and QoS where there is accounting. Elsewhere: this machine.",
    .examples = "stint info",
    .options = (const struct option[]){OPTION_JSON, {0}},
    .main = info_main,
};
