/*
 * What makes two runs the same work, in whichever submissions they are: the project and its code,
 * the settings that can change a result, the parameters, and the identities of their inputs. Values
 * count by their meaning, so 0.01 is 1e-2.
 */
#pragma once

#include "model/plan.h"
#include "snapshot/manifest.h"
#include "store/store.h"

/* Adds the paths whose code differs. stint.yaml is no code, since the settings speak for it. */
void code_differences(const struct manifest *one, const struct manifest *other,
                      struct strvec *paths);
/* Records the identity of a new plan's code, so that others need not read its manifest. */
void plan_note_code(struct plan *plan, const struct manifest *code);

/* NULL if it is not frozen, or cannot be read. `snapshots` is as for plan_identities. */
const char *plan_code_identity(const struct store *store, const struct plan *plan,
                               json_t *snapshots);

/* For a setting's name, apart from those of a run's shape. */
bool can_change_result(const char *name);
/* Adds the names of the settings that differ and can change a result. */
void work_differences(const json_t *one, const json_t *other, struct strvec *names);

/* Why the run has no identity, as "it is ..."; or NULL. */
const char *run_lacks_identity(const struct plan *plan, long index);
/*
 * By run, counted from 1; 0 for one that has none, or that needs such a run. `snapshots` is an
 * object in which calls may remember the code that they have read. The caller frees the result.
 */
uint64_t *plan_identities(const struct store *store, const struct plan *plan, json_t *snapshots);
