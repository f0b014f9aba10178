/*
 * What a run takes from outside its snapshot: the files that it gets a copy of or names, and the
 * submitter's variables that its settings name. Each submission records how they stood, so that
 * --skip-done can show them to be the same. A file counts as changed once it has been touched,
 * since a run that waited may have read an edit that was undone later.
 */
#pragma once

#include "core/journal.h"
#include "snapshot/manifest.h"
#include "store/store.h"

/* The files of all the plan's runs, as they are now. */
json_t *inputs_take(const struct store *store, const struct plan *plan,
                    const struct manifest *code);
/* A failure only keeps the runs from being taken over. */
void inputs_save(const struct store *store, long id, const json_t *inputs);
/* NULL if there is no such record. */
json_t *inputs_load(const struct store *store, long id);
/*
 * Adds those of a run's files that differ. `now` is what inputs_take gave for its plan. A named
 * file that was absent `then`, and was last changed by the time `ended`, is the run's own work.
 */
void inputs_differences(const struct plan *plan, const struct manifest *code, long index,
                        const json_t *now, const json_t *then, double ended, struct strvec *paths);

/* These add the names of the variables that are used. */
void variables_of_plan(const struct plan *plan, struct strvec *names);
void variables_of_run(const struct plan *plan, long index, struct strvec *names);
/* For a round's entry: a salted hash of each, since some are secrets. */
json_t *variables_take(const struct plan *plan);
/* Adds those of the `named` that any round of `earlier` had otherwise. */
void variables_differences(const struct strvec *named, const struct plan *earlier,
                           const struct journal *journal, struct strvec *names);
