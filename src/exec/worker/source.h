/* Where a worker's runs come from, each when what it needs has completed. */
#pragma once

#include "exec/worker/order.h"

struct run_source;

/* How much of a pool a look reads: a few runs, a few dozen, or all that are not known to have
 * ended. */
enum look {
    LOOK_WHILE_FULL,
    LOOK_WITH_ROOM,
    LOOK_AT_ALL
};

struct run_source *source_open(const struct order *order);
void source_close(struct run_source *source);
/*
 * For a node that takes runs. Those that `wants` refuses are passed over, at no cost to the disk,
 * until the journal changes. So are those that other nodes seem to have taken, until a look.
 */
void source_filter(struct run_source *source, bool (*wants)(void *context, long index),
                   void *context);
/* The first run that could start now, or 0. It stays the first until it is taken. */
long source_next(struct run_source *source);
/* The same, by the journal as it stands in memory. */
long source_peek(struct run_source *source);
void source_take(struct run_source *source, long index);
/* `status` is its supervisor's exit status, or -1 if that was killed. */
void source_ended(struct run_source *source, long index, int status);
/* Looks what has become of the runs that others have. It may ask a scheduler. */
void source_look_around(struct run_source *source, enum look look);
/* Tells a pool's other workers which runs have ended, and learns the same from them. */
void source_share_ends(struct run_source *source);
/* Forgets all that it knows of a pool, except which runs have completed. */
void source_start_over(struct run_source *source);
/* Every run has been taken, or can never start. A pool can always gain more. */
bool source_is_spent(const struct run_source *source);
/* Of a pool's runs, those that other workers were last seen to carry. */
struct ranges source_carried_elsewhere(const struct run_source *source);
