/* A study, as an event log. A cache holds the sum of all but the latest few entries. */
#pragma once

#include "plugins/search/study.h"
#include "store/assignment.h"

bool plan_has_study(const struct plan *plan);

/* Empty, as this run sees it. It borrows from the run. */
struct study study_of(const struct assignment *run);
/* Brings a new study, or one that has been read before, up to date. */
int study_load(struct study *study, const struct assignment *run, struct error *err);

/* The entry to add, as study_entry_write gives it, or NULL for none. */
typedef json_t *study_decision(const struct study *study, void *context);
/* Adds what `decide` makes of the latest study, which then includes that. */
int study_add(struct study *study, const struct assignment *run, study_decision *decide,
              void *context, struct error *err);
