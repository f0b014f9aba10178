/* An environment for a child: a strvec of "NAME=value". */
#pragma once

#include "base/strvec.h"

void env_inherit(struct strvec *env);
const char *env_get(const struct strvec *env, const char *name);
/* A NULL value removes the variable. */
void env_set(struct strvec *env, const char *name, const char *value);
void env_set_number(struct strvec *env, const char *name, long value);
void env_set_all(struct strvec *env, const struct strvec *more);
/* Removes the variables that match no glob in `patterns`. */
void env_keep(struct strvec *env, const char *const *patterns);
/* Removes the variables that match a glob in `patterns` and are not named in `spared`. */
void env_remove(struct strvec *env, const char *const *patterns, const char *const *spared);

/* This process's own variable; NULL if unset or empty. */
const char *env_own(const char *name);
long env_own_number(const char *name, long fallback);
