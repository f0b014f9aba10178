/* A command line: the command's own options, and where it takes them, the settings as flags. */
#pragma once

#include "config/config.h"
#include "config/script.h"

/* The option whose value is a map of settings. */
#define SETTINGS_OPTION "settings"

struct option {
    const char *name; /* Without dashes. NULL ends a table. */
    char letter;
    /* NULL for a switch. One that ends in "..." adds up when repeated: as lines, or ",..." a list.
     */
    const char *placeholder;
    const char *help;
};

enum help_tier {
    HELP_NONE,
    HELP_BRIEF, /* -h */
    HELP_FULL,
};

struct arguments {
    json_t *options; /* By name: the text given, or true. */
    struct layer settings;
    struct strvec words;
    struct strvec rest; /* After "--", or after a script. */
    bool has_rest;
    bool has_script;     /* The first word is the path of one. */
    bool has_sweep_file; /* Or that of a W&B sweep. */
    json_t *files;       /* The text of that and of tables, by path. The caller may have set it. */
    struct directives script_flags; /* Options that only a scheduler knows, for that script. */
    enum help_tier help;
    const struct strbuf *jobs; /* The text of --commands, if the caller has read it. */
    struct config *config;     /* Set by the caller, for a command that takes scripts. */
};

#define AUTO_ARGUMENTS CLEANUP(arguments_free) struct arguments

/* With `takes_settings`, a word of the form name=values is a parameter. */
int arguments_parse(struct arguments *args, const char *const *argv, const struct option *options,
                    bool takes_settings, struct error *err);
void arguments_free(struct arguments *args);

bool option_is_set(const struct arguments *args, const char *name);
const char *option_text(const struct arguments *args, const char *name);
/* An option that was given, read as the setting of its name would be. NULL on error. */
json_t *option_as_setting(const struct arguments *args, const char *name, struct error *err);
/* Leaves *value alone if the option was not given. */
int option_number(const struct arguments *args, const char *name, long *value, struct error *err);
