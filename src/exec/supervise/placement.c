#include "exec/supervise/placement.h"

#include <math.h>
#include <stdlib.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "jobs/avoidance.h"
#include "jobs/job.h"
#include "jobs/lease.h"
#include "os/clock.h"
#include "store/bad_nodes.h"

enum {
    FORGIVEN_AFTER = 24 * 3600
};

struct placement {
    const struct allocation *job;
    struct allocation working; /* It borrows all but its hosts from the job's. */
    char *host_list;
    struct strvec unfit;
    bool has_stalled; /* The last attempt, in this job. */
};

/* In the job's order, which is the one in which a scheduler numbers them. */
static void take_hosts(struct supervisor *self)
{
    struct placement *placement = self->placement;
    struct allocation *working = &placement->working;
    const struct strvec *all = &placement->job->place.hosts;
    struct strvec *hosts = &working->place.hosts;

    strvec_free(hosts);
    for (size_t i = 0; i < all->count && (long)hosts->count < self->run->shape.nodes; i++)
        if (!strvec_has(&placement->unfit, all->items[i]))
            strvec_add(hosts, all->items[i]);
    string_replace(&placement->host_list, strvec_join(hosts, ","));
    working->host_list = self->run->shape.hosts = placement->host_list;
    working->place.spare_nodes = (long)(all->count - hosts->count);
    working->place.own_host =
        text_equal(hosts->items[0], working->own_host) ? NULL : working->own_host;
}

void placement_open(struct supervisor *self, const struct allocation *job)
{
    self->placement = xcalloc(1, sizeof *self->placement);
    *self->placement = (struct placement){.job = job, .working = *job};
    self->allocation = &self->placement->working;
    if (!supervisor_has_spares(self))
        return;
    self->placement->working.place.hosts = (struct strvec){0};
    take_hosts(self);
}

void placement_close(struct supervisor *self)
{
    if (supervisor_has_spares(self))
        strvec_free(&self->placement->working.place.hosts);
    self->run->shape.hosts = NULL;
    free(self->placement->host_list);
    strvec_free(&self->placement->unfit);
    free(TAKE(self->placement));
}

void placement_idle_spares(const struct supervisor *self, struct strvec *hosts)
{
    const struct placement *placement = self->placement;
    const struct strvec *all = &placement->job->place.hosts;

    for (size_t i = 0; supervisor_has_spares(self) && i < all->count; i++)
        if (!strvec_has(&placement->unfit, all->items[i]) &&
            !strvec_has(&placement->working.place.hosts, all->items[i]))
            strvec_add(hosts, all->items[i]);
}

/* A spare may have died while it waited. */
static bool has_nodes_without(struct supervisor *self, const struct strvec *bad)
{
    struct placement *placement = self->placement;
    const struct strvec *all = &placement->job->place.hosts;
    long sound = 0;

    strvec_add_all(&placement->unfit, strvec_words(bad));
    for (size_t i = 0; i < all->count && sound < self->run->shape.nodes; i++) {
        const char *host = all->items[i];
        if (strvec_has(&placement->unfit, host))
            continue;
        if (strvec_has(&placement->working.place.hosts, host) ||
            !self->scheduler->node_is_lost(host, false))
            sound++;
        else
            strvec_add(&placement->unfit, host);
    }
    return sound == self->run->shape.nodes;
}

/* Would the next attempt get to work before its warning, if it starts as fast as this one? */
static bool has_time_left(const struct supervisor *self, const struct findings *found)
{
    double start_up = found->training_at > 0 ? found->training_at - found->began_at : 0;

    return clock_steady() + start_up + (found->lingers ? LEASE_SECONDS : 0) <
           MIN(self->times.warn_at, self->times.deadline);
}

static bool job_goes_on(const struct supervisor *self, const struct attempt_end *end)
{
    return self->terminated_at == 0 && !self->notice.over && !self->notice.preempted &&
           !end->requeued && !end->time_limit && !end->warned;
}

/* A guard that reaches only the scheduler would take the job's going on for its attempt's. */
static bool shut_out_last(struct supervisor *self, const struct findings *found)
{
    self->placement->working.has_stale_step |= found->done_count < found->shape.own_nodes;
    return !found->lingers ||
           (self->scheduler->fence &&
            self->scheduler->fence(self->allocation, attempts_last(&self->attempts)->number));
}

