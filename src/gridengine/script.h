/* Existing batch scripts with #$ directives. */
#pragma once

#include "model/platform.h"

extern const struct script_format qsub_scripts;
