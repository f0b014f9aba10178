/*
 * Environments that are built once and shared, in $STINT_HOME/environments/KEY.
 *
 * They cannot be moved, so each builder works in a folder of its own, and the file `ready` names
 * the one that is whole. The file `building` only spares a second submitter the work.
 */
#pragma once

#include "base/hash.h"
#include "store/store.h"

struct environment_build {
    const char *what; /* For messages: "environment.yml". */
    /* Writes what the build needs into `work`, and gives the bash script that fills `prefix`. */
    char *(*script)(const char *prefix, const char *work, const void *context, struct error *err);
    const void *context;
    const struct strvec *env;
};

/* The prefix of the whole environment, which is built first if need be. NULL on failure. */
char *environment_obtain(const struct store *store, const struct hash *key,
                         const struct environment_build *build, struct error *err);
