/* What the statuses in a script mean: which are no failures, and which speak for the whole. */
#pragma once

#include "base/strvec.h"
#include "model/shell_outline.h"

/* Its status 1 is the answer "no", as from grep or test. */
bool command_is_question(const struct shell_outline *outline, size_t pipeline, size_t place);
/* It is a function, a compound command or the like, so `set -e` matters inside of it. */
bool command_runs_shell_code(const struct shell_outline *outline,
                             const struct shell_command *command);
/* Adds the statuses, beside 0, with which this member has not failed. */
void command_harmless_statuses(const struct shell_outline *outline, const char *script,
                               size_t pipeline, size_t place, struct strvec *statuses);
/* A later member is meant to close the pipe on this one, as head is. */
bool command_is_cut_short(const struct shell_pipeline *pipeline, size_t place);
/* If it failed, the script would exit with its status. */
bool pipeline_decides(const struct shell_outline *outline, size_t pipeline);
