/* Projects of uv, whether the setting `uv` names one or the command calls `uv run`. */
#pragma once

#include "plugins/environment/kind.h"

extern const struct environment_kind uv_kind;
