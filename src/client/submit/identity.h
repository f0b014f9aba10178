/*
 * What makes two runs the same work, in whichever submissions they are: the project and its code,
 * the settings that can change a result, the parameters, and the identities of the runs that they
 * read. What is not frozen is in client/submit/inputs.h.
 */
#pragma once

#include "core/plan.h"
#include "snapshot/manifest.h"

/* A report, or stint.yaml, for which the settings speak. */
bool is_stints_own(const char *path);
/* Adds the paths whose code differs. */
void code_differences(const struct manifest *one, const struct manifest *other,
                      struct strvec *paths);
/* Records the identity of a new plan's code, so that others need not read its manifest. */
void plan_note_code(struct plan *plan, const struct manifest *code);

/* NULL if it is not frozen. */
const char *plan_code_identity(const struct plan *plan);

/* For a setting's name. */
bool can_change_result(const char *name);
/* Those that can, without the parameters. */
json_t *work_of(const json_t *settings);
/* Adds the names of the settings that differ and can change a result. */
void work_differences(const json_t *one, const json_t *other, struct strvec *names);

/* Why the run has no identity, as "it is ..."; or NULL. */
const char *run_lacks_identity(const struct plan *plan, long index);
/* By run, counted from 1; 0 for one that has none, or needs such a run. The caller frees it. */
uint64_t *plan_identities(const struct plan *plan);
