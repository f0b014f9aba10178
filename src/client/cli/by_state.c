#include "client/cli/by_state.h"

#include "client/cli/query.h"

int target_keep_states(struct target *target, const struct arguments *args, struct error *err)
{
    AUTO_QUERY query = {0};
    AUTO_RANGES all = {0};

    if (!option_is_set(args, "state"))
        return 1;
    if (query_read(&query, args, err) < 0)
        return -1;
    if (query.any_state)
        return error_usage(err, "--state is empty");
    AUTO_FREE char *name = target_name(target);
    all = target->runs;
    target->runs = (struct ranges){0};
    target->whole = false;
    RANGES_FOREACH (&all, index)
        if (query.states[target->sub.runs[index - 1].state])
            ranges_add(&target->runs, index);
    if (!target->runs.count)
        note("no run of %s is %s", name, option_text(args, "state"));
    return target->runs.count > 0;
}
