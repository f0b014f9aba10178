#include "exec/supervise/heartbeats.h"

#include <stdlib.h>

#include "base/text.h"
#include "exec/supervise/blame.h"
#include "exec/supervise/watch.h"
#include "os/clock.h"

enum {
    LONGEST_PAUSE = 30,
    /* By when TCP has sent again what an outage had held up. */
    LAST_RETRANSMISSION = 125
};

#define ALL_ANSWER "\n"

static bool is_silent(const struct heartbeats *beats, long node, double now)
{
    return beats->nodes[node].heard_at > 0 &&
           now >= beats->nodes[node].heard_at + HEARTBEAT_PATIENCE;
}

static bool is_missed(const struct heartbeats *beats, long node, double now)
{
    return is_silent(beats, node, now) && !beats->live->found->done[node] &&
           (beats->nodes[node].has_spoken || supervisor_has_spares(beats->live->self));
}

/* Silence alone proves nothing: the launcher may be slow, or the network away for a while. */
static void probe(void *context, struct strbuf *answer)
{
    const struct heartbeats *beats = context;
    const struct supervisor *self = beats->live->self;
    const char *lost = supervisor_has_spares(self) ? find_lost_host(self, &beats->suspects) : NULL;

    strbuf_add_text(answer, lost ?: hosts_answer(self, &beats->suspects) ? ALL_ANSWER : "");
}

static void finish_probe(void *context)
{
    struct heartbeats *beats = context;
    struct findings *found = beats->live->found;
    const char *answer = strbuf_text(&beats->probe.answer);
    double now = clock_steady();

    beats->due = now + beats->pause;
    /* A container's image can take long to come, and a job has only so many steps. */
    beats->pause = MIN(2 * beats->pause, LONGEST_PAUSE);
    for (long node = 0; node < found->shape.nodes; node++) {
        const char *host = beats->live->self->allocation->place.hosts.items[node];
        struct pulse *pulse = &beats->nodes[node];
        if (!is_missed(beats, node, now) || !strvec_has(&beats->suspects, host))
            continue;
        if (!text_equal(answer, ALL_ANSWER))
            pulse->answers_since = 0;
        else if (pulse->answers_since == 0)
            pulse->answers_since = now;
        if (text_equal(answer, host)) {
            blame_host(found, host, NODE_WENT_SILENT);
        } else if (pulse->has_spoken && pulse->answers_since > 0 &&
                   now >= pulse->answers_since + LAST_RETRANSMISSION) {
            found->end.node_failed = true;
            found->loss = "lost touch with a node";
        } else {
            continue;
        }
        pulse->heard_at = 0;
        beats->lost++;
        beats->due = now;
    }
}

/* One probe covers all the silent nodes, however many they are. */
static void look(void *context)
{
    struct heartbeats *beats = context;
    const struct findings *found = beats->live->found;
    double now = clock_steady();
    double oldest = now;
    long left = 0;

    strvec_free(&beats->suspects);
    for (long node = 0; node < found->shape.nodes; node++) {
        left += found->done[node] && is_silent(beats, node, now);
        if (is_missed(beats, node, now))
            strvec_add(&beats->suspects, beats->live->self->allocation->place.hosts.items[node]);
        else if (beats->nodes[node].heard_at > 0 && !is_silent(beats, node, now))
            oldest = MIN(oldest, beats->nodes[node].heard_at);
    }
    if (left == found->shape.nodes)
        watch_give_up(beats->live->watch, now);
    else if (beats->suspects.count)
        background_call_start(&beats->probe);
    else
        beats->due = oldest + HEARTBEAT_PATIENCE;
}

static void *start(const struct live_attempt *live)
{
    long nodes = live->found->shape.nodes;

    if (!live->self->job || !heartbeats_are_sent(live->self->run))
        return NULL;
    struct heartbeats *beats = xcalloc(1, sizeof *beats);
    *beats = (struct heartbeats){live, .nodes = xcalloc((size_t)nodes, sizeof *beats->nodes),
                                 .pause = HEARTBEAT_SECONDS,
                                 .probe = {.work = probe, .done = finish_probe, .context = beats}};
    for (long node = 0; node < nodes; node++)
        beats->nodes[node].heard_at = clock_steady();
    loop_background_call(live->loop, &beats->probe);
    loop_timer(live->loop, &beats->due, look, beats);
    return beats;
}

static void hear(void *state, const struct message *message)
{
    struct heartbeats *beats = state;

    if (!message->kind || message->node < 0 || message->node >= beats->live->found->shape.nodes)
        return;
    if (message->kind == MESSAGE_PRESENT || beats->nodes[message->node].heard_at > 0)
        beats->nodes[message->node] = (struct pulse){clock_steady(), .has_spoken = true};
}

static void excuse(void *state, double seconds)
{
    struct heartbeats *beats = state;

    (void)seconds;
    for (long node = 0; node < beats->live->found->shape.nodes; node++)
        beats->nodes[node].answers_since = 0;
}

static double act_on_losses(void *state, double now)
{
    const struct heartbeats *beats = state;
    const struct findings *found = beats->live->found;

    if (beats->lost)
        watch_stop(beats->live->watch, FAILURE_GRACE);
    if (beats->lost && found->done_count + beats->lost >= found->shape.own_nodes)
        watch_give_up(beats->live->watch, now);
    return INFINITY;
}

static void stop(void *state)
{
    struct heartbeats *beats = state;

    background_call_stop(&beats->probe);
    strvec_free(&beats->suspects);
    free(TAKE(beats->nodes));
}

const struct hook heartbeats_hook = {
    .start = start, .hear = hear, .tick = act_on_losses, .was_absent = excuse, .stop = stop};
