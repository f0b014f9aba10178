/* The two commands by which a running script submits itself: sbatch, and `stint submit`. */
#pragma once

#include "cli/cli.h"

/* stint under the name sbatch. It becomes the real one, unless the call is for the script itself.
 */
int sbatch_main(const char *const *argv);
/* 1 if that is what this `stint submit` was, and it is done; 0 if it is any other. */
int submit_own_script(const struct arguments *args, struct error *err);
