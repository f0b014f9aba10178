/* `--tmux`: a tmux session in which each node of a run has a pane with its output. */
#pragma once

#include "core/plan.h"
#include "store/store.h"

/* Refuses, before anything is submitted, what panes_open could not do. */
int panes_check(const struct plan *plan, struct error *err);
/* With `enter`, and on a terminal, it returns when the user has left the session. */
void panes_open(const struct store *store, const struct plan *plan, bool enter);
