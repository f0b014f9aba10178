#include "platform/machines/site.h"

#include "base/text.h"
#include "os/environment.h"
#include "platform/machines/allocation.h"
#include "platform/machines/roster.h"

static long count_fitting(const struct roster *roster, const json_t *settings, bool now)
{
    long fitting = 0;

    for (size_t i = 0; i < roster->count; i++) {
        long unused;
        long all = machine_suitable_gpus(&roster->connections[i], settings, &unused);
        fitting += !roster->connections[i].trouble &&
                   (now ? unused : all) >= settings_shape(settings).gpus_per_node;
    }
    return fitting;
}

/* By type: {type, total, free, most_on_a_node}. */
static void count_gpus(json_t *list, const json_t *gpus)
{
    AUTO_JSON *here = json_object();
    size_t i;
    json_t *gpu;

    json_array_foreach (gpus, i, gpu) {
        json_t *type = json_object_get(gpu, "type");
        const char *key = json_string_value(type) ?: "";
        size_t at = 0;
        while (at < json_array_size(list) &&
               !json_equal(json_object_get(json_array_get(list, at), "type"), type))
            at++;
        if (at == json_array_size(list))
            json_array_append_new(list, json_pack("{sO}", "type", type));
        json_t *entry = json_array_get(list, at);
        json_set_long(here, key, json_get_long(here, key) + 1);
        json_set_long(entry, "total", json_get_long(entry, "total") + 1);
        json_set_long(entry, "free", json_get_long(entry, "free") + !json_get_text(gpu, "user"));
        json_set_long(entry, "most_on_a_node",
                      MAX(json_get_long(entry, "most_on_a_node"), json_get_long(here, key)));
    }
}

static char *machines_in_words(const struct roster *roster)
{
    struct strbuf text = {0};

    for (size_t i = 0; i < roster->count; i++) {
        const struct connection *one = &roster->connections[i];
        const char *trouble = one->trouble ?: json_get_text(one->report, "gpu_trouble");
        AUTO_JSON *types = json_array();
        count_gpus(types, json_object_get(one->report, "gpus"));
        strbuf_format(&text, "\n  %s: %s", one->machine,
                      trouble
                          ?: json_array_size(types) ? ""
                                                    : "no GPUs");
        for (size_t j = 0; j < json_array_size(types); j++)
            strbuf_format(&text, "%s%ld %s", j ? ", " : "",
                          json_get_long(json_array_get(types, j), "total"),
                          json_get_text_or(json_array_get(types, j), "type", "GPUs"));
    }
    return strbuf_take(&text);
}

/* Or a run of several would wait for ever. */
static int check_logins(struct roster *roster, const json_t *settings, struct error *err)
{
    static long most = -1;
    long nodes = settings_shape(settings).nodes;

    if (nodes > 1 && most < 0) {
        AUTO_JSON *answers =
            roster_ask_all(roster, json_pack("{sO}", "reach", spec_machines(settings)));
        for (size_t i = 0; i < roster->count; i++)
            most = MAX(most, json_get_long(json_array_get(answers, i), "count"));
    }
    return nodes == 1 || most >= nodes
               ? 0
               : error_usage(err,
                             "a run of %ld nodes needs a machine that can log in to the others by "
                             "ssh, with no prompt and no agent of yours",
                             nodes);
}

int machines_check(struct scheduler_cache *answers, const json_t *settings, struct error *err)
{
    struct roster *roster = settings_refuse_launcher(settings, err) < 0
                                ? NULL
                                : roster_of_store(answers->store, settings, err);
    struct shape shape = settings_shape(settings);

    if (!roster)
        return -1;
    for (size_t i = 0; i < roster->count; i++)
        if (roster->connections[i].lacks_stint)
            return error_usage(err,
                               "%s does not share %s; set STINT_HOME to a folder that all the "
                               "machines have, or give each a profile with 'host' and use -P a,b",
                               roster->connections[i].machine, answers->store->home);
    if (count_fitting(roster, settings, false) >= shape.nodes)
        return check_logins(roster, settings, err);
    AUTO_FREE char *have = machines_in_words(roster);
    const char *gpus = spec_gpus_per_node(settings) ?: spec_gpus(settings);
    return error_usage(err, "this run needs %ld machine%s%s%s, and there %s:%s", shape.nodes,
                       plural(shape.nodes), gpus ? " with GPUs " : "", gpus ?: "",
                       roster->count == 1 ? "is" : "are", *have ? have : " none");
}

long machines_expected_wait(struct scheduler_cache *answers, const json_t *settings,
                            struct error *err)
{
    const struct roster *roster = roster_of_store(answers->store, settings, err);

    if (!roster)
        return -1;
    return count_fitting(roster, settings, true) >= settings_shape(settings).nodes ? 0
                                                                                   : WAIT_FOR_GPUS;
}

static json_t *describe_machine(const struct connection *one)
{
    long cpus = json_get_long(one->report, "cpus");
    long held = json_get_long(one->report, "held_cpus");
    json_t *machine =
        json_pack("{sosbsbsosisisIsIsI snsnsnsns[]s[]}", "name", json_text(one->machine), "default",
                  false, "usable", !one->trouble, "reason",
                  json_text(one->trouble ?: json_get_text(one->report, "gpu_trouble")), "nodes", 1,
                  "free_nodes", !one->trouble && !held, "cpus", (json_int_t)cpus, "free_cpus",
                  (json_int_t)MAX(cpus - held, 0), "node_memory",
                  (json_int_t)json_get_long(one->report, "memory"), "max_time", "default_time",
                  "max_nodes", "partition_qos", "gpus", "access");

    count_gpus(json_object_get(machine, "gpus"), json_object_get(one->report, "gpus"));
    return machine;
}

json_t *machines_info(struct scheduler_cache *answers, const json_t *settings, struct error *err)
{
    const struct roster *roster = roster_of_store(answers->store, settings, err);
    size_t at;
    json_t *gpu;

    if (!roster)
        return NULL;
    json_t *info = json_pack("{sssssss[]s[]s[]}", "backend", "machines", "cluster", CLUSTER_NAME,
                             "user", env_own("USER") ?: "you", "partitions", "gpus", "devices");
    for (size_t i = 0; i < roster->count; i++) {
        const struct connection *one = &roster->connections[i];
        json_array_append_new(json_object_get(info, "partitions"), describe_machine(one));
        count_gpus(json_object_get(info, "gpus"), json_object_get(one->report, "gpus"));
        json_array_foreach (json_object_get(one->report, "gpus"), at, gpu) {
            json_set_text(gpu, "machine", one->machine);
            json_array_append(json_object_get(info, "devices"), gpu);
        }
    }
    return info;
}
