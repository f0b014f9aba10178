/* What submission has found out about a task's Python environment, as its setting `environment`. */
#pragma once

#include "base/json.h"

enum locked_use {
    LOCKED_UNUSED,
    LOCKED_BUILT,   /* From the lock file, at submission, for all runs. */
    LOCKED_AS_IS,   /* The user's own, which the tool is told to leave alone. */
    LOCKED_PRIVATE, /* Each run's tool makes one, so the links to the user's own must go. */
};

/* A project of uv's or pixi's. */
struct locked_project {
    enum locked_use use;
    bool activates;     /* The setting asks for it, so it is there without `uv run` too. */
    const char *root;   /* The lock file's folder, within the project. */
    const char *prefix; /* In the store. */
    const char *source; /* Where the project stood during the build. */
    const char *key;
    const char *name; /* Of one among the project's environments. */
    json_t *links;    /* The run's paths that lead to the user's own. */
};

struct environment {
    const char *conda; /* The user's own. */
    const char *venv;
    const char *built; /* From a conda file or requirements. */
    const char *kind;  /* Of that: conda or venv. */
    const char *key;
    struct locked_project uv;
    struct locked_project pixi;
    bool loses_pythonpath; /* The command sets it anew, which would drop the import hook. */
};

/* It borrows from the settings. */
struct environment environment_of(const json_t *settings);
json_t *environment_encode(const struct environment *environment);
