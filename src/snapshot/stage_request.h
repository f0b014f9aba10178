/* A stage that is about to be recorded, for the steps that check or build what it needs. */
#pragma once

#include "snapshot/manifest.h"
#include "store/store.h"

struct stage_request {
    const struct store *store;
    const struct plan *plan;
    const struct stage *stage;
    const struct manifest *code; /* The frozen files; empty for a stage that runs in place. */
    /* Keys set here outrank the stage's other settings. A rerun starts with the old ones. */
    json_t *resolved;
    bool dry_run;        /* Check, but build and write nothing. */
    bool follows_others; /* An earlier stage may yet make its inputs. */
};
