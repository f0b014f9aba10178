#include "platform/slurm/site.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "base/units.h"
#include "core/settings.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/process.h"
#include "os/publish.h"
#include "platform/slurm/command.h"
#include "platform/slurm/limits.h"

enum {
    CACHE_SECONDS = 3600
};

/* Where the value of a "Key   = value" line starts, or "". */
static const char *config_value(const char *config, const char *key)
{
    AUTO_FREE char *start = xformat("\n%s ", key);
    const char *line = strstr(config, start);

    return line ? line + strlen(start) + strspn(line + strlen(start), " =") : "";
}

char *config_word(const char *config, const char *key)
{
    const char *value = config_value(config, key);

    return xstrndup(value, strcspn(value, " \n"));
}

/* scontrol does not show this setting. */
static bool signals_children(const char *config)
{
    AUTO_FREE char *beside = config_word(config, "SLURM_CONF");
    AUTO_FREE char *path = xformat("%.*scgroup.conf", (int)(path_name(beside) - beside), beside);
    AUTO_FREE char *text = *beside ? file_read_text(path) : NULL;
    AUTO_FREE char *lines = xformat("\n%s", text ?: "");

    return strcasestr(lines, "\nSignalChildrenProcesses=y");
}

static json_t *parse_habits(const char *config, const json_t *partitions)
{
    AUTO_FREE char *mpi = config_word(config, "MpiDefault");
    AUTO_FREE char *tasks = config_word(config, "TaskPlugin");
    AUTO_FREE char *tracker = config_word(config, "ProctrackType");
    AUTO_FREE char *preemption = config_word(config, "PreemptType");
    struct site_habits habits = {
        .mpi = *mpi ? mpi : NULL,
        .binds_cpus = strstr(tasks, "affinity"),
        .signals_tasks_only =
            text_contains_any(tracker, WORDS("cgroup", "pgid")) && !signals_children(config),
        .has_grace = strstr(preemption, "qos") || (!partitions && strstr(preemption, "partition"))};
    const char *name;
    json_t *partition;

    json_object_foreach ((json_t *)partitions, name, partition)
        habits.has_grace |=
            strstr(preemption, "partition") && slurm_number(partition, "GraceTime", 0);
    return record_write(site_habit_fields, &habits, json_object());
}

static void add_partition(json_t *site, const char *line)
{
    AUTO_JSON *fields = slurm_fields(line);
    const char *name = json_get_text(fields, "PartitionName");

    if (name)
        json_object_set_nocheck(json_ensure_object(site, "partitions"), name, fields);
    if (text_equal(json_get_text(fields, "Default"), "YES"))
        json_set_text(site, "default_partition", name);
}

static json_t *parse_site(const char *config, const struct strvec *partitions)
{
    json_t *site = json_object();
    AUTO_FREE char *cluster = config_word(config, "ClusterName");
    AUTO_FREE char *private = config_word(config, "PrivateData");
    AUTO_FREE char *filters = config_word(config, "JobSubmitPlugins");
    bool hides_nodes = strstr(private, "nodes");

    json_set_text(site, "cluster", cluster);
    json_set_text(site, "filters", text_equal(filters, "(null)") ? "" : filters);
    if (strstr(private, "partitions"))
        json_set_text(site, "hidden", hides_nodes ? "partitions,nodes" : "partitions");
    else if (hides_nodes)
        json_set_text(site, "hidden", "nodes");
    json_set_long(site, "max_array_size", strtol(config_value(config, "MaxArraySize"), NULL, 10));
    json_set_long(site, "kill_wait", strtol(config_value(config, "KillWait"), NULL, 10));
    for (size_t i = 0; i < partitions->count; i++)
        add_partition(site, partitions->items[i]);
    json_object_set_new(site, "habits", parse_habits(config, json_object_get(site, "partitions")));
    return site;
}

/* One home may serve the login nodes of several clusters. */
static char *cache_path(const struct store *store)
{
    AUTO_FREE char *program = path_find_program("sbatch");
    AUTO_FREE char *key = xformat("%s %s %s%s", host_name(), env_own("SLURM_CONF") ?: "",
                                  program ?: "", slurm_chosen_cluster() ?: "");

    return store_path(store, CACHE_SITE, "slurm", hash_text(key).hex);
}

/* Only accounting knows these, so there may be none. */
static void ask_for_qos(json_t *site)
{
    AUTO_JSON *rows = slurm_accounting(WORDS("qos", "format=Name,MaxWall,Flags"), 5);

    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        if (json_array_size(row) != 3)
            continue;
        json_t *qos = json_ensure_object(json_ensure_object(site, "qos"), json_text_at(row, 0));
        json_set_text(qos, "MaxWall", json_text_at(row, 1));
        json_set_text(qos, "Flags", json_text_at(row, 2));
    }
}

