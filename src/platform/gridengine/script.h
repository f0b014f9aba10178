/* Existing batch scripts with #$ directives. */
#pragma once

#include "core/platform.h"

extern const struct script_format qsub_scripts;
