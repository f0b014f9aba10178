/* A sitecustomize.py, beside the stored binary, that points editable installs at frozen code. */
#pragma once

#include "base/error.h"
#include "base/strvec.h"

int python_hook_install(const char *program, struct error *err);
void python_hook_enable(struct strvec *env);
