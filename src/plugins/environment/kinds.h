/* Every kind of environment in turn, on a node. */
#pragma once

#include "plugins/environment/kind.h"

/* Ends with NULL. */
extern const struct environment_kind *const environment_kinds[];

/* What needs no shell: variables, and links in the run's folder. */
int environment_enter(const struct assignment *run, struct strvec *env, struct error *err);
void environment_activate(const struct environment *environment, struct strbuf *script);
