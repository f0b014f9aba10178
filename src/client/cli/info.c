#include "base/text.h"
#include "client/cli/cli.h"
#include "client/view/cluster_view.h"
#include "client/view/table.h"
#include "config/other_schedulers.h"
#include "config/resolve.h"
#include "os/process.h"
#include "store/bad_nodes.h"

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
    AUTO_JSON *settings = settings_of_profile(&call->config, option_text(&call->args, "profile"));
    const struct platform *platform = platform_of(settings);
    AUTO_JSON *info = platform->info(&call->answers, settings, err);
    long cpus = json_get_long(info, "cpus");
    long gpus = (long)json_array_size(json_object_get(info, "gpu_ids"));

    if (!info)
        return -1;
    if (platform->is_cluster)
        json_object_set_new(info, "bad_nodes",
                            bad_nodes_of(&call->store, json_get_text(info, "cluster")));
    if (option_is_set(&call->args, "json"))
        print_json(info);
    else if (platform->is_cluster)
        cluster_print(info);
    else
        print_line("%s go to this machine, %s: %ld CPU%s and %ld GPU%s.",
                   other_schedulers_check_machine(NULL) < 0 ? "Only runs with -P local" : "Runs",
                   host_name(), cpus, plural(cpus), gpus, plural(gpus));
    return 0;
}

const struct subcommand info_command = {
    .name = "info",
    .purpose = TO_MAINTAIN,
    .usage = "[OPTIONS]",
    .summary = "Show what you may use, and what is free.",
    .details =
        "On a cluster: the partitions with their limits, free nodes and GPUs by type, and your "
        "accounts and QoS where there is accounting, and the nodes that new jobs avoid. "
        "For a lab's machines: each GPU, and who is on it. Elsewhere: this machine.",
    .examples = "stint info\nstint info -P campus",
    .options =
        OPTIONS(OPTION_HOST, {"profile", 'P', "NAME", "What this profile reaches."}, OPTION_JSON),
    .reach = REACH_PROFILE,
    .main = UNLESS_CLIENT(info_main),
};
