/* Reading words as sbatch's getopt does: short clusters, shortened names, attached values. */
#pragma once

#include "config/script.h"

/*
 * Adds the option that `words` starts with, or several for a cluster such as -Hv. Returns how many
 * words that took, or -1.
 */
int sbatch_read_option(struct directives *list, const char *const *words, const char *where,
                       struct error *err);
