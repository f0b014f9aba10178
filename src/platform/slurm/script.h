/* sbatch's scripts: what their directives mean to stint, and what they find when they run. */
#pragma once

#include "core/platform.h"

extern const struct script_format sbatch_scripts;
