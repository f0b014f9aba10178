#include "platform/pbs/site.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "core/settings.h"
#include "os/environment.h"
#include "platform/pbs/client.h"
#include "platform/pbs/request.h"
#include "platform/qsub/options.h"

static json_t *remembered(const char *const *argv, struct error *err)
{
    static json_t *answers;
    AUTO_FREE char *key = shell_join(argv);

    answers = answers ?: json_object();
    if (!json_object_get(answers, key))
        json_object_set_new(answers, key, pbs_records(argv, err));
    return json_object_get(answers, key);
}

static const char *resource_of(const json_t *record, const char *kind, const char *name)
{
    AUTO_FREE char *key = xformat("resources_%s.%s", kind, name);

    return json_get_text_or(record, key, "");
}

static void add_to(json_t *object, const char *key, long amount)
{
    json_set_long(object, key, json_get_long(object, key) + amount);
}

/* By name. A host may be divided into several vnodes. */
static json_t *hosts_of(const json_t *settings, struct error *err)
{
    json_t *vnodes = remembered(WORDS("pbsnodes", "-av"), err);
    json_t *hosts = vnodes ? json_object() : NULL;
    const char *counts[][3] = {{"ncpus", "cpus", "free_cpus"},
                               {pbs_gpu_resource(settings), "gpus", "free_gpus"}};
    const char *name;
    json_t *vnode;

    json_object_foreach (vnodes, name, vnode) {
        const char *host_name = resource_of(vnode, "available", "host");
        json_t *host = json_ensure_object(hosts, *host_name ? host_name : name);
        bool is_open = text_equal(json_get_text(vnode, "state"), "free");
        for (size_t i = 0; i < COUNT_OF(counts); i++) {
            long all = strtol(resource_of(vnode, "available", counts[i][0]), NULL, 10);
            long taken = strtol(resource_of(vnode, "assigned", counts[i][0]), NULL, 10);
            add_to(host, counts[i][1], all);
            add_to(host, counts[i][2], is_open ? MAX(all - taken, 0) : 0);
        }
        add_to(host, "memory", pbs_bytes(resource_of(vnode, "available", "mem")));
        json_set_text(host, "queue", json_get_text(vnode, "queue"));
    }
    return hosts;
}

static int check_chunk(const json_t *settings, struct chunk chunk, struct error *err)
{
    /* A site may hide its nodes, or start them only for a job. */
    AUTO_JSON *hosts = chunk.nodes ? hosts_of(settings, NULL) : NULL;
    long fitting = 0;
    const char *name;
    json_t *host;

    json_object_foreach (hosts, name, host)
        fitting += json_get_long(host, "cpus") >= chunk.cpus &&
                   json_get_long(host, "gpus") >= chunk.gpus &&
                   (spec_mem_resource(settings) || json_get_long(host, "memory") >= chunk.memory);
    if (!json_object_size(hosts) || fitting >= chunk.nodes)
        return 0;
    AUTO_FREE char *memory = size_format(chunk.memory);
    return error_usage(err,
                       "PBS would never start this job: it needs %ld node%s with ncpus=%ld, %s=%ld "
                       "and %s of memory, and %ld %s that; see 'stint info', or ask in your own "
                       "words with --qsub '-l select=...'",
                       chunk.nodes, plural(chunk.nodes), chunk.cpus, pbs_gpu_resource(settings),
                       chunk.gpus, chunk.memory ? memory : "any amount", fitting,
                       fitting == 1 ? "has" : "have");
}

int pbs_check(struct scheduler_cache *answers, const json_t *settings, struct error *err)
{
    const char *constraint = spec_constraint(settings);

    (void)answers;
    if (qsub_refuse_foreign(settings, err) < 0)
        return -1;
    if (spec_exclude(settings))
        return error_usage(err, "PBS cannot keep a job off some nodes; leave exclude out");
    if (constraint && !strchr(constraint, '='))
        return error_usage(err, "on PBS a constraint is a resource of the nodes, such as %s=true",
                           constraint);
    return check_chunk(settings, pbs_chunk(settings), err);
}

static const char *default_queue(void)
{
    json_t *servers = remembered(WORDS("qstat", "-B", "-f"), NULL);

    return json_get_text_or(json_object_iter_value(json_object_iter(servers)), "default_queue", "");
}

static long limit_of(const json_t *queue, const char *kind)
{
    return qsub_seconds(resource_of(queue, kind, "walltime"));
}