bool placement_stay(struct supervisor *self, const struct findings *found, enum verdict verdict)
{
    const struct attempt_end *end = &found->end;
    bool stalled_before = self->placement->has_stalled;

    self->placement->has_stalled = end->stalled;
    if (verdict == VERDICT_RETRY) {
        /* An allocation in which nothing can be launched seldom gets better. */
        if (found->launch_failed || (self->policy.resumable && !has_time_left(self, found)))
            return false;
        shut_out_last(self, found);
        return true;
    }
    if (!job_goes_on(self, end) || !has_time_left(self, found) || self->run->shape.own_steps)
        return false;
    /* A second stall on the same nodes casts doubt on them. */
    if (!end->node_failed)
        return end->stalled && !end->asked && !stalled_before && !found->lingers;
    if (!supervisor_has_spares(self) || !found->bad_hosts.count ||
        !has_nodes_without(self, &found->bad_hosts) || !shut_out_last(self, found))
        return false;
    take_hosts(self);
    return true;
}

/*
 * The user's own list, and the nodes that have failed this run lately or more than once: in weeks,
 * sound nodes fail too. NULL if none ever has.
 */
static char *nodes_to_avoid(const struct supervisor *self)
{
    AUTO_STRVEC failed = {0};
    AUTO_STRVEC hosts = {0};

    for (size_t i = 0; i < self->attempts.count; i++) {
        AUTO_FACTS facts = attempt_facts(&self->attempts.items[i]);
        bool is_recent = clock_now() < MAX(facts.ended, facts.started) + FORGIVEN_AFTER;
        for (size_t j = 0; j < facts.bad_hosts.count; j++)
            if (is_recent || strvec_has(&failed, facts.bad_hosts.items[j]))
                strvec_add_unique(&hosts, facts.bad_hosts.items[j]);
        strvec_add_all(&failed, strvec_words(&facts.bad_hosts));
    }
    if (spec_exclude(self->run->settings))
        strvec_add(&hosts, spec_exclude(self->run->settings));
    return failed.count ? strvec_join(&hosts, ",") : NULL;
}

static bool could_start(const struct supervisor *self, const json_t *settings)
{
    AUTO_SCHEDULER_CACHE answers = {.store = self->run->store};

    return job_could_start(&answers, settings);
}

/* The nodes that have failed other runs, if the job can do without those too. */
static void avoid_remembered(const struct supervisor *self, json_t *settings, char **avoided)
{
    const struct assignment *run = self->run;
    const char *listed = spec_exclude(settings) ?: "";
    AUTO_STRVEC hosts = {0};

    bad_nodes_to_avoid(run->store, run->plan, settings, self->allocation->place.job.cluster,
                       USUALLY_AVOIDED, &hosts);
    for (size_t i = hosts.count; i-- > 0;)
        if (hostlist_has(listed, hosts.items[i]))
            strvec_remove(&hosts, i);
    if (!hosts.count)
        return;
    if (*listed)
        strvec_add(&hosts, listed);
    AUTO_FREE char *list = strvec_join(&hosts, ",");
    json_set_text(settings, KEY(exclude), list);
    if (could_start(self, settings))
        string_replace(avoided, TAKE(list));
}

/* Where the cluster cannot give all that we would like, the spares go first, and then the list. */
struct next_nodes placement_next_nodes(const struct supervisor *self)
{
    const struct shape *shape = &self->run->shape;
    long most = supervisor_has_spares(self) ? shape->nodes + shape->spare_nodes : 0;
    struct next_nodes nodes = {nodes_to_avoid(self), .fewest = most, .most = most};
    AUTO_JSON *settings = json_copy(self->run->settings);

    if (nodes.avoided && *nodes.avoided)
        json_set_text(settings, KEY(exclude), nodes.avoided);
    if ((!nodes.avoided && !most) || could_start(self, settings)) {
        avoid_remembered(self, settings, &nodes.avoided);
        return nodes;
    }
    nodes.fewest = shape->nodes;
    json_object_del(settings, KEY(spare_nodes));
    if (!most || !could_start(self, settings))
        string_replace(&nodes.avoided, NULL);
    return nodes;
}
