/* A snapshot as files in a folder. */
#pragma once

#include "snapshot/manifest.h"
#include "store/store.h"

/*
 * Writes what is missing from `folder`, and leaves what is there. Links lead into `project`; NULL
 * makes none.
 */
int checkout_restore(const struct store *store, const struct manifest *manifest,
                     const char *project, const char *folder, struct error *err);
/* Removes what is still as the snapshot has it. What the program wrote or changed stays. */
void checkout_clear(const struct manifest *manifest, const char *project, const char *folder);
