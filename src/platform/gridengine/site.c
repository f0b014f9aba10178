#include "platform/gridengine/site.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "core/settings.h"
#include "os/environment.h"
#include "platform/gridengine/client.h"
#include "platform/qsub/options.h"

/* Of `qconf -sc`. */
enum column {
    NAME,
    SHORTCUT,
    RELATION = 3,
    CONSUMABLE = 5,
    COLUMNS
};

/* NULL if the command fails. */
static const char *remembered(const char *const *argv, struct error *err)
{
    static json_t *answers;
    AUTO_FREE char *key = shell_join(argv);

    answers = answers ?: json_object();
    if (!json_get_text(answers, key)) {
        AUTO_FREE char *text = grid_output(argv, GRID_TIMEOUT, err);
        json_set_text(answers, key, text);
    }
    return json_get_text(answers, key);
}

static const char *kept(const char *text)
{
    static struct strvec texts;

    strvec_add_unique(&texts, text);
    return texts.items[words_find(strvec_words(&texts), text)];
}

static struct resource resource_named(const char *table, const char *name)
{
    AUTO_STRVEC lines = {0};

    strvec_split(&lines, table, '\n');
    for (size_t i = 0; i < lines.count; i++) {
        AUTO_STRVEC row = {0};
        split_at_blanks(&row, lines.items[i]);
        if (row.count >= COLUMNS &&
            (text_equal(row.items[NAME], name) || text_equal(row.items[SHORTCUT], name) ||
             text_equal(row.items[RELATION], name)))
            return (struct resource){
                kept(row.items[NAME]), !text_equal(row.items[CONSUMABLE], "NO"),
                text_equal(row.items[CONSUMABLE], "YES"), text_equal(row.items[CONSUMABLE], "JOB")};
    }
    return (struct resource){0};
}

static struct resource first_consumable(const char *table, const char *const *names)
{
    struct resource found = {0};

    while (*names && !found.is_consumable)
        found = resource_named(table, *names++);
    return found.is_consumable ? found : (struct resource){0};
}

int site_resources(const json_t *settings, struct site_resources *found, struct error *err)
{
    const char *table = remembered(WORDS("qconf", "-sc"), err);
    const char *gpu = spec_gpu_resource(settings);
    const char *memory = spec_mem_resource(settings);

    if (!table)
        return -1;
    found->exclusive = resource_named(table, "EXCL");
    found->gpu = gpu ? resource_named(table, gpu)
                     : first_consumable(table, WORDS("gpu", "gpus", "ngpus", "gpu_card"));
    found->memory = memory ? resource_named(table, memory)
                           : first_consumable(table, WORDS("m_mem_free", "mem", "h_rss", "mem_free",
                                                           "virtual_free", "h_vmem"));
    if (!memory && !found->memory.name)
        found->memory = resource_named(table, "mem_free");
    return 0;
}

/* How many slots it gives a job of that shape on each node; 0 if it cannot promise the shape. */
static long slots_by_rule(const char *name, long nodes, long slots)
{
    const char *text = remembered(WORDS("qconf", "-sp", name), NULL);
    AUTO_FREE char *rule = grid_field(text, "allocation_rule");
    AUTO_FREE char *starts_tasks = grid_field(text, "control_slaves");
    long each;

    if (nodes == 1 && text_equal(rule, "$pe_slots"))
        return slots;
    return rule && number_parse(rule, &each) && each >= slots &&
                   (nodes == 1 || text_equal(starts_tasks, "TRUE"))
               ? each
               : 0;
}

const char *site_parallel_env(const json_t *settings, long nodes, long *slots, struct error *err)
{
    const char *named = spec_parallel_env(settings);
    const char *queues = spec_partition(settings) ?: "*";
    const char *best = NULL;
    long fewest = LONG_MAX;
    AUTO_STRVEC names = {0};

    if (named) {
        *slots = slots_by_rule(named, nodes, *slots) ?: *slots;
        return named;
    }
    split_at_blanks(&names, remembered(WORDS("qconf", "-spl"), NULL) ?: "");
    for (size_t i = 0; i < names.count; i++) {
        long each = slots_by_rule(names.items[i], nodes, *slots);
        /* Of equals, one whose name says that it is for threads. */
        bool is_usual = words_find(WORDS("smp", "openmp", "omp"), names.items[i]) >= 0;
        if (each && (each < fewest || (each == fewest && is_usual)) &&
            remembered(WORDS("qselect", "-U", "$user", "-q", queues, "-pe", names.items[i]),
                       NULL)) {
            best = kept(names.items[i]);
            fewest = each;
        }
    }
    if (best)
        *slots = fewest;
    else
        error_usage(
            err,
            "no parallel environment that is open to you promises %ld slot%s on each of %ld "
            "node%s; name one of 'qconf -spl' as parallel_env",
            *slots, plural(*slots), nodes, plural(nodes));
    return best;
}

static char *resource_text(const char *instance, const char *name)
{
    AUTO_FREE char *tag = xformat("resource name=\"%s\"", name ?: "");

    return xml_text(instance, tag);
}

/* The soft limit ends a job too, by a signal to all its processes. */
static long instance_limit(const char *instance)
{
    AUTO_FREE char *hard = resource_text(instance, "h_rt");
    AUTO_FREE char *soft = resource_text(instance, "s_rt");

    return MIN(qsub_seconds(hard) ?: LONG_MAX, qsub_seconds(soft) ?: LONG_MAX);
}