static int ask_slurm(struct scheduler_cache *answers, const char *cache, struct error *err)
{
    AUTO_RESULT config = {0};
    AUTO_STRVEC partitions = {0};
    AUTO_FREE char *folder = path_parent(cache);
    AUTO_STRBUF text = {0};

    const char *chosen = slurm_chosen_cluster() ?: "";
    if (strchr(chosen, ',') || text_equal(chosen, "all"))
        return error_usage(err,
                           "SLURM_CLUSTERS or SBATCH_CLUSTERS is '%s', but stint follows a run on "
                           "one cluster; name just one",
                           chosen);
    if (slurm_run(WORDS("scontrol", "show", "config"), SLURM_TIMEOUT, &config, err) < 0 ||
        slurm_shown_lines(WORDS("scontrol", "--all", "--oneliner", "show", "partition"),
                          &partitions, err) < 0)
        return config.exit_code == 127
                   ? error_usage(
                         err,
                         "Slurm's commands are not on PATH; use -P local to run on this machine")
                   : error_wrap(err, "Slurm does not answer");
    json_decref(answers->site);
    answers->site = parse_site(strbuf_text(&config.out), &partitions);
    answers->site_is_fresh = true;
    ask_for_qos(answers->site);
    json_set_double(answers->site, "time", clock_now());
    json_write_line(&text, answers->site);
    if (store_create(answers->store, NULL) == 0 && folder_make(folder, NULL) == 0)
        file_publish(cache, &text, 0644, DISPOSABLE, NULL);
    return 0;
}

int slurm_site_load(struct scheduler_cache *answers, enum site_age age, struct error *err)
{
    if (answers->site_is_fresh || (answers->site && age == SITE_ANY_AGE))
        return 0;
    AUTO_FREE char *cache = cache_path(answers->store);
    if (!answers->site)
        answers->site = json_file_first_line(cache);
    bool recent = json_object_get(answers->site, "habits") &&
                  clock_now() < json_get_double(answers->site, "time") + CACHE_SECONDS;
    if (answers->site && (age == SITE_ANY_AGE || (age == SITE_RECENT && recent)))
        return 0;
    return ask_slurm(answers, cache, err);
}

static long usable_nodes(const json_t *partition, const json_t *settings)
{
    AUTO_STRVEC nodes = {0};
    AUTO_STRVEC excluded = {0};
    long usable = slurm_number(partition, "TotalNodes", HOSTLIST_MAX_HOSTS);

    hostlist_expand(&excluded, spec_exclude(settings) ?: "");
    strvec_sort(&excluded);
    if (excluded.count)
        hostlist_expand(&nodes, json_get_text_or(partition, "Nodes", ""));
    for (size_t i = 0; i < nodes.count; i++)
        usable -= strvec_sorted_has(&excluded, nodes.items[i]);
    return usable;
}

static int check_time(const json_t *settings, long longest, const char *kind, const char *name,
                      struct error *err)
{
    long limit = spec_time(settings);
    AUTO_FREE char *allowed = duration_format((double)longest);

    if (!longest || !SPEC_HAS(settings, time) || (limit && limit <= longest))
        return 0;
    return error_usage(err, "%s is longer than %s '%s' allows (%s); use --time %s --resumable",
                       spec_time_text(settings), kind, name, allowed, allowed);
}

/* Slurm would give such a job a limit that its warning does not fit in. */
static int check_warning(const json_t *partition, const json_t *settings, struct error *err)
{
    long usual =
        settings_seconds(partition, "DefaultTime") ?: settings_seconds(partition, "MaxTime");

    if (SPEC_HAS(settings, time) || !usual || spec_warn(settings) < usual)
        return 0;
    return error_usage(err,
                       "warn (%s) must be shorter than the time limit that partition '%s' "
                       "gives; lower --warn or set --time",
                       spec_warn_text(settings), json_get_text(partition, "PartitionName"));
}

static int check_partition(const json_t *site, const char *name, const json_t *settings,
                           struct error *err)
{
    const json_t *partition = json_object_get(json_object_get(site, "partitions"), name);
    long longest = settings_seconds(partition, "MaxTime");
    long nodes = (spec_nodes(settings) ?: 1) + spec_spare_nodes(settings);
    AUTO_STRVEC names = {0};

