/*
 * What is kept beside the stored binary so that a run imports frozen code: a sitecustomize.py that
 * points editable installs at it, and stand-ins for the programs that would undo that.
 */
#pragma once

#include "plugins/environment/calls.h"
#include "plugins/environment/environment.h"
#include "store/assignment.h"

int python_hook_install(const char *program, struct error *err);
/* At submission: finds out whether the command would drop the hook. */
void python_hook_prepare(struct environment *found, const struct calls *calls);
void python_hook_enable(struct strvec *env, const struct assignment *run);
/* Puts the hook back into each PYTHONPATH= of a command. */
void python_hook_keep(struct strvec *argv, const struct strvec *env);
