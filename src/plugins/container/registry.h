/*
 * This user's containers on this machine. Each has a private folder on the local disk that names
 * the process in charge of it, so that a later command can clear up after a KILL.
 */
#pragma once

#include "store/assignment.h"

struct registration {
    char *name;
    char *folder;
    char *program;
};

/* `engine` is the program that removes a container by its name, or NULL if none is needed. */
int registry_add(struct registration *entry, const struct assignment *run, long node,
                 const char *engine, struct error *err);
/* With `may_remain`, the runtime is told to remove the container. If it cannot, the entry stays. */
void registry_remove(struct registration *entry, bool may_remain);
/* The name of the live container of this node of the run, or NULL. The caller frees it. */
char *registry_find(const struct assignment *run, long node);
/* Removes the containers whose runs were killed. Nearly free if there are none. */
void registry_sweep(void);
