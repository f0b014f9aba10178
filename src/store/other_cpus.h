/*
 * Builds of this version for other kinds of CPU. They are named stint-VERSION-CPU, by `uname -m`,
 * and lie in binaries/ in the store, or in lib/stint beside the bin folder that holds this program.
 */
#pragma once

#include "store/store.h"

/* NULL if there is none, and `err` then says how to get one. `host` is the one that needs it. */
char *other_cpu_binary(const struct store *store, const char *cpu, const char *host,
                       struct error *err);
/* Copies them all beside `program`, the copy of this one that queued jobs run. */
int other_cpus_keep(const struct store *store, const char *program, struct error *err);
/* A line for a subshell. Given such a copy as $1, it prints the one to run on a job's node. */
char *other_cpus_choice(const char *node); /* `node` is shell text that gives the node's name. */
