/*
 * A run's way into the history when no command is looking. Whoever ends a run leaves a copy of its
 * attempts in the store, which lies there until results_save has taken it in. So a purge of
 * `runs_dir` cannot make finished work run again.
 */
#pragma once

#include "core/state.h"
#include "store/store.h"

/* A failure is passed over, since the store may be read-only on a node. */
void end_save(const struct store *store, long id, long index, const struct attempts *attempts);
/* Replaces `attempts` if there is a copy that knows more. */
int end_read(const struct store *store, long id, long index, struct attempts *attempts,
             struct error *err);
/* The runs that have a copy. */
struct ranges ends_list(const struct store *store, const struct plan *plan);
/* Removes those of the plan's `runs` whose ends are known, once these have been saved. */
void ends_forget(const struct store *store, const struct plan *plan, const struct run *runs);
