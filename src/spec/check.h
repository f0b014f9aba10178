/* Faults that show only once the layers are merged. `places` says where each key was written. */
#pragma once

#include "base/error.h"
#include "base/json.h"

int settings_check(const json_t *settings, const json_t *places, struct error *err);
/* Notes a {param} in a `run` string, where it is not replaced. */
void settings_note_mistakes(const json_t *settings);
