/* Existing batch scripts with #$ directives. */
#pragma once

#include "core/platform.h"

extern const struct script_format grid_scripts;
