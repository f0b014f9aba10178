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
    json_t *by_id; /* The ids of the submissions that may name that one's runs. */
};

/*
 * Refuses if a later one that may still run reads them. Any other loss is told, and takes at least
 * their id; that of runs which were taken over takes force. The submissions whose ids are in
 * `leaving` lose nothing.
 */
int refuse_if_relied_on(const struct submission *sub, const struct ranges *runs,
                        const struct strvec *leaving, enum consent consent,
                        struct mentions *mentions, struct error *err);
