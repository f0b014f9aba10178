/* The differences between two versions of a run: in its settings and in its code. */
#pragma once

#include "snapshot/manifest.h"
#include "store/store.h"

struct version {
    char *label;
    json_t *settings;
    struct manifest code;
    const char *live_root; /* Where its files are, if not in the store. */
};

void version_free(struct version *version);
/* {settings: [{setting, before, after}], files: [{path, change}]} */
json_t *changes_between(const struct version *before, const struct version *after);
/* With a unified diff for each file, where the `diff` program is installed. */
void changes_print(const struct store *store, const json_t *changes, const struct version *before,
                   const struct version *after);
