/* A run's command, from its `run` setting, its extra arguments and its parameters. */
#pragma once

#include "base/json.h"

/* The words to execute. A `run` string goes to bash, which sees the parameters as variables. */
void run_command_words(const json_t *settings, const json_t *params, struct strvec *words);
/* The command as a person would type it. The caller frees it. */
char *run_command_text(const json_t *settings, const json_t *params);
