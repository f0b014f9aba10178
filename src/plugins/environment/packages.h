/* `conda` and `venv`, which name the user's own, and what a conda file or `requirements` builds. */
#pragma once

#include "plugins/environment/kind.h"

extern const struct environment_kind packages_kind;
