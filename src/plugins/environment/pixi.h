/* Projects of pixi, whether the setting `pixi` names one or the command calls `pixi run`. */
#pragma once

#include "plugins/environment/kind.h"

extern const struct environment_kind pixi_kind;
