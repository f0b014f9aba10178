/*
 * `learn_from`: what earlier submissions have found, judged by the new search's own objectives. It
 * is copied into the plan, so no job reads their records, and they may be deleted.
 */
#pragma once

#include "store/submission.h"

/* Sets "learnt" in the plan's head, a list for each stage, unless that is there already. */
int plan_learn(struct plan *plan, const struct store *store, struct error *err);
