/*
 * Builds a uv or pixi project's environment from a copy of the frozen code. The project's own
 * packages are installed as editable, and the import hook points them at each run's folder, so the
 * environment outlasts changes to the code.
 */
#pragma once

#include "plugins/environment/kind.h"

struct locked_build {
    const char *tool;
    const char *lock;
    const char *const *manifests;
    const char *const *variables;
    const char *member; /* The folder, within the project, in which the tool runs. */
    const char *const *options;
};

/* Reads `root` and `activates` in `found`, and fills in the rest. */
int locked_build(const struct locked_build *what, struct environment_request *wanted,
                 struct locked_project *found, struct error *err);
/* In the frozen code, or in the live project if there is none. */
bool locked_file_exists(const struct stage_request *request, const char *inside);
