/*
 * The supervisor's side of `health`. It sees what no node can: one that never reports, one that
 * differs from its peers, and a check that fails everywhere and so proves nothing against any.
 */
#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "base/units.h"
#include "core/health.h"
#include "exec/supervise/blame.h"
#include "exec/supervise/hooks.h"
#include "exec/supervise/watch.h"
#include "os/clock.h"
#include "plugins/container/runtime.h"
#include "store/bad_nodes.h"

enum {
    /* Attempts in a row in which no node passes. After these, the check is the likelier fault. */
    MOST_STRIKES = 3,
    LEAST_PATIENCE = 10
};

struct health_watch {
    const struct live_attempt *live;
    long reports;
    bool has_passed;
    double due; /* For the last report; INFINITY while none is awaited. */
};

static const char *host_of(const struct supervisor *self, long node)
{
    return self->allocation->place.hosts.items[node];
}

static void remember(const struct supervisor *self, const char *host, const char *cause,
                     bool is_confirmed)
{
    bad_node_remember(
        self->run,
        (struct bad_node){host, self->job->place.job.cluster, cause,
                          .only_for =
                              is_confirmed ? NULL : json_get_text(self->run->plan->head, "token")});
}

static bool failed_everywhere(const json_t *nodes)
{
    bool has_failed = false;

    for (size_t node = 0; node < json_array_size(nodes); node++)
        has_failed = has_failed || health_report_of(nodes, node).failed;
    return has_failed && !health_passed_anywhere(nodes);
}

/* The facts of the attempt `back` before this one, if its check failed everywhere; else zero. */
static struct attempt_facts strike_before(const struct supervisor *self, size_t back)
{
    const struct attempts *attempts = &self->attempts;
    struct attempt_facts facts =
        attempt_facts(back < attempts->count ? &attempts->items[attempts->count - 1 - back] : NULL);

    if (facts.round != self->run->round || !failed_everywhere(facts.nodes)) {
        attempt_facts_free(&facts);
        return (struct attempt_facts){0};
    }
    return facts;
}

/* A lone node's fault counts once another has passed, unless a shared disk was away meanwhile. */
static void confirm_earlier_faults(const struct supervisor *self)
{
    for (size_t back = 1;; back++) {
        AUTO_FACTS facts = strike_before(self, back);
        if (!facts.source)
            return;
        const char *host = facts.bad_hosts.count == 1 ? facts.bad_hosts.items[0] : NULL;
        if (host && !health_report_of(facts.nodes, 0).may_be_shared &&
            !strvec_has(&self->allocation->place.hosts, host))
            remember(self, host, json_get_text(facts.host_faults, host), true);
    }
}

static void accuse(struct findings *found, long node, char *fault)
{
    struct health_report report = health_report_of(found->nodes, (size_t)node);

    report.passed = false;
    report.failed = true;
    json_object_set_new(json_array_get(found->nodes, (size_t)node), HEALTH_FACT,
                        health_report_write(&report));
    found->problem_node = found->problem ? found->problem_node : node;
    findings_add_problem(found, 1, fault);
    string_replace(&found->faults[node], fault);
}

/* Against the nodes that have as many ports, if at least half of those do better. */
static void compare_links(struct findings *found)
{
    size_t count = (size_t)found->shape.nodes;
    AUTO_FREE struct health_report *reports = xcalloc(count, sizeof *reports);

    for (size_t node = 0; node < count; node++)
        reports[node] = health_report_of(found->nodes, node);
    for (size_t node = 0; node < count; node++) {
        const struct health_report *own = &reports[node];
        long alike = 0;
        long better = 0;
        for (size_t other = 0; own->passed && own->links < own->ports && other < count; other++) {
            alike += reports[other].ports == own->ports;
            better += reports[other].ports == own->ports && reports[other].links > own->links;
        }
        if (better && 2 * better >= alike)
            accuse(found, (long)node,
                   xformat("only %ld of its %ld InfiniBand links %s active, fewer than on the "
                           "other nodes",
                           own->links, own->ports, own->links == 1 ? "is" : "are"));
    }
}

