/*
 * The forms of `pass_as`: the words in which a parameter reaches the program. The setting is one
 * form, or a map of them by parameter, where "*" stands for the rest. Pure.
 */
#pragma once

#include "base/json.h"

#define FORM_NAMES "flags", "hydra", "switch", "words", "wandb", "none"
#define EVERY_OTHER "*"

/* The form that the setting gives under this very name. NULL if it gives none. */
const char *form_named(const json_t *pass_as, const char *name);
/* `over` laid on `earlier`, name by name. Either may be NULL. */
json_t *forms_merge(json_t *earlier, json_t *over);
/* One of FORM_NAMES, or a template with {name} or {value}. */
bool form_is_valid(const char *form);
/* False if the form has no way to say this value. */
bool form_add_words(struct strvec *words, const char *form, const char *name, const char *value);
