#include "exec/supervise/blame.h"

#include "base/text.h"

void blame_host(struct findings *found, const char *host, const char *cause)
{
    strvec_add_unique(&found->bad_hosts, host);
    json_set_text(found->host_faults, host, cause);
    found->end.node_failed = true;
}

static bool own_host_answers(const struct supervisor *self)
{
    return !self->scheduler->node_is_lost(self->allocation->own_host, false);
}

/* Before and after, since an outage may begin or end meanwhile. */
bool host_alone_is_lost(const struct supervisor *self, const char *host)
{
    return own_host_answers(self) && self->scheduler->node_is_lost(host, false) &&
           own_host_answers(self);
}

bool blame_unreachable_node(const struct supervisor *self, struct findings *found)
{
    /* Otherwise an outage would cost a question for each node. */
    if (found->shape.nodes == 1 || !own_host_answers(self))
        return false;
    for (long node = 0; node < found->shape.nodes; node++) {
        const char *host = self->allocation->place.hosts.items[node];
        if (text_equal(host, self->allocation->own_host) || !host_alone_is_lost(self, host))
            continue;
        blame_host(found, host, NODE_WENT_SILENT);
        return true;
    }
    return false;
}

void blame_silent_nodes(const struct supervisor *self, struct findings *found)
{
    bool given_up = found->end.node_failed;

    for (long node = 0; node < found->shape.nodes && !found->bad_hosts.count; node++) {
        const char *host = self->allocation->place.hosts.items[node];
        if (found->done[node] || text_equal(host, self->allocation->own_host) ||
            !self->scheduler->node_is_lost(host, given_up))
            continue;
        found->end.node_failed = true;
        if (!given_up && !own_host_answers(self))
            return;
        blame_host(found, host, NODE_WENT_SILENT);
    }
}