static double patience(const struct supervisor *self)
{
    /* There a node first fetches the image, which may take any time. */
    if (container_is_launched(self->run->settings))
        return INFINITY;
    return MAX(4 * health_limit(self->run->settings), LEAST_PATIENCE);
}

static void *start(const struct live_attempt *live)
{
    struct health_watch *watch = xcalloc(1, sizeof *watch);

    *watch = (struct health_watch){live, .due = INFINITY};
    return watch;
}

static void hear(void *state, const struct message *message)
{
    struct health_watch *watch = state;
    const struct supervisor *self = watch->live->self;
    struct findings *found = watch->live->found;

    if (message->kind != MESSAGE_FACT || !text_equal(message->fact.key, HEALTH_FACT))
        return;
    if (!watch->has_passed && health_report_of(found->nodes, (size_t)message->node).passed) {
        watch->has_passed = true;
        watch->due = clock_steady() + patience(self);
        if (self->job)
            confirm_earlier_faults(self);
    }
    if (++watch->reports == found->shape.own_nodes) {
        watch->due = INFINITY;
        compare_links(found);
    }
}

static double give_up_on_overdue(void *state, double now)
{
    struct health_watch *watch = state;
    struct findings *found = watch->live->found;

    if (watch_is_stopping(watch->live->watch))
        return INFINITY;
    if (now < watch->due)
        return watch->due;
    AUTO_FREE char *waited = duration_format(patience(watch->live->self));
    watch->due = INFINITY;
    for (long node = found->shape.first_node;
         node < found->shape.first_node + found->shape.own_nodes; node++)
        if (!json_object_get(json_array_get(found->nodes, (size_t)node), HEALTH_FACT))
            accuse(found, node,
                   xformat("it had not reported %s after the others; a shared disk may hang there",
                           waited));
    watch_stop(watch->live->watch, FAILURE_GRACE);
    return INFINITY;
}

static void wait_longer(void *state, double seconds)
{
    ((struct health_watch *)state)->due += seconds;
}

static bool strike_out(const struct supervisor *self, struct findings *found)
{
    AUTO_STRVEC hosts = {0};

    for (size_t back = MOST_STRIKES - 1; back > 0; back--) {
        AUTO_FACTS facts = strike_before(self, back);
        if (!facts.source)
            return false;
        for (size_t i = 0; i < facts.bad_hosts.count; i++)
            strvec_add_unique(&hosts, facts.bad_hosts.items[i]);
    }
    for (size_t i = 0; i < found->bad_hosts.count; i++)
        strvec_add_unique(&hosts, found->bad_hosts.items[i]);
    AUTO_FREE char *list = strvec_join(&hosts, ",");
    string_replace(&found->problem,
                   xformat("health failed on every node of %d attempts (%s), so the check or "
                           "something that they share is at fault: %s",
                           MOST_STRIKES, list, found->problem ?: "?"));
    strvec_free(&found->bad_hosts);
    found->end.node_failed = false;
    return true;
}

/* Ends a run whose check keeps failing, and remembers the nodes against which there is evidence. */
static void conclude(const struct supervisor *self, struct findings *found)
{
    for (long node = 0; node < found->shape.nodes; node++) {
        found->was_kept_back = found->was_kept_back || found->faults[node];
        /* On this machine there is no other node to go to. */
        if (found->faults[node] && self->job)
            blame_host(found, host_of(self, node), found->faults[node]);
    }
    if (found->was_kept_back && !self->job && found->problem)
        string_replace(&found->problem, xformat("failed its health check: %s", found->problem));
    bool is_in_doubt = failed_everywhere(found->nodes);
    if (!self->job || (is_in_doubt && strike_out(self, found)))
        return;
    /* The next worker must stay off it, whatever turns out to be true. */
    for (size_t i = 0; (!is_in_doubt || self->allocation->slot) && i < found->bad_hosts.count; i++)
        remember(self, found->bad_hosts.items[i],
                 json_get_text(found->host_faults, found->bad_hosts.items[i]), !is_in_doubt);
}

const struct hook health_hook = {.start = start,
                                 .hear = hear,
                                 .tick = give_up_on_overdue,
                                 .was_absent = wait_longer,
                                 .examine = conclude};
