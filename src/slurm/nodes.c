#include "slurm/nodes.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "slurm/command.h"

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
static const char format[] = "--Format=NodeList:100,PartitionName:100,StateLong:40,CPUsState:40,"
                             "Memory:20,Gres:500,GresUsed:500";

json_t *json_find_by(const json_t *array, const char *key, const char *value)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (text_equal(json_get_text(json_array_get(array, i), key), value))
            return json_array_get(array, i);
    return NULL;
}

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
        json_t *entry = json_find_by(gpus, "type", name);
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

int slurm_count_nodes(json_t *partitions, json_t *gpus, struct error *err)
{
    AUTO_RESULT result = {0};
    AUTO_JSON *seen = json_object();
    char *rest = NULL;

    if (slurm_run(WORDS("sinfo", "--noheader", "--Node", format), SLURM_TIMEOUT, &result, err) < 0)
        return error_wrap(err, "Slurm does not list its nodes");
    AUTO_FREE char *text = strbuf_take(&result.out);
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        char *row[COLUMN_COUNT];
        char *others = NULL;
        for (int i = 0; i < COLUMN_COUNT; i++)
            row[i] = strtok_r(i ? NULL : line, " ", &others);
        json_t *partition =
            row[GRES_USED] ? json_find_by(partitions, "name", row[PARTITION]) : NULL;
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
