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
    return !self->job->scheduler->node_is_lost(self->allocation->own_host, false);
}

static bool some_are_lost(const struct supervisor *self, char **hosts, size_t count)
{
    AUTO_FREE char *list = strvec_join(&(struct strvec){hosts, .count = count}, ",");

    return self->job->scheduler->node_is_lost(list, false);
}

bool hosts_answer(const struct supervisor *self, const struct strvec *hosts)
{
    return !some_are_lost(self, hosts->items, hosts->count);
}

/* By bisection. Our own host is asked before and after, since an outage may begin or end meanwhile.
 */
const char *find_lost_host(const struct supervisor *self, const struct strvec *hosts)
{
    char **first = hosts->items;
    size_t count = hosts->count;

    if (!count || (count > 1 && !some_are_lost(self, first, count)) || !own_host_answers(self))
        return NULL;
    while (count > 1) {
        size_t half = count / 2;
        bool is_in_front = some_are_lost(self, first, half);
        first += is_in_front ? 0 : half;
        count = is_in_front ? half : count - half;
    }
    return some_are_lost(self, first, 1) && own_host_answers(self) ? *first : NULL;
}

bool blame_unreachable_node(const struct supervisor *self, struct findings *found)
{
    AUTO_STRVEC others = {0};

    for (long node = 0; found->shape.nodes > 1 && node < found->shape.nodes; node++)
        if (!text_equal(self->allocation->place.hosts.items[node], self->allocation->own_host))
            strvec_add(&others, self->allocation->place.hosts.items[node]);
    const char *host = find_lost_host(self, &others);
    if (host)
        blame_host(found, host, NODE_WENT_SILENT);
    return host;
}

void blame_silent_nodes(const struct supervisor *self, struct findings *found)
{
    bool given_up = found->end.node_failed;

    for (long node = 0; node < found->shape.nodes && !found->bad_hosts.count; node++) {
        const char *host = self->allocation->place.hosts.items[node];
        if (found->done[node] || text_equal(host, self->allocation->own_host) ||
            !self->job->scheduler->node_is_lost(host, given_up))
            continue;
        found->end.node_failed = true;
        if (!given_up && !own_host_answers(self))
            return;
        blame_host(found, host, NODE_WENT_SILENT);
    }
}