    if (!partition) {
        json_get_keys(json_object_get(site, "partitions"), &names);
        AUTO_FREE char *all = strvec_join(&names, ", ");
        return error_usage(err, "cluster %s has no partition '%s'; it has %s",
                           json_get_text(site, "cluster"), name, all);
    }
    /* A QoS can lift a partition's limits, and a partition's own QoS outranks the job's. */
    const char *qos_name = spec_qos(settings) ?: "";
    const json_t *qos = json_object_get(json_object_get(site, "qos"), qos_name);
    bool liftable =
        text_contains_any(json_get_text_or(qos, "Flags", ""), WORDS("PartitionTime", "PartitionM"));
    if ((!liftable && check_time(settings, longest, "partition", name, err) < 0) ||
        (text_equal(json_get_text(partition, "QoS"), "N/A") &&
         check_time(settings, settings_seconds(qos, "MaxWall"), "QoS", qos_name, err) < 0))
        return -1;
    long most = MIN(usable_nodes(partition, settings),
                    liftable ? nodes : slurm_number(partition, "MaxNodes", nodes));
    if (nodes > most)
        return error_usage(err,
                           "this needs %ld node%s, but partition '%s' can give it %ld; lower "
                           "--nodes or choose another --partition",
                           nodes, plural(nodes), name, most);
    if (nodes < slurm_number(partition, "MinNodes", 0) && !liftable)
        return error_usage(err,
                           "partition '%s' takes jobs of at least %s nodes; raise --nodes or "
                           "choose another --partition",
                           name, json_get_text(partition, "MinNodes"));
    return check_warning(partition, settings, err);
}

static void list_partitions(const json_t *site, const json_t *settings, struct strvec *names)
{
    const char *inherited = env_own("SBATCH_PARTITION");
    const char *usual = inherited ? inherited : json_get_text_or(site, "default_partition", "");

    strvec_split(names, spec_partition(settings) ?: usual, ',');
}

static long shorter_limit(long limit, long other)
{
    return limit && other ? MIN(limit, other) : limit + other;
}

long slurm_longest_time(const struct scheduler_cache *answers, const json_t *settings)
{
    AUTO_STRVEC names = {0};
    long longest = 0;

    list_partitions(answers->site, settings, &names);
    for (size_t i = 0; i < names.count; i++) {
        const json_t *partition =
            json_object_get(json_object_get(answers->site, "partitions"), names.items[i]);
        AUTO_STANDING standing = json_object_get(answers->site, "qos")
                                     ? slurm_standing(answers->site, settings, names.items[i])
                                     : (struct standing){0};
        longest = shorter_limit(longest, settings_seconds(partition, "MaxTime"));
        longest = shorter_limit(longest, standing.longest);
    }
    return longest;
}

int slurm_site_check(const json_t *site, const json_t *settings, struct error *err)
{
    AUTO_STRVEC names = {0};

    if (json_object_get(site, "partitions"))
        list_partitions(site, settings, &names);
    for (size_t i = 0; i < names.count; i++)
        if (check_partition(site, names.items[i], settings, err) == 0)
            return 0;
    return names.count ? -1 : 0;
}

bool slurm_site_may_take(const json_t *site, const json_t *settings)
{
    const char *filters = json_get_text_or(site, "filters", "");
    const json_t *all = json_object_get(site, "partitions");
    const json_t *qos = json_object_get(json_object_get(site, "qos"), spec_qos(settings) ?: "");
    bool is_named = SPEC_HAS(settings, partition) || env_own("SBATCH_PARTITION");
    AUTO_STRVEC names = {0};

    /* These may move the job, or cut its limit. */
    if (text_contains_any(filters, WORDS("lua", "defaults")))
        return true;
    if (!is_named && strstr(filters, "partition"))
        json_get_keys(all, &names);
    else
        list_partitions(site, settings, &names);
    for (size_t i = 0; i < names.count; i++) {
        const json_t *partition = json_object_get(all, names.items[i]);
        if (check_warning(partition, settings, NULL) < 0 ||
            (text_equal(json_get_text(partition, "QoS"), "N/A") &&
             check_time(settings, settings_seconds(qos, "MaxWall"), "", "", NULL) < 0))
            continue;
        if (check_time(settings, settings_seconds(partition, "MaxTime"), "", "", NULL) == 0)
            return true;
        AUTO_STANDING standing = slurm_standing(site, settings, names.items[i]);
        if (standing.lifts_time)
            return true;
    }
    return false;
}

char *slurm_site_bars(const json_t *site, const json_t *settings)
{
    AUTO_STRVEC names = {0};

    list_partitions(site, settings, &names);
    return slurm_standing(site, settings, names.count ? names.items[0] : "").barred_by;
}
