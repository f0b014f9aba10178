/* The two commands by which a running script submits itself: sbatch, and `stint submit`. */
#pragma once

#include "config/flags.h"

/* stint under the name sbatch. It becomes the real one, unless the call is for the script itself.
 */
int sbatch_main(const char *const *argv);
int sbatch_submit_itself(const struct arguments *args, struct error *err);
