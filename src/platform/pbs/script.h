/* Scripts with #PBS lines. */
#pragma once

#include "core/platform.h"

extern const struct script_format pbs_scripts;
