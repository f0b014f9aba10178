#include "platform/slurm/info.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "os/environment.h"
#include "os/path.h"
#include "platform/slurm/command.h"
#include "platform/slurm/site.h"

enum {
    ACCOUNTING_TIMEOUT = 10
};

static json_t *text_or_null(const char *text)
{
    return json_text(text && *text ? text : NULL);
}

static json_t *number_or_null(const char *text)
{
    long number;

    return text && number_parse(text, &number) ? json_integer(number) : json_null();
}

static json_t *seconds_or_null(const char *text)
{
    long seconds;

    return text && duration_parse(text, &seconds) && seconds ? json_integer(seconds) : json_null();
}

static bool list_has(const json_t *list, const char *name)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (text_equal(json_text_at(list, i), name))
            return true;
    return false;
}

static json_t *find_by(const json_t *array, const char *key, const char *value)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (text_equal(json_get_text(json_array_get(array, i), key), value))
            return json_array_get(array, i);
    return NULL;
}

/* From the columns MaxWall, the most running jobs, the most queued, and two of resources. */
static json_t *with_limits(const json_t *row)
{
    return json_pack(
        "{sosososososo}", "name", json_text(json_text_at(row, 0)), "max_time",
        seconds_or_null(json_text_at(row, 1)), "max_running", number_or_null(json_text_at(row, 2)),
        "max_submitted", number_or_null(json_text_at(row, 3)), "max_for_a_job",
        text_or_null(json_text_at(row, 4)), "max_at_once", text_or_null(json_text_at(row, 5)));
}

static void add_accounts(json_t *info)
{
    AUTO_FREE char *user = xformat("user=%s", json_get_text(info, "user"));
    AUTO_FREE char *cluster = xformat("cluster=%s", json_get_text(info, "cluster"));
    const char *format =
        "format=Account,MaxWall,MaxJobs,MaxSubmit,MaxTRES,GrpTRES,Partition,QOS,DefaultQOS";
    AUTO_JSON *rows =
        slurm_accounting(WORDS("associations", user, cluster, format), ACCOUNTING_TIMEOUT);
    AUTO_FREE char *usual = rows ? slurm_default_account(user, cluster, ACCOUNTING_TIMEOUT) : NULL;
    size_t i;
    json_t *row;

    json_set_bool(info, "accounting", rows);
    json_array_foreach (rows, i, row) {
        json_t *account = with_limits(row);
        json_set_bool(account, "default", text_equal(usual, json_text_at(row, 0)));
        json_object_set_new(account, "partition", text_or_null(json_text_at(row, 6)));
        json_object_set_new(account, "qos", slurm_list(json_text_at(row, 7), ','));
        json_object_set_new(account, "default_qos", text_or_null(json_text_at(row, 8)));
        json_array_append_new(json_object_get(info, "accounts"), account);
    }
}

static void add_qos(json_t *info)
{
    const json_t *accounts = json_object_get(info, "accounts");
    const char *const *words =
        WORDS("qos", "format=Name,MaxWall,MaxJobsPU,MaxSubmitPU,MaxTRES,MaxTRESPU");
    AUTO_JSON *rows =
        json_array_size(accounts) ? slurm_accounting(words, ACCOUNTING_TIMEOUT) : NULL;
    size_t i;
    json_t *row;

    json_array_foreach (rows, i, row) {
        bool is_ours =
            find_by(json_object_get(info, "partitions"), "partition_qos", json_text_at(row, 0));
        for (size_t j = 0; j < json_array_size(accounts); j++)
            is_ours = is_ours || list_has(json_object_get(json_array_get(accounts, j), "qos"),
                                          json_text_at(row, 0));
        if (is_ours)
            json_array_append_new(json_object_get(info, "qos"), with_limits(row));
    }
}

/* Does a partition's AllowKIND or DenyKIND let `name` in? */
static bool admits(const json_t *fields, const char *kind, const char *name)
{
    AUTO_FREE char *allow_key = xformat("Allow%s", kind);
    AUTO_FREE char *deny_key = xformat("Deny%s", kind);
    AUTO_JSON *allowed = slurm_list(json_get_text_or(fields, allow_key, "ALL"), ',');
    AUTO_JSON *denied = slurm_list(json_get_text(fields, deny_key), ',');

    return (list_has(allowed, "ALL") || list_has(allowed, name)) && !list_has(denied, name);
}

