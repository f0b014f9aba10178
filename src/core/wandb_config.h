/*
 * `pass_as: wandb`: a run's parameters as the agent of Weights & Biases hands them over, in
 * wandb.config and through the macros of a command. Pure.
 *
 * A parameter's text is what Python prints for its value. What the text cannot tell is in the
 * derived setting `wandb`, by parameter: {path: [its keys, if nested], values: {text: JSON}}.
 * The JSON is a string, since in a record 2.0 would become 2.
 */
#pragma once

#include "base/json.h"

#define WANDB_CONFIG_VARIABLE "WANDB_SWEEP_PARAM_PATH"
#define WANDB_FILE_MACRO "${args_json_file}"

/* The value that an unquoted text stands for in YAML, or as Python prints it. */
json_t *wandb_value_of(const char *text);
/* As Python's str() gives it. The caller frees it. */
char *wandb_value_text(const json_t *value);
/* JSON that readers of YAML 1.1 take for the same. */
void wandb_write_json(struct strbuf *out, const json_t *value);

/* Adds one parameter to a configuration. `described` is the derived setting, or NULL. */
void wandb_config_add(json_t *config, const json_t *described, const char *name, const char *text);

/* Whether the word is one of those that stand for the parameters, such as ${args}. */
bool wandb_is_macro(const char *word);
/*
 * Adds what a word of a command stands for. `file` has the configuration as JSON. Where that or
 * `env` is NULL, the macros that need it stay.
 */
void wandb_add_words(struct strvec *words, const char *word, const json_t *config, const char *file,
                     const struct strvec *env);
