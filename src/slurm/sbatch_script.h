/*
 * How an existing script goes to sbatch: as a wrapper with the script's name and directives, whose
 * one command is the supervisor. So Slurm reads the request by its own rules.
 */
#pragma once

#include "backend/backend.h"

/* The caller frees it. */
char *wrapper_path(const struct dispatch *dispatch);
int wrapper_write(const struct dispatch *dispatch, struct error *err);
/* Slurm has its copy by now. The file becomes the script, for one that resubmits its Command=. */
void wrapper_retire(const struct dispatch *dispatch);
/* The directives that nothing has overridden, as words. */
void wrapper_directives(const json_t *settings, struct strvec *words);
/* Puts the line of the directive that sbatch complains of before its message. */
void wrapper_explain_refusal(const json_t *settings, struct error *err);
