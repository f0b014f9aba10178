/* The submissions that a page has asked about, kept up to date from one question to the next. */
#pragma once

#include "client/cli/pace.h"
#include "client/cli/selection.h"

struct watched_submission {
    struct submission sub;
    long changed; /* Its folder, when it was read. */
    bool may_go_on;
    double read_at;
    double used_at;
};

/* Set `call`. */
struct watched {
    struct invocation *call;
    struct pace pace;
    struct watched_submission **items;
    size_t count;
};

/* In microseconds; 0 while a further change might leave the time as it is. */
long submission_last_change(const struct store *store, long id);

/* By the records alone. `word` is an id, and `runs` gets those that it names. NULL on failure. */
struct watched_submission *watched_find(struct watched *self, const char *word, struct ranges *runs,
                                        struct error *err);
/* Asks the schedulers about all that are in use, as rarely as `ls --watch` does. */
int watched_observe(struct watched *self, bool should_hurry, struct error *err);
/* Forgets those that nobody has asked about for a while. */
void watched_tidy(struct watched *self);
void watched_free(struct watched *self);
