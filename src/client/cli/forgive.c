#include "base/hostlist.h"
#include "client/cli/cli.h"
#include "store/bad_nodes.h"

static int forgive_main(struct invocation *call, struct error *err)
{
    const struct strvec *words = &call->args.words;
    AUTO_STRVEC hosts = {0};
    AUTO_STRVEC forgotten = {0};

    for (size_t i = 0; i < words->count; i++)
        if (!*words->items[i] || !hostlist_expand(&hosts, words->items[i]))
            return error_usage(err, "'%s' is not a list of nodes such as n1 or n[1-3]",
                               words->items[i]);
    if (bad_nodes_forget(&call->store, &hosts, &forgotten, err) < 0)
        return -1;
    strvec_sort(&forgotten);
    AUTO_FREE char *list = strvec_join(&forgotten, ",");
    if (forgotten.count)
        note("new jobs may use %s again", list);
    else
        note("no%s node is being avoided", hosts.count ? " such" : "");
    return 0;
}

const struct subcommand forgive_command = {
    .name = "forgive",
    .purpose = TO_MAINTAIN,
    .usage = "[NODES...]",
    .summary = "Forget the nodes that have failed runs.",
    .details = "Without names it forgets them all. 'stint info' lists them. Jobs that are already "
               "queued keep their own list of nodes to avoid.",
    .examples = "stint forgive\nstint forgive 'gpu[12,17]'",
    .options = OPTIONS(OPTION_HOST, {"profile", 'P', "NAME", "On this profile's host."}),
    .most_words = SIZE_MAX,
    .reach = REACH_PROFILE,
    .main = UNLESS_CLIENT(forgive_main),
};
