/* Faults that show only once the layers are merged. `places` says where each key was written. */
#pragma once

#include "base/error.h"
#include "base/json.h"

int settings_check(const json_t *settings, const json_t *places, struct error *err);
