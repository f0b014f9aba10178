#include "platform/slurm/limits.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "core/spec.h"
#include "os/environment.h"
#include "platform/slurm/command.h"

enum {
    TIMEOUT = 10
};

/* An association for the partition outranks the account's general one. */
static json_t *association_of(const json_t *site, const json_t *settings, const char *partition)
{
    AUTO_FREE char *name = slurm_ask_id("-un");
    AUTO_FREE char *user = xformat("user=%s", name);
    AUTO_FREE char *cluster = xformat("cluster=%s", json_get_text_or(site, "cluster", ""));
    const char *named = spec_account(settings) ?: env_own("SBATCH_ACCOUNT");
    AUTO_JSON *rows = slurm_accounting(
        WORDS("associations", user, cluster,
              "format=Account,Partition,MaxSubmit,GrpSubmit,DefaultQOS,QOS,MaxWall"),
        TIMEOUT);
    AUTO_FREE char *usual = rows && !named ? slurm_default_account(user, cluster, TIMEOUT) : NULL;
    const char *account = named ?: usual;
    json_t *found = NULL;
    json_t *row;
    size_t i;

    json_array_foreach (rows, i, row)
        if (json_array_size(row) == 7 && text_equal(json_text_at(row, 0), account) &&
            (text_equal(json_text_at(row, 1), partition) || (!found && !*json_text_at(row, 1))))
            found = row;
    return json_incref(found);
}

static const char *qos_of(const json_t *settings, const json_t *association)
{
    const char *named = spec_qos(settings) ?: env_own("SBATCH_QOS");

    if (named || !association)
        return named ?: "normal";
    const char *offered = json_text_at(association, 5);
    return *json_text_at(association, 4)       ? json_text_at(association, 4)
           : *offered && !strchr(offered, ',') ? offered
                                               : "normal";
}

static bool has_zero(const json_t *row, size_t first, size_t last)
{
    for (size_t i = first; i <= last && i < json_array_size(row); i++)
        if (text_equal(json_text_at(row, i), "0"))
            return true;
    return false;
}

struct standing slurm_standing(const json_t *site, const json_t *settings, const char *partition)
{
    const json_t *fields = json_object_get(json_object_get(site, "partitions"), partition);
    AUTO_JSON *association = association_of(site, settings, partition);
    AUTO_JSON *rows = slurm_accounting(
        WORDS("qos", "format=Name,Flags,MaxSubmitPU,MaxSubmitPA,GrpSubmit,MaxWall"), TIMEOUT);
    struct standing standing = {0};
    long of_partition = 0;
    json_t *row;
    size_t i;

    if (has_zero(association, 2, 3))
        standing.barred_by = xformat("account '%s'", json_text_at(association, 0));
    json_array_foreach (rows, i, row) {
        const char *name = json_text_at(row, 0);
        if (json_array_size(row) != 6 || (!text_equal(name, qos_of(settings, association)) &&
                                          !text_equal(name, json_get_text(fields, "QoS"))))
            continue;
        standing.lifts_time = standing.lifts_time || strstr(json_text_at(row, 1), "PartitionTime");
        duration_parse(json_text_at(row, 5), text_equal(name, json_get_text(fields, "QoS"))
                                                 ? &of_partition
                                                 : &standing.longest);
        if (has_zero(row, 2, 4))
            string_replace(&standing.barred_by, xformat("QoS '%s'", name));
    }
    standing.longest = of_partition ?: standing.longest;
    if (association && !standing.longest)
        duration_parse(json_text_at(association, 6), &standing.longest);
    return standing;
}

void standing_free(struct standing *standing)
{
    free(standing->barred_by);
}
