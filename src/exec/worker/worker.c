#include "exec/worker/worker.h"

#include "os/clock.h"
#include "store/journal_file.h"

enum {
    FULL_LOOK_SECONDS = 10,
    LONGEST_PAUSES = 10
};

/* Others' runs matter at once only if a slot is free; else just so that none waits for ever. */
static void fill(struct worker *self)
{
    struct slot_processes *processes = &self->processes;
    bool is_full = slot_processes_fill(processes);
    double began = clock_steady();

    if (!processes->count || began >= self->look_at + (is_full ? FULL_LOOK_SECONDS : 0)) {
        source_look_around(processes->source, is_full            ? LOOK_WHILE_FULL
                                              : processes->count ? LOOK_WITH_ROOM
                                                                 : LOOK_AT_ALL);
        self->look_at = clock_steady() + MAX(self->pause, 10 * (clock_steady() - began));
        is_full = slot_processes_fill(processes);
    }
    self->waits_for_room = is_full;
}

/* False once it has nothing left to do. */
static bool take_turn(struct worker *self)
{
    struct slot_processes *processes = &self->processes;
    const struct order *order = processes->order;
    bool is_closing = self->is_closing && self->is_closing(processes->context);

    if (is_closing) {
        journal_refresh(order->store, order->plan->id, order->journal);
        slot_processes_dismiss_idle(processes);
    } else {
        fill(self);
    }
    slot_processes_pass_on_cancels(processes);
    if (processes->count || self->waits_for_room)
        self->busy_at = clock_steady();
    return processes->count ||
           (!is_closing && (self->waits_for_room || self->stands_by(processes->context)));
}

void worker_work(struct worker *self, struct loop *loop)
{
    double wake_at = INFINITY;

    self->busy_at = clock_steady();
    loop_timer(loop, &wake_at, NULL, NULL);
    while (take_turn(self)) {
        double pause = self->pause * (1 + (clock_steady() - self->busy_at) / 60);
        wake_at = source_is_spent(self->processes.source)
                      ? INFINITY
                      : clock_steady() + MIN(pause, LONGEST_PAUSES * self->pause);
        loop_turn(loop);
    }
    slot_processes_close(&self->processes);
}
