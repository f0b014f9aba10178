/*
 * What uv and pixi have in common: a project with a lock file, and a tool that runs commands in it.
 */
#pragma once

#include "plugins/environment/kind.h"

/* What the command's calls of the tool ask for, all together. */
struct tool_demand {
    struct strvec options; /* For the build. */
    char *folder;          /* Where the search for the project starts, for the call in hand. */
    bool runs;
    bool manages; /* It installs by itself. */
    bool keeps;   /* It wants the environment that is there. */
};

struct locked_tool {
    const char *name; /* Of the program, the setting, and the function stint_build_NAME. */
    const char *lock;
    const char *const *manifests;
    const char *own_folder;       /* Where it keeps a project's environment. */
    const char *moving_variable;  /* Puts that elsewhere. May be NULL. */
    const char *const *variables; /* That change what it installs. */
    /* `words` follow the program's name. */
    void (*read_call)(const char *const *words, struct tool_demand *demand);
};

/* `options` are the setting's own, for the build. */
int locked_prepare(const struct locked_tool *tool, struct environment_request *wanted,
                   const char *const *options, struct locked_project *found, struct error *err);
/* Removes the run's links to the user's own environment, and nothing behind them. */
void locked_drop_links(const struct locked_project *project, const struct assignment *run);
/* Checks that the built one is there, and tells the import hook about it. */
int locked_enter_built(const struct locked_project *project, const struct assignment *run,
                       struct strvec *env, struct error *err);
/* The value of the option at *words, if it is one of `names`; then *words is at its last word. */
const char *option_take(const char *const **words, const char *const *names);
