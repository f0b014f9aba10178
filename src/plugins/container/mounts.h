/* What a container sees of the host. Everything that stint adds keeps its path. */
#pragma once

#include "store/assignment.h"

struct mount {
    char *source;
    char *target;
    bool read_only;
};

struct mounts {
    struct mount *items;
    size_t count;
};

#define AUTO_MOUNTS CLEANUP(mounts_free) struct mounts

void mounts_free(struct mounts *mounts);
/*
 * The user's mounts, stint's `program`, the run's folders, `more` paths, and whatever links among
 * those lead to. Fails if one of the user's is missing here.
 */
int mounts_for_run(struct mounts *mounts, const struct assignment *run, const char *program,
                   const struct strvec *more, struct error *err);
