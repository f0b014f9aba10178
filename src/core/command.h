/* A run's command, from its `run` setting, its extra arguments and its parameters. */
#pragma once

#include "base/json.h"

/* How the parameters that the command does not place reach the program, beside variables. */
enum passing {
    PASS_NOT,
    PASS_HYDRA,
    PASS_OTHER
};

/* For those that have no form of their own. */
enum passing passing_of(const json_t *settings);
/* The form, as in core/forms.h, in which the parameter is passed. NULL if it is not. */
const char *command_form(const json_t *settings, const char *name);
/* The parameters that are for wandb.config, nested. NULL if the command takes none that way. */
json_t *command_wandb_config(const json_t *settings, const json_t *params);
/* Whether the command itself has it, as {name} or "$name". */
bool command_places(const json_t *settings, const char *name);
/* It is an earlier stage's, and does not reach this program in the way that its own do. */
bool command_goes_without(const json_t *settings, const char *name);
/* Whether the folder of a needed task, which is filled in like a parameter, has this name. */
bool names_needed_folder(const json_t *settings, const char *name);
/* Whether a shell script says where its arguments go. Otherwise they follow its last command. */
bool places_arguments(const char *script);

/* What only the attempt knows. */
struct command_extras {
    const char *folder;
    const char *checkpoint;     /* NULL if there is none. */
    bool hook_resumes;          /* So the framework needs no words for that. */
    const char *parameter_file; /* For the macros of core/wandb_config.h. */
    const struct strvec *env;
};

/* The words to execute. A `run` string goes to bash, which sees the parameters as variables. */
void run_command_words(const json_t *settings, const json_t *params, struct strvec *words);
void attempt_command_words(const json_t *settings, const json_t *params,
                           const struct command_extras *extras, struct strvec *words);
/* For a command that the user gives in a run's shell: `words` with the parameters filled in. */
void command_fill(const struct strvec *words, const json_t *params, struct strvec *filled);
/* The command as a person would type it. The caller frees it. */
char *run_command_text(const json_t *settings, const json_t *params);
