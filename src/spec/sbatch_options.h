/* Reading words as sbatch's getopt does: short clusters, shortened names, attached values. */
#pragma once

#include "base/error.h"
#include "base/strvec.h"

/* One option. Zeroed means empty. */
struct directive {
    char *name;          /* The full long name; NULL for an option that we have never heard of. */
    char *value;         /* NULL if it has none. */
    struct strvec words; /* As sbatch is to see it. */
    char *where;
};

struct directives {
    struct directive *items;
    size_t count;
};

#define AUTO_DIRECTIVES CLEANUP(directives_free) struct directives

void directives_free(struct directives *list);
/*
 * Adds the option that `words` starts with, or several for a cluster such as -Hv. Returns how many
 * words that took, or -1.
 */
int directives_add(struct directives *list, const char *const *words, const char *where,
                   struct error *err);
