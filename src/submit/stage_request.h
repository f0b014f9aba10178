/* One stage of a plan that is about to be recorded, for the steps that check or build what it
 * needs. */
#pragma once

#include "model/manifest.h"
#include "store/store.h"

struct stage_request {
    const struct store *store;
    const struct plan *plan;
    const struct stage *stage;
    const struct manifest *code; /* The frozen files; empty for a stage that runs in place. */
    json_t *resolved; /* Keys set here join the stage's settings, above all others. A rerun starts
                         with the old ones. */
    bool dry_run;     /* Check, but build and write nothing. */
    bool follows_others; /* An earlier stage may yet make its inputs. */
};