/* Fills "access" with each account and its QoS that get in, the usual ones first. */
static void add_access(json_t *partition, const json_t *fields, const json_t *accounts)
{
    json_t *access = json_object_get(partition, "access");
    size_t i;
    json_t *account;

    json_array_foreach (accounts, i, account) {
        const char *name = json_get_text(account, "name");
        const char *only = json_get_text(account, "partition");
        const json_t *offered = json_object_get(account, "qos");
        AUTO_JSON *qos = json_array();
        for (size_t j = 0; j < json_array_size(offered); j++) {
            bool is_usual = text_equal(json_text_at(offered, j),
                                       json_get_text_or(account, "default_qos", "normal"));
            if (admits(fields, "Qos", json_text_at(offered, j)))
                json_array_insert(qos, is_usual ? 0 : json_array_size(qos),
                                  json_array_get(offered, j));
        }
        if ((only && !text_equal(only, json_get_text(partition, "name"))) ||
            !admits(fields, "Accounts", name) ||
            (json_array_size(offered) && !json_array_size(qos)))
            continue;
        json_array_insert_new(access,
                              json_get_bool(account, "default") ? 0 : json_array_size(access),
                              json_pack("{sosO}", "account", json_text(name), "qos", qos));
    }
}

static const char *why_closed(const json_t *partition, const json_t *fields, const json_t *accounts,
                              const json_t *groups)
{
    bool in_group = false;

    for (size_t i = 0; i < json_array_size(groups); i++)
        in_group = in_group || admits(fields, "Groups", json_text_at(groups, i));
    if (json_array_size(groups) && !in_group)
        return "not for your groups";
    if (json_array_size(accounts) && !json_array_size(json_object_get(partition, "access")))
        return "not for your accounts and QoS";
    return text_equal(json_get_text(fields, "State"), "UP") ? NULL : "it starts no jobs now";
}

static json_t *read_partition(const json_t *fields, const json_t *accounts, const json_t *groups)
{
    const char *qos = json_get_text(fields, "QoS");
    json_t *partition =
        json_pack("{sosbsosososos[]s[]}", "name", json_text(json_get_text(fields, "PartitionName")),
                  "default", text_equal(json_get_text(fields, "Default"), "YES"), "max_time",
                  seconds_or_null(json_get_text(fields, "MaxTime")), "default_time",
                  seconds_or_null(json_get_text(fields, "DefaultTime")), "max_nodes",
                  number_or_null(json_get_text(fields, "MaxNodes")), "partition_qos",
                  text_or_null(text_equal(qos, "N/A") ? NULL : qos), "access", "gpus");

    for (const char *const *key = WORDS("nodes", "free_nodes", "cpus", "free_cpus", "node_memory");
         *key; key++)
        json_set_long(partition, *key, 0);
    add_access(partition, fields, accounts);
    const char *closed = why_closed(partition, fields, accounts, groups);
    json_set_bool(partition, "usable", !closed);
    json_object_set_new(partition, "reason", json_text(closed));
    return partition;
}

enum column {
    NODE,
    PARTITION,
    STATE,
    CPUS,
    MEMORY,
    GRES,
    GRES_USED,
    COLUMN_COUNT
};

/* Wide columns, since older versions know no separator. No value has a space in it. */
static const char node_format[] =
    "--Format=NodeList:100,PartitionName:100,StateLong:40,CPUsState:40,"
    "Memory:20,Gres:500,GresUsed:500";

static void add_to(json_t *object, const char *key, long amount)
{
    json_set_long(object, key, json_get_long(object, key) + amount);
}

/* Counts by type, from "gpu:a100:4(S:0-1),shard:8", "gpu:2" or "gpu:(null):1(IDX:0,2)". */
static json_t *read_gres(const char *gres)
{
    json_t *counts = json_object();
    AUTO_STRBUF plain = {0};
    AUTO_STRVEC items = {0};

    for (; *gres; gres++) {
        if (*gres == '(' && strchr(gres, ')'))
            gres = strchr(gres, ')');
        else
            strbuf_add_char(&plain, *gres);
    }
    strvec_split(&items, strbuf_text(&plain), ',');
    for (size_t i = 0; i < items.count; i++) {
        AUTO_STRVEC parts = {0};
        long count;
        strvec_split(&parts, items.items[i], ':');
        if (parts.count > 1 && text_equal(parts.items[0], "gpu") &&
            number_parse(parts.items[parts.count - 1], &count))
            add_to(counts, parts.count > 2 ? parts.items[1] : "", count);
    }
    return counts;
}

