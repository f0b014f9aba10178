#include "jobs/avoidance.h"

#include "jobs/job.h"
#include "store/bad_nodes.h"

/* An outage can make many sound nodes look bad at once. */
static size_t most_avoided(const struct platform *platform, const struct scheduler_cache *answers)
{
    long largest = platform->most_nodes ? platform->most_nodes(answers) : 0;

    return largest ? (size_t)MAX(largest / 10, 2) : USUALLY_AVOIDED;
}

json_t *avoiding_bad_nodes(const struct store *store, const struct plan *plan,
                           const json_t *settings, const char *cluster,
                           struct scheduler_cache *answers, struct strvec *hosts)
{
    const struct platform *platform = platform_of(settings);
    const char *own = spec_exclude(settings);

    if (!platform->could_start || !cluster)
        return json_incref((json_t *)settings);
    bad_nodes_to_avoid(store, plan, settings, cluster, most_avoided(platform, answers), hosts);
    while (hosts->count) {
        AUTO_JSON *narrowed = json_copy((json_t *)settings);
        AUTO_FREE char *bad = strvec_join(hosts, ",");
        AUTO_FREE char *all = own ? xformat("%s,%s", own, bad) : xstrdup(bad);
        json_set_text(narrowed, KEY(exclude), all);
        if (job_could_start(answers, narrowed))
            return TAKE(narrowed);
        for (size_t kept = hosts->count / 2; hosts->count > kept;)
            strvec_remove(hosts, hosts->count - 1);
    }
    return json_incref((json_t *)settings);
}