long pbs_longest_time(const struct scheduler_cache *answers, const json_t *settings)
{
    json_t *queues = remembered(WORDS("qstat", "-Q", "-f"), NULL);
    const json_t *queue = json_object_get(queues, spec_partition(settings) ?: default_queue());
    AUTO_STRVEC routes = {0};
    long longest = 0;

    (void)answers;
    strvec_split(&routes, json_get_text_or(queue, "route_destinations", ""), ',');
    for (size_t i = 0; i < routes.count; i++)
        longest = MAX(longest, limit_of(json_object_get(queues, routes.items[i]), "max"));
    return limit_of(queue, "max") ?: longest;
}

static const char *why_closed(const json_t *queue)
{
    AUTO_STRVEC users = {0};

    strvec_split(&users, json_get_text_or(queue, "acl_users", ""), ',');
    for (size_t i = 0; i < users.count; i++)
        users.items[i][strcspn(users.items[i], "@")] = '\0';
    if (!text_equal(json_get_text(queue, "enabled"), "True"))
        return "disabled";
    if (text_equal(json_get_text(queue, "from_route_only"), "True"))
        return "only through a routing queue";
    return text_equal(json_get_text(queue, "acl_user_enable"), "True") &&
                   !strvec_has(&users, env_own("USER") ?: "")
               ? "not for you"
               : NULL;
}

static void count_host(json_t *sum, const json_t *host)
{
    json_t *list = json_object_get(sum, "gpus");
    long gpus = json_get_long(host, "gpus");

    if (gpus && !json_array_size(list))
        json_array_append_new(list, json_pack("{sn}", "type"));
    json_t *entry = json_array_get(list, 0);
    add_to(entry, "total", gpus);
    add_to(entry, "free", json_get_long(host, "free_gpus"));
    json_set_long(entry, "most_on_a_node", MAX(json_get_long(entry, "most_on_a_node"), gpus));
}

static json_t *time_or_null(long seconds)
{
    return seconds ? json_integer(seconds) : json_null();
}

/* It has the nodes that name it, or else those that name no queue. */
static json_t *describe_queue(const char *name, const json_t *queue, json_t *hosts)
{
    json_t *described = json_pack(
        "{sssbsbsososo snsns[]s[]}", "name", name, "default", text_equal(name, default_queue()),
        "usable", !why_closed(queue), "reason", json_text(why_closed(queue)), "max_time",
        time_or_null(limit_of(queue, "max")), "default_time",
        time_or_null(limit_of(queue, "default")), "max_nodes", "partition_qos", "gpus", "access");
    const char *owner = NULL;
    const char *host_name;
    json_t *host;

    json_object_foreach (hosts, host_name, host)
        owner = text_equal(json_get_text(host, "queue"), name) ? name : owner;
    for (const char *const *key = WORDS("nodes", "free_nodes", "cpus", "free_cpus", "node_memory");
         *key; key++)
        json_set_long(described, *key, 0);
    json_object_foreach (hosts, host_name, host) {
        if (!text_equal(json_get_text(host, "queue"), owner))
            continue;
        long unused = json_get_long(host, "free_cpus");
        add_to(described, "nodes", 1);
        add_to(described, "free_nodes", unused && unused == json_get_long(host, "cpus"));
        add_to(described, "cpus", json_get_long(host, "cpus"));
        add_to(described, "free_cpus", unused);
        json_set_long(described, "node_memory",
                      MAX(json_get_long(described, "node_memory"), json_get_long(host, "memory")));
        count_host(described, host);
    }
    return described;
}

json_t *pbs_info(struct scheduler_cache *answers, const json_t *settings, struct error *err)
{
    json_t *queues = remembered(WORDS("qstat", "-Q", "-f"), err);
    AUTO_JSON *hosts = queues ? hosts_of(settings, NULL) : NULL;
    const char *name;
    json_t *one;

    (void)answers;
    if (!queues)
        return error_wrap(err, "PBS does not answer"), NULL;
    json_t *info = json_pack("{sssssss[]s[]}", "backend", "pbs", "cluster", pbs_server(), "user",
                             env_own("USER") ?: "you", "partitions", "gpus");
    json_object_foreach (queues, name, one)
        json_array_append_new(json_object_get(info, "partitions"),
                              describe_queue(name, one, hosts));
    json_object_foreach (hosts, name, one)
        count_host(info, one);
    if (!hosts)
        json_object_set_new(info, "hidden", json_words(WORDS("nodes")));
    return info;
}

bool pbs_node_is_lost(const char *hosts, bool given_up)
{
    AUTO_STRVEC names = {0};

    (void)given_up;
    strvec_split(&names, hosts, ',');
    for (size_t i = 0; i < names.count; i++) {
        AUTO_JSON *nodes = pbs_records(WORDS("pbsnodes", names.items[i]), NULL);
        const json_t *node = json_object_iter_value(json_object_iter(nodes));
        if (strstr(json_get_text_or(node, "state", ""), "down"))
            return true;
    }
    return false;
}
