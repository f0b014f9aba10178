#include "slurm/info.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "os/environment.h"
#include "os/path.h"
#include "slurm/command.h"
#include "slurm/nodes.h"
#include "slurm/site.h"

enum {
    ACCOUNTING_TIMEOUT = 10
};

bool slurm_is_at_hand(void)
{
    AUTO_FREE char *sbatch = path_find_program("sbatch");

    return sbatch && !text_equal(env_own("STINT_PROFILE"), "local");
}

/* `id` knows LDAP, and a static program does not. */
static char *ask_id(const char *option)
{
    AUTO_RESULT result = {0};

    command_run(&(struct command){.argv = WORDS("id", option), .timeout = SLURM_TIMEOUT}, &result,
                NULL);
    return text_trim(strbuf_take(&result.out));
}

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

static json_t *list_of(const char *text, char separator)
{
    AUTO_STRVEC items = {0};

    strvec_split(&items, text ? text : "", separator);
    return json_words(strvec_words(&items));
}

static bool list_has(const json_t *list, const char *name)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (text_equal(json_text_at(list, i), name))
            return true;
    return false;
}

/* Rows as lists of text. NULL where there is no accounting. */
static json_t *ask_accounting(const char *const *words)
{
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC lines = {0};
    AUTO_RESULT result = {0};

    strvec_add_all(&argv, WORDS("sacctmgr", "--noheader", "--parsable2", "show"));
    strvec_add_all(&argv, words);
    if (slurm_run(strvec_words(&argv), ACCOUNTING_TIMEOUT, &result, NULL) < 0)
        return NULL;
    json_t *rows = json_array();
    strvec_split(&lines, strbuf_text(&result.out), '\n');
    for (size_t i = 0; i < lines.count; i++)
        if (*lines.items[i])
            json_array_append_new(rows, list_of(lines.items[i], '|'));
    return rows;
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
    AUTO_JSON *rows = ask_accounting(
        WORDS("associations", user, cluster,
              "format=Account,MaxWall,MaxJobs,MaxSubmit,MaxTRES,GrpTRES,Partition,QOS,DefaultQOS"));
    AUTO_JSON *defaults =
        rows ? ask_accounting(WORDS("user", json_get_text(info, "user"), "format=DefaultAccount"))
             : NULL;
    size_t i;
    json_t *row;

    json_set_bool(info, "accounting", rows);
    json_array_foreach (rows, i, row) {
        json_t *account = with_limits(row);
        json_set_bool(account, "default",
                      list_has(json_array_get(defaults, 0), json_text_at(row, 0)));
        json_object_set_new(account, "partition", text_or_null(json_text_at(row, 6)));
        json_object_set_new(account, "qos", list_of(json_text_at(row, 7), ','));
        json_object_set_new(account, "default_qos", text_or_null(json_text_at(row, 8)));
        json_array_append_new(json_object_get(info, "accounts"), account);
    }
}

static void add_qos(json_t *info)
{
    const json_t *accounts = json_object_get(info, "accounts");
    AUTO_JSON *rows =
        json_array_size(accounts)
            ? ask_accounting(
                  WORDS("qos", "format=Name,MaxWall,MaxJobsPU,MaxSubmitPU,MaxTRES,MaxTRESPU"))
            : NULL;
    size_t i;
    json_t *row;

    json_array_foreach (rows, i, row) {
        bool is_ours = json_find_by(json_object_get(info, "partitions"), "partition_qos",
                                    json_text_at(row, 0));
        for (size_t j = 0; j < json_array_size(accounts); j++)
            is_ours = is_ours || list_has(json_object_get(json_array_get(accounts, j), "qos"),
                                          json_text_at(row, 0));
        if (is_ours)
            json_array_append_new(json_object_get(info, "qos"), with_limits(row));
    }
}

/* Does a partition's AllowKIND or DenyKIND let `name` in? */
static bool admits(const char *line, const char *kind, const char *name)
{
    AUTO_FREE char *allow_key = xformat("Allow%s", kind);
    AUTO_FREE char *deny_key = xformat("Deny%s", kind);
    AUTO_FREE char *allow = slurm_field(line, allow_key);
    AUTO_FREE char *deny = slurm_field(line, deny_key);
    AUTO_JSON *allowed = list_of(allow, ',');
    AUTO_JSON *denied = list_of(deny, ',');

    return (!allow || list_has(allowed, "ALL") || list_has(allowed, name)) &&
           !list_has(denied, name);
}