long site_time_limit(const char *queues)
{
    const char *cursor = remembered(
        WORDS("qstat", "-xml", "-F", "h_rt,s_rt", "-u", "$user", "-q", queues ?: "*"), NULL);
    long longest = 0;

    for (char *instance; (instance = xml_next(&cursor, "Queue-List")); free(instance))
        longest = MAX(longest, instance_limit(instance));
    return longest == LONG_MAX ? 0 : longest;
}

static void add_to(json_t *object, const char *key, long amount)
{
    json_set_long(object, key, json_get_long(object, key) + amount);
}

static void raise_to(json_t *object, const char *key, long amount)
{
    json_set_long(object, key, MAX(json_get_long(object, key), amount));
}

static void count_gpus(json_t *owner, long total, long unused)
{
    json_t *list = json_object_get(owner, "gpus");

    if (!total)
        return;
    if (!json_array_size(list))
        json_array_append_new(list, json_pack("{sn}", "type"));
    add_to(json_array_get(list, 0), "total", total);
    add_to(json_array_get(list, 0), "free", unused);
    raise_to(json_array_get(list, 0), "most_on_a_node", total);
}

/* qstat shows only what is left of a consumable. */
static long gpus_of_host(const char *host, const char *resource, long unused)
{
    const char *text = resource ? remembered(WORDS("qconf", "-se", host), NULL) : NULL;
    AUTO_FREE char *key = xformat("%s=", resource ?: "");

    for (const char *at = text; at && (at = strstr(at, key)); at++)
        if (at > text && strchr(" ,", at[-1]))
            return strtol(at + strlen(key), NULL, 10);
    return unused;
}

static long number_in(const char *xml, const char *tag)
{
    AUTO_FREE char *text = xml_text(xml, tag);

    return strtol(text, NULL, 10);
}

/* One queue on one host. `hosts` has those whose GPUs the whole cluster's sum already holds. */
static void count_instance(json_t *info, json_t *queues, struct strvec *hosts, const char *instance,
                           const struct strvec *open, const char *gpu)
{
    AUTO_FREE char *name = xml_text(instance, "name");
    AUTO_FREE char *state = xml_text(instance, "state");
    AUTO_FREE char *gpus = resource_text(instance, gpu);
    AUTO_FREE char *memory = resource_text(instance, "mem_total");
    bool is_open = strvec_has(open, name);
    const char *host = strchr(name, '@') ? strchr(name, '@') + 1 : "";

    name[strcspn(name, "@")] = '\0';
    if (!json_object_get(queues, name))
        json_object_set_new(queues, name,
                            json_pack("{sssbsbsssnsnsns[]s[]}", "name", name, "default", false,
                                      "usable", false, "reason", "not for you", "default_time",
                                      "max_nodes", "partition_qos", "gpus", "access"));
    json_t *queue = json_object_get(queues, name);
    long slots = number_in(instance, "slots_total");
    long unused = *state ? 0 : MAX(number_in(instance, "resource name=\"slots\""), 0);
    long total_gpus = *gpus ? gpus_of_host(host, gpu, strtol(gpus, NULL, 10)) : 0;
    long unused_gpus = unused ? strtol(gpus, NULL, 10) : 0;
    long bytes = 0;

    add_to(queue, "nodes", 1);
    add_to(queue, "free_nodes", unused && unused >= slots);
    add_to(queue, "cpus", slots);
    add_to(queue, "free_cpus", unused);
    raise_to(queue, "max_time", instance_limit(instance));
    raise_to(queue, "node_memory", size_parse(memory, &bytes) ? bytes : 0);
    count_gpus(queue, total_gpus, unused_gpus);
    if (!is_open)
        return;
    json_set_bool(queue, "usable", true);
    json_object_set_new(queue, "reason", json_null());
    if (!strvec_has(hosts, host))
        count_gpus(info, total_gpus, unused_gpus);
    strvec_add_unique(hosts, host);
}

json_t *site_info(struct scheduler_cache *answers, const json_t *settings, struct error *err)
{
    struct site_resources resources;
    AUTO_JSON *queues = json_object();
    AUTO_STRVEC open = {0};
    AUTO_STRVEC hosts = {0};
    AUTO_STRVEC projects = {0};
    const char *name;
    json_t *queue;

    (void)answers;
    if (site_resources(settings, &resources, err) < 0)
        return NULL;
    AUTO_FREE char *shown = xformat("h_rt,s_rt,slots,mem_total,%s", resources.gpu.name ?: "slots");
    const char *cursor = remembered(WORDS("qstat", "-xml", "-F", shown, "-u", "$user"), err);
    if (!cursor)
        return NULL;
    json_t *info = json_pack("{sssssssbs[]s[]s[]s[]}", "backend", "gridengine", "cluster",
                             grid_cluster(), "user", env_own("USER") ?: "you", "accounting", true,
                             "partitions", "gpus", "qos", "accounts");
    split_at_blanks(&open, remembered(WORDS("qselect", "-U", "$user"), NULL) ?: "");
    for (char *instance; (instance = xml_next(&cursor, "Queue-List")); free(instance))
        count_instance(info, queues, &hosts, instance, &open, resources.gpu.name);
    json_object_foreach (queues, name, queue) {
        if (json_get_long(queue, "max_time") == LONG_MAX)
            json_object_set_new(queue, "max_time", json_null());
        json_array_append(json_object_get(info, "partitions"), queue);
    }
    split_at_blanks(&projects, remembered(WORDS("qconf", "-sprjl"), NULL) ?: "");
    for (size_t i = 0; i < projects.count; i++)
        json_array_append_new(json_object_get(info, "accounts"),
                              json_pack("{ss}", "name", projects.items[i]));
    return info;
}
