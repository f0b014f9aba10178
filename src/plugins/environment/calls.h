/*
 * The simple commands that a stage is seen to run: in its `run`, `setup`, `preflight`, script and
 * listed jobs, and in the frozen shell scripts that those name. Variables are not expanded.
 */
#pragma once

#include "snapshot/stage_request.h"

struct call {
    struct strvec words;
    char *folder; /* Where it would run, as a path of the live project. */
    bool in_file;
};

struct calls {
    struct call *items;
    size_t count;
};

#define AUTO_CALLS CLEANUP(calls_free) struct calls

void calls_read(struct calls *calls, const struct stage_request *request);
/* Those of one command that is about to run in `folder`, by the files that are there. */
void calls_read_here(struct calls *calls, const struct strvec *words, const char *folder);
void calls_free(struct calls *calls);
/* It has a file that makes some folder of it a Python or pixi project. */
bool code_is_installable(const struct manifest *code);
/* A file that says how a project is installed, such as pyproject.toml. */
bool describes_project(const char *path);
