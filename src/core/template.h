/*
 * Filling {param} and $VARIABLE into a text. There is one pass, so what is filled in is data and is
 * never read again. Results are the caller's to free.
 */
#pragma once

#include "base/error.h"
#include "base/json.h"

/* Replaces {name} for each name in `params`. Other braces stay, and so does ${name}. */
char *template_fill(const char *text, const json_t *params);
/* The same in a shell's text. A value that is more than a plain word goes in by a variable. */
char *template_fill_script(const char *script, const json_t *params);
bool template_places(const char *text, const char *name);
/* Whether `text` starts with $name or ${name. */
bool starts_variable(const char *text, const char *name);

/*
 * Also replaces $NAME, ${NAME} and ${NAME:-fallback} from `env`, and $$ with $. A variable that is
 * not set counts as empty; if `unset` is given, it receives the first such name.
 */
char *template_expand(const char *text, const json_t *params, const struct strvec *env,
                      char **unset);

/* The variables alone, from our own environment. NULL, naming `what`, if one is not set. */
char *template_expand_here(const char *text, const char *what, struct error *err);
/* One shell word that means the same as template_expand, in the shell that reads it. */
char *template_to_shell(const char *text, const json_t *params);
