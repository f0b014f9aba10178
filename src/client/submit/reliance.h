/* What later submissions would lose with the files of some runs. */
#pragma once

#include "store/submission.h"

/* How plainly the user has asked for the files to go. */
enum consent {
    CONSENT_FILTER,
    CONSENT_ID,
    CONSENT_FORCE
};

/* What one pass over the plans has found, for the next question. Zeroed before the first. */
struct mentions {
    json_t *by_id;          /* The ids of the submissions that may name that one's runs. */
    struct strbuf requests; /* The text of them all. */
};

void mentions_free(struct mentions *mentions);
/* Whether any submission's commands, parameters or settings have this end of a path. */
bool is_mentioned(struct mentions *mentions, const struct store *store, const char *path);

struct reliance_check {
    const struct strvec *leaving; /* The ids of submissions that lose nothing, since they go too. */
    enum consent consent;
    bool *is_spared; /* By run. Unless it is NULL, they are marked here, and nothing is refused. */
};

/*
 * Refuses if a later one that may still run reads them. Any other loss is told, and takes at least
 * their id; that of runs which were taken over takes force.
 */
int check_reliance(const struct submission *sub, const struct ranges *runs,
                   const struct reliance_check *check, struct mentions *mentions,
                   struct error *err);
