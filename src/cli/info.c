#include "slurm/info.h"
#include "base/text.h"
#include "cli/cli.h"
#include "local/machine.h"
#include "os/process.h"
#include "spec/other_schedulers.h"
#include "store/bad_nodes.h"
#include "view/cluster_view.h"
#include "view/table.h"

static json_t *machine_info(void)
{
    AUTO_STRVEC gpus = {0};
    AUTO_ERROR err = {0};

    if (machine_gpus(&gpus, &err) < 0)
        note("%s", err.message);
    return json_pack("{sssosIso}", "backend", "local", "host", json_text(host_name()), "cpus",
                     (json_int_t)machine_cpus(), "gpu_ids", json_words(strvec_words(&gpus)));
}

static json_t *bad_nodes_of(const struct store *store, const char *cluster)
{
    AUTO_BAD_NODES nodes = bad_nodes_read(store, NULL);
    json_t *list = json_array();

    for (size_t i = 0; i < nodes.count; i++)
        if (text_equal(nodes.items[i].cluster, cluster))
            json_array_append_new(list, bad_node_describe(&nodes.items[i]));
    return list;
}

static int info_main(struct invocation *call, struct error *err)
{
    bool on_slurm = slurm_is_at_hand();
    AUTO_JSON *info = on_slurm ? slurm_info(&call->answers, err) : machine_info();
    long cpus = json_get_long(info, "cpus");
    long gpus = (long)json_array_size(json_object_get(info, "gpu_ids"));

    if (!info)
        return -1;
    if (on_slurm)
        json_object_set_new(info, "bad_nodes",
                            bad_nodes_of(&call->store, json_get_text(info, "cluster")));
    if (option_is_set(&call->args, "json"))
        print_json(info);
    else if (on_slurm)
        cluster_print(info);
    else
        print_line("%s go to this machine, %s: %ld CPU%s and %ld GPU%s.",
                   other_schedulers_check_machine(NULL) < 0 ? "Only runs with -P local" : "Runs",
                   host_name(), cpus, plural(cpus), gpus, plural(gpus));
    return 0;
}

const struct subcommand info_command = {
    .name = "info",
    .usage = "[OPTIONS]",
    .summary = "Show what you may use, and what is free.",
    .details = "On Slurm: the partitions with their limits, free nodes and GPUs by type, and your "
               "accounts and QoS where there is accounting, and the nodes that new jobs avoid. "
               "Elsewhere: this machine.",
    .examples = "stint info",
    .options =
        OPTIONS(OPTION_HOST, {"profile", 'P', "NAME", "On this profile's host."}, OPTION_JSON),
    .reach = REACH_PROFILE,
    .main = info_main,
};
