/* One run as the job that carries it sees it. The supervisor and each agent build the same one. */
#pragma once

#include "core/journal.h"
#include "core/settings.h"
#include "store/store.h"

struct assignment {
    const struct store *store;
    const struct plan *plan;
    long index;
    long round;
    char *id; /* "42.1" */
    json_t *settings;
    json_t *params;
    struct shape shape;
    bool frozen; /* It works in a copy of the snapshot, not in the project. */
    char *folder;
    char *records;
    char *cwd;   /* Where the program starts. */
    char *lease; /* The name of the current attempt's, under a scheduler. */
};

#define AUTO_ASSIGNMENT CLEANUP(assignment_free) struct assignment

struct assignment assignment_new(const struct store *store, const struct plan *plan,
                                 const struct journal *journal, long round, long index);
void assignment_free(struct assignment *run);
/* For a run of a search, before its first attempt. */
void assignment_take_point(struct assignment *run, json_t *point);

/* A path setting with its parameters filled in, from the program's folder. NULL if unset. */
char *assignment_path(const struct assignment *run, const char *key);
char *assignment_continue_file(const struct assignment *run);
/* The command by which another process of ours, in the given role, takes up this run. */
void assignment_words(const struct assignment *run, const char *role, struct strvec *words);
/* Under `gather`, the file that lists the folders of a task's runs. */
char *assignment_gather_file(const struct assignment *run, const char *task);
/* Sets the variables that say which run this is. */
void assignment_export(const struct assignment *run, struct strvec *env);
/* Removes the variables of the run that we are inside of, if any. */
void env_forget_outer_run(struct strvec *env);
