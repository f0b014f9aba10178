#include "exec/supervise/heartbeats.h"

#include <stdlib.h>

#include "base/text.h"
#include "exec/supervise/blame.h"
#include "exec/supervise/watch.h"
#include "os/clock.h"

enum {
    LONGEST_PAUSE = 60
};

static bool is_silent(const struct heartbeats *beats, long node, double now)
{
    return beats->heard_at[node] > 0 && !beats->live->found->done[node] &&
           now >= beats->heard_at[node] + HEARTBEAT_PATIENCE;
}

/* Silence alone proves nothing: the agent may be paused, or waiting for a disk. */
static void probe(void *context, struct strbuf *answer)
{
    const struct heartbeats *beats = context;

    strbuf_add_text(answer, find_lost_host(beats->live->self, &beats->suspects) ?: "");
}

static void finish_probe(void *context)
{
    struct heartbeats *beats = context;
    const char *host = strbuf_text(&beats->probe.answer);
    int node = words_find(strvec_words(&beats->live->self->allocation->place.hosts), host);
    double now = clock_steady();

    if (node >= 0 && is_silent(beats, node, now)) {
        blame_host(beats->live->found, host, NODE_WENT_SILENT);
        beats->heard_at[node] = 0;
        beats->lost++;
        beats->due = now;
    } else {
        beats->due = now + beats->pause;
        /* Nodes are silent for as long as they stage data, and a job has only so many steps. */
        beats->pause = MIN(2 * beats->pause, LONGEST_PAUSE);
    }
}

/* One probe covers all the silent nodes, however many they are. */
static void look(void *context)
{
    struct heartbeats *beats = context;
    const struct findings *found = beats->live->found;
    double now = clock_steady();
    double oldest = now;

    strvec_free(&beats->suspects);
    for (long node = 0; node < found->shape.nodes; node++) {
        if (is_silent(beats, node, now))
            strvec_add(&beats->suspects, beats->live->self->allocation->place.hosts.items[node]);
        else if (beats->heard_at[node] > 0 && !found->done[node])
            oldest = MIN(oldest, beats->heard_at[node]);
    }
    if (beats->suspects.count)
        background_call_start(&beats->probe);
    else
        beats->due = oldest + HEARTBEAT_PATIENCE;
}

static void *start(const struct live_attempt *live)
{
    long nodes = live->found->shape.nodes;

    if (!supervisor_has_spares(live->self))
        return NULL;
    struct heartbeats *beats = xcalloc(1, sizeof *beats);
    *beats = (struct heartbeats){live, .heard_at = xcalloc((size_t)nodes, sizeof(double)),
                                 .pause = HEARTBEAT_SECONDS,
                                 .probe = {.work = probe, .done = finish_probe, .context = beats}};
    for (long node = 0; node < nodes; node++)
        beats->heard_at[node] = clock_steady();
    loop_background_call(live->loop, &beats->probe);
    loop_timer(live->loop, &beats->due, look, beats);
    return beats;
}

static void hear(void *state, const struct message *message)
{
    struct heartbeats *beats = state;

    if (message->kind == MESSAGE_PRESENT && message->node >= 0 &&
        message->node < beats->live->found->shape.nodes)
        beats->heard_at[message->node] = clock_steady();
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
    free(TAKE(beats->heard_at));
}

const struct hook heartbeats_hook = {
    .start = start, .hear = hear, .tick = act_on_losses, .stop = stop};
