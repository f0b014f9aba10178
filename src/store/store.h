/* The history under $STINT_HOME: its places, ids and plans. docs/reference/store.md has the layout.
 */
#pragma once

#include <sys/types.h>

#include "base/ranges.h"
#include "core/plan.h"
#include "store/eventlog.h"
#include "store/layout.h"

enum {
    IDS_IN_A_FOLDER = 500
};

struct store {
    char *home;
    bool is_foreign; /* It is `owner`'s, and only to be read. store_find_owner sets the two. */
    uid_t owner;
};

#define AUTO_STORE CLEANUP(store_close) struct store

/* Creates nothing, so reading works where home is read-only. NULL takes the user's own. */
int store_open(struct store *store, const char *home, struct error *err);
void store_find_owner(struct store *store);
void store_close(struct store *store);
int store_create(const struct store *store, struct error *err);

/* Paths are the caller's to free. */
char *store_path(const struct store *store, const char *format, ...) PRINTF(2, 3);
char *store_submission_path(const struct store *store, long id, const char *name);
/* A fresh name in the cache. `gc` removes what is left under it. */
char *store_temporary(const struct store *store);
struct eventlog store_journal(const struct store *store, long id);
struct eventlog store_labels(const struct store *store, long id);

/* For a file that can be made again, so a failure is passed over. */
void cache_save(const char *path, const struct strbuf *content);

/* The highest id given out, or 0. Its cost does not grow with the history. */
long store_last_id(const struct store *store);
/* False only if the id was surely never given, or its submission was withdrawn. */
bool store_has(const struct store *store, long id);

/* Gives the plan the next free id and records it. */
int store_add_plan(const struct store *store, struct plan *plan, struct error *err);
/* With the runs that have been added since. */
int store_load_plan(const struct store *store, long id, struct plan *plan, struct error *err);
/* Only the first line, which is cheap however many jobs are listed. NULL if damaged. */
json_t *store_load_head(const struct store *store, long id);
/* For a submission that was refused whole. It leaves the history, but its id is not used again. */
void store_withdraw(const struct store *store, long id);

/* The id of the submission in one of a plan's "reused" or "continues". */
long reference_submission(const json_t *reference);

/* The first JSON line of a file, or NULL. */
json_t *json_file_first_line(const char *path);
int json_file_publish(const char *path, const json_t *value, mode_t mode,
                      enum durability durability, struct error *err);
