/* Resources that vary with a parameter, as `gpus: "{n}"` does in a scaling study. */
#pragma once

#include "base/json.h"

/* The settings that may. */
extern const char *const variable_settings[];

/* Whether this text, as that setting's value, places a parameter. */
bool setting_varies(const char *key, const char *text);
/* The first of these settings that does, or NULL. */
const char *settings_varied(const json_t *settings);
/* Fills in one run's parameters. config/varied_check.h has made sure that the results are valid. */
void settings_fill_varied(json_t *settings, const json_t *params);
