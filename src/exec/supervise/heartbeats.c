#include "exec/supervise/heartbeats.h"

#include <stdlib.h>

#include "exec/supervise/blame.h"
#include "os/clock.h"

enum {
    LONGEST_PAUSE = 60
};

static const char *suspect_host(const struct heartbeats *beats)
{
    return beats->self->allocation->place.hosts.items[beats->suspect];
}

/* Silence alone proves nothing: the agent may be paused, or waiting for a disk. */
static void probe(void *context, struct strbuf *answer)
{
    const struct heartbeats *beats = context;

    strbuf_add_text(answer, host_alone_is_lost(beats->self, suspect_host(beats)) ? "lost" : "");
}

static void finish_probe(void *context)
{
    struct heartbeats *beats = context;
    double now = clock_steady();

    if (beats->probe.answer.length && !beats->found->done[beats->suspect] &&
        now >= beats->heard_at[beats->suspect] + HEARTBEAT_PATIENCE) {
        blame_host(beats->found, suspect_host(beats), NODE_WENT_SILENT);
        beats->heard_at[beats->suspect] = 0;
        beats->lost++;
        beats->due = now;
    } else {
        beats->heard_at[beats->suspect] = now;
        beats->due = now + beats->pause;
        /* Nodes are silent for as long as they stage data, and a job has only so many steps. */
        beats->pause = MIN(2 * beats->pause, LONGEST_PAUSE);
    }
}

static void look(void *context)
{
    struct heartbeats *beats = context;
    double now = clock_steady();
    double oldest = now;

    for (long node = 0; node < beats->found->shape.nodes; node++) {
        if (beats->heard_at[node] > 0 && beats->heard_at[node] < oldest &&
            !beats->found->done[node]) {
            oldest = beats->heard_at[node];
            beats->suspect = node;
        }
    }
    if (now >= oldest + HEARTBEAT_PATIENCE)
        background_call_start(&beats->probe);
    else
        beats->due = oldest + HEARTBEAT_PATIENCE;
}

double heartbeats_interval(const struct supervisor *self)
{
    return self->scheduler && self->run->shape.spare_nodes ? HEARTBEAT_SECONDS : 0;
}

void heartbeats_start(struct heartbeats *beats, struct loop *loop, struct supervisor *self,
                      struct findings *found)
{
    *beats = (struct heartbeats){.self = self,
                                 .found = found,
                                 .heard_at = xcalloc((size_t)found->shape.nodes, sizeof(double)),
                                 .due = heartbeats_interval(self) > 0 ? 0 : INFINITY,
                                 .pause = HEARTBEAT_SECONDS,
                                 .probe = {.work = probe, .done = finish_probe, .context = beats}};
    for (long node = 0; node < found->shape.nodes; node++)
        beats->heard_at[node] = clock_steady();
    loop_background_call(loop, &beats->probe);
    loop_timer(loop, &beats->due, look, beats);
}

void heartbeats_hear(struct heartbeats *beats, const struct message *message)
{
    if (message->kind == MESSAGE_PRESENT && message->node >= 0 &&
        message->node < beats->found->shape.nodes)
        beats->heard_at[message->node] = clock_steady();
}

void heartbeats_stop(struct heartbeats *beats)
{
    background_call_stop(&beats->probe);
    free(TAKE(beats->heard_at));
}