static void count_gpus(json_t *gpus, char *const *row, bool takes_jobs)
{
    AUTO_JSON *present = read_gres(row[GRES]);
    AUTO_JSON *used = read_gres(row[GRES_USED]);
    const char *type;
    json_t *count;

    json_object_foreach (present, type, count) {
        const char *name = *type ? type : NULL;
        long total = (long)json_integer_value(count);
        json_t *entry = find_by(gpus, "type", name);
        if (!entry) {
            entry = json_pack("{so}", "type", json_text(name));
            json_array_append_new(gpus, entry);
        }
        long taken = json_get_long(used, json_object_get(used, type) ? type : "");
        add_to(entry, "total", total);
        add_to(entry, "free", takes_jobs ? MAX(total - taken, 0) : 0);
        json_set_long(entry, "most_on_a_node", MAX(json_get_long(entry, "most_on_a_node"), total));
    }
}

static void count_node(json_t *partition, json_t *cluster_gpus, char *const *row)
{
    AUTO_STRVEC cpus = {0}; /* Allocated, idle, other, total. */

    strvec_split(&cpus, row[CPUS], '/');
    if (cpus.count != 4)
        return;
    /* Any other mark means drained, reserved or silent. These mean asleep or waking. */
    bool is_idle = words_find(WORDS("idle", "idle~", "idle#"), row[STATE]) >= 0;
    long idle_cpus =
        is_idle || text_equal(row[STATE], "mixed") ? strtol(cpus.items[1], NULL, 10) : 0;
    add_to(partition, "nodes", 1);
    add_to(partition, "free_nodes", is_idle);
    add_to(partition, "cpus", strtol(cpus.items[3], NULL, 10));
    add_to(partition, "free_cpus", idle_cpus);
    json_set_long(
        partition, "node_memory",
        MAX(json_get_long(partition, "node_memory"), strtol(row[MEMORY], NULL, 10) << 20));
    count_gpus(json_object_get(partition, "gpus"), row, idle_cpus > 0);
    if (cluster_gpus)
        count_gpus(cluster_gpus, row, idle_cpus > 0);
}

/* Adds what there is, and what is free, to each of `partitions` and to `gpus` for the cluster. */
static int count_nodes(json_t *partitions, json_t *gpus, struct error *err)
{
    AUTO_STRVEC lines = {0};
    AUTO_JSON *seen = json_object();

    if (slurm_shown_lines(WORDS("sinfo", "--noheader", "--Node", node_format), &lines, err) < 0)
        return error_wrap(err, "Slurm does not list its nodes");
    for (size_t n = 0; n < lines.count; n++) {
        char *row[COLUMN_COUNT];
        char *others = NULL;
        for (int i = 0; i < COLUMN_COUNT; i++)
            row[i] = strtok_r(i ? NULL : lines.items[n], " ", &others);
        json_t *partition = row[GRES_USED] ? find_by(partitions, "name", row[PARTITION]) : NULL;
        if (!partition)
            continue;
        /* A node is listed once for each of its partitions. */
        bool is_new = json_get_bool(partition, "usable") && !json_object_get(seen, row[NODE]);
        count_node(partition, is_new ? gpus : NULL, row);
        if (is_new)
            json_set_bool(seen, row[NODE], true);
    }
    return 0;
}

json_t *slurm_info(struct scheduler_cache *answers, const json_t *settings, struct error *err)
{
    AUTO_STRVEC lines = {0};

    (void)settings;
    if (slurm_site_load(answers, SITE_RECENT, err) < 0)
        return NULL;
    if (slurm_shown_lines(WORDS("scontrol", "--oneliner", "show", "partition"), &lines, err) < 0)
        return error_wrap(err, "Slurm does not answer"), NULL;
    AUTO_FREE char *user = slurm_ask_id("-un");
    AUTO_FREE char *group_names = slurm_ask_id("-Gn");
    AUTO_JSON *groups = slurm_list(group_names, ' ');
    AUTO_JSON *info = json_pack("{sssosos[]s[]s[]s[]}", "backend", "slurm", "cluster",
                                json_text(json_get_text_or(answers->site, "cluster", "")), "user",
                                json_text(user), "accounts", "qos", "partitions", "gpus");
    json_t *partitions = json_object_get(info, "partitions");

    json_object_set_new(info, "hidden", slurm_list(json_get_text(answers->site, "hidden"), ','));
    add_accounts(info);
    for (size_t i = 0; i < lines.count; i++) {
        AUTO_JSON *fields = slurm_fields(lines.items[i]);
        if (text_after(lines.items[i], "PartitionName="))
            json_array_append_new(
                partitions, read_partition(fields, json_object_get(info, "accounts"), groups));
    }
    add_qos(info);
    return count_nodes(partitions, json_object_get(info, "gpus"), err) < 0 ? NULL : TAKE(info);
}