/*
 * Fills the partition's "access" with each account and its QoS that get in, the usual ones first.
 */
static void add_access(json_t *partition, const char *line, const json_t *accounts)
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
            if (admits(line, "Qos", json_text_at(offered, j)))
                json_array_insert(qos, is_usual ? 0 : json_array_size(qos),
                                  json_array_get(offered, j));
        }
        if ((only && !text_equal(only, json_get_text(partition, "name"))) ||
            !admits(line, "Accounts", name) || (json_array_size(offered) && !json_array_size(qos)))
            continue;
        json_array_insert_new(access,
                              json_get_bool(account, "default") ? 0 : json_array_size(access),
                              json_pack("{sosO}", "account", json_text(name), "qos", qos));
    }
}

static const char *why_closed(const json_t *partition, const char *line, const json_t *accounts,
                              const json_t *groups)
{
    AUTO_FREE char *state = slurm_field(line, "State");
    bool in_group = false;

    for (size_t i = 0; i < json_array_size(groups); i++)
        in_group = in_group || admits(line, "Groups", json_text_at(groups, i));
    if (json_array_size(groups) && !in_group)
        return "not for your groups";
    if (json_array_size(accounts) && !json_array_size(json_object_get(partition, "access")))
        return "not for your accounts and QoS";
    return text_equal(state, "UP") ? NULL : "it starts no jobs now";
}

static json_t *read_partition(const char *line, const json_t *accounts, const json_t *groups)
{
    AUTO_FREE char *name = slurm_field(line, "PartitionName");
    AUTO_FREE char *is_default = slurm_field(line, "Default");
    AUTO_FREE char *max_time = slurm_field(line, "MaxTime");
    AUTO_FREE char *default_time = slurm_field(line, "DefaultTime");
    AUTO_FREE char *max_nodes = slurm_field(line, "MaxNodes");
    AUTO_FREE char *qos = slurm_field(line, "QoS");
    json_t *partition = json_pack(
        "{sosbsosososos[]s[]}", "name", json_text(name), "default", text_equal(is_default, "YES"),
        "max_time", seconds_or_null(max_time), "default_time", seconds_or_null(default_time),
        "max_nodes", number_or_null(max_nodes), "partition_qos",
        text_or_null(text_equal(qos, "N/A") ? NULL : qos), "access", "gpus");

    for (const char *const *key = WORDS("nodes", "free_nodes", "cpus", "free_cpus", "node_memory");
         *key; key++)
        json_set_long(partition, *key, 0);
    add_access(partition, line, accounts);
    const char *closed = why_closed(partition, line, accounts, groups);
    json_set_bool(partition, "usable", !closed);
    json_object_set_new(partition, "reason", json_text(closed));
    return partition;
}

json_t *slurm_info(struct scheduler_cache *answers, struct error *err)
{
    AUTO_RESULT listing = {0};
    AUTO_STRVEC lines = {0};

    if (slurm_site_load(answers, SITE_RECENT, err) < 0)
        return NULL;
    if (slurm_run(WORDS("scontrol", "--oneliner", "show", "partition"), SLURM_TIMEOUT, &listing,
                  err) < 0)
        return error_wrap(err, "Slurm does not answer"), NULL;
    AUTO_FREE char *user = ask_id("-un");
    AUTO_FREE char *group_names = ask_id("-Gn");
    AUTO_JSON *groups = list_of(group_names, ' ');
    AUTO_JSON *info = json_pack("{sssosos[]s[]s[]s[]}", "backend", "slurm", "cluster",
                                json_text(json_get_text_or(answers->site, "cluster", "")), "user",
                                json_text(user), "accounts", "qos", "partitions", "gpus");
    json_t *partitions = json_object_get(info, "partitions");

    add_accounts(info);
    strvec_split(&lines, strbuf_text(&listing.out), '\n');
    for (size_t i = 0; i < lines.count; i++)
        if (text_after(lines.items[i], "PartitionName="))
            json_array_append_new(
                partitions,
                read_partition(lines.items[i], json_object_get(info, "accounts"), groups));
    add_qos(info);
    return slurm_count_nodes(partitions, json_object_get(info, "gpus"), err) < 0 ? NULL
                                                                                 : TAKE(info);
}
