/* What a command is. Each has a file of its own, and commands.c lists them. */
#pragma once

#include <stdint.h>

#include "config/flags.h"
#include "jobs/dispatch.h"
#include "os/system.h"

struct invocation {
    const char *const *argv; /* From the command's name on. */
    struct arguments args;
    struct config config; /* Empty until config_load. */
    struct store store;
    struct scheduler_cache answers;
};

/* How a command goes to a host. Most need say nothing: an id or a setting takes them there. */
enum reach {
    REACH_NAMED,
    REACH_LATEST,   /* Without an id, also to where the project's latest submission is. */
    REACH_PROFILE,  /* It takes no settings, but follows the profile's host. */
    REACH_TERMINAL, /* It takes its input along. */
    REACH_ITSELF,   /* Its main calls the host. */
    REACH_NOWHERE,
};

/* What a command does that matters over a link that can drop. */
enum conduct {
    CONDUCT_SUBMITS = 1, /* It claims its request's receipt, so a repeat submits nothing twice. */
    CONDUCT_WAITS =
        2, /* It lasts as long as the runs, and may be repeated. So does any with --follow. */
    CONDUCT_STREAMS = 4,  /* It ends when nobody reads its output. */
    CONDUCT_COMPARES = 8, /* With one id it needs the project as it is today. */
};

/* What it is for. The overview groups the commands by that. */
enum purpose {
    TO_START,
    TO_WATCH,
    TO_STEER,
    TO_REPEAT,
    TO_USE,
    TO_MAINTAIN,
};

struct subcommand {
    const char *name;
    enum purpose purpose;
    const char *usage;
    const char *summary;
    const char *details;
    const char *examples; /* A line each. -h shows the first two. */
    const struct option *options;
    const char *const *common; /* The options and settings of -h, unless that is all options. */
    size_t most_words;
    bool takes_settings;
    bool takes_scripts;
    unsigned refused_traits; /* Of the settings that it does not take. */
    enum reach reach;
    unsigned conduct;
    /* The exit status, or -1 with `err` set. NULL if a client can only send it to a host. */
    int (*main)(struct invocation *call, struct error *err);
};

#define OPTIONS(...) ((const struct option[]){__VA_ARGS__, {0}})
#define OPTION(...)                                                                                \
    {                                                                                              \
        __VA_ARGS__                                                                                \
    }
#define OPTION_JSON OPTION("json", 0, NULL, "Print JSON.")
#define OPTION_JOB OPTION("job", 0, "JOB_ID", "Name the runs by the scheduler's job.")
/* A command that has it only reads, and no other may be used on someone else's store. */
#define OPTION_STORE OPTION("store", 0, "DIR", "Read this store, such as a colleague's.")
#define OPTION_HOST OPTION("host", 0, "HOST", "On this SSH destination; local is this machine.")
#define OPTION_FORWARD                                                                             \
    OPTION("forward", 0, "[LOCAL:]PORT", "Over SSH: reach this port of the node at localhost.")
#define OPTION_VERBOSE                                                                             \
    OPTION("verbose", 'v', NULL, "Print each call of the scheduler, such as sbatch.")
#define OPTION_DRY_RUN OPTION("dry-run", 0, NULL, "Print what would run, and submit nothing.")
#define OPTION_FROM                                                                                \
    OPTION("from", 0, "ID", "Reuse the completed stages of this submission, or these runs.")
#define OPTION_SETTINGS                                                                            \
    OPTION(SETTINGS_OPTION, 0, "MAP", "Settings in YAML or JSON, also those that have no flag.")
#define OPTION_SKIP_DONE                                                                           \
    OPTION("skip-done", 0, NULL, "Take over the completed runs that are the same work.")
#define OPTION_COMMANDS                                                                            \
    OPTION("commands", 0, "FILE|-",                                                                \
           "Jobs, one on each line: a shell command, or a JSON object of settings.")

extern const struct subcommand extend_command, hold_command, release_command, update_command;
extern const struct subcommand forgive_command;
extern const struct subcommand run_command, submit_command, ls_command, show_command, logs_command,
    wait_command, cancel_command, resume_command, rerun_command, diff_command, restore_command,
    tasks_command, init_command, gc_command, report_command, shell_command, attach_command,
    info_command, check_command, fetch_command, completion_command;
extern const struct subcommand tag_command, path_command, metrics_command, ui_command;

/* Ends with NULL. */
extern const struct subcommand *const subcommands[];
/* NULL if there is none. */
const struct subcommand *subcommand_find(const char *name);

/* The roles in which stint starts itself. -1 if `argv` names none. */
int internal_main(const char *const *argv);
