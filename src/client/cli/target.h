/* The runs that an ID names: 42, 42.3, 42.1-4,7, 42.best, --job JOB_ID, or the project's latest. */
#pragma once

#include "client/cli/cli.h"
#include "store/submission.h"

struct target {
    struct submission sub;
    struct ranges runs;
    bool whole; /* No run was singled out. */
};

#define AUTO_TARGET CLEANUP(target_free) struct target

/* Only a command that reads may go without an id, and only some need to ask the scheduler. */
enum target_need {
    TARGET_NAMED,
    TARGET_OR_LATEST,
    TARGET_PLAN_ONLY
};

/* The submission in an id, or -1. `runs` gets the runs that it lists, and runs_check checks them.
 */
long id_parse(const struct store *store, const char *word, struct ranges *runs, struct error *err);
int runs_check(const struct submission *sub, const struct ranges *runs, const char *word,
               struct error *err);

void target_free(struct target *target);
/* `word` may be NULL. */
int target_open(struct target *target, struct invocation *call, const char *word,
                enum target_need need, struct error *err);
/* The command's first word, or NULL. */
const char *first_word(const struct invocation *call);
/* After a refresh: a whole submission takes in the runs that were added to it. */
void target_catch_up(struct target *target);
/* The run, if there is just one. */
const struct run *target_single(const struct target *target);
/* Prints their runs' descriptions as one array, without holding them all. */
void targets_print_json(const struct target *targets, size_t count, bool fully);
/* The runs as an array of their JSON descriptions. */
json_t *target_describe(const struct target *target, bool fully);
/* "run 42.3", "runs 42.1-4" or, if none was singled out, "submission 42". The caller frees it. */
char *target_name(const struct target *target);
/* Lays what `resume` and `update` have changed for all its runs below the flags in `args`. */
void target_keep_changes(const struct target *target, struct arguments *args);
