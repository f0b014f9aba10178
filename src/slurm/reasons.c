#include "slurm/reasons.h"

#include <fnmatch.h>

#include "base/text.h"

char *slurm_reason_in_words(const char *reason)
{
    /* The first pattern that fits decides. */
    static const char *const meanings[][2] = {
        {"Resources", "next in line, and waiting for nodes to come free"},
        {"Priority", "other jobs are ahead of it"},
        {"JobArrayTaskLimit", "max_parallel runs are already running"},
        {"BeginTime",
         "Slurm holds it until its start time, as it does for a while after a requeue"},
        {"DependencyNeverSatisfied", "it can never start: a job that it depends on has failed"},
        {"Dependency", "waiting for an earlier job to end"},
        {"*[Hh]eld*", "it is held until someone runs 'scontrol release'"},
        {"*PerJob*", "it can never start: it asks for more than one job may have"},
        {"Partition*Limit", "it can never start: it asks for more than the partition allows"},
        {"BadConstraints", "it can never start: no node fits the request"},
        {"Invalid*", "it can never start: its account or QoS is not valid"},
        {"Partition[DI]*", "its partition is closed"},
        {"QOS*", "its QoS is at a limit until other jobs end"},
        {"Assoc*", "its account is at a limit until other jobs end"},
        {"ReqNodeNotAvail*", "the nodes that it needs are down, drained or reserved"},
        {"Nodes required*", "the nodes that it needs are down, drained or reserved"},
    };

    if (!reason || !*reason || text_equal(reason, "None"))
        return xstrdup("waiting for Slurm to schedule it");
    for (size_t i = 0; i < COUNT_OF(meanings); i++)
        if (fnmatch(meanings[i][0], reason, 0) == 0)
            return xformat("%s (%.*s)", meanings[i][1], 40, reason);
    return xformat("waiting in Slurm's queue (%s)", reason);
}
