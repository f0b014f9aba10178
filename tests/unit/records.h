/* Journals and attempts from their text, in which ' stands for ". */
#pragma once

#include <string.h>

#include "core/journal.h"

#define QUEUED "{'event':'queue','runs':'1'}\n"
#define SENDING QUEUED "{'event':'sending','runs':'1','token':'t','backend':'slurm'}\n"
#define SENT SENDING "{'event':'sent','token':'t','job_id':'7'}\n{'event':'finished'}\n"
#define CANCEL "{'event':'cancel','runs':'1'}\n"
#define RESUMED "{'event':'queue','runs':'1','seen':{'1':1}}\n"
#define STARTED "{'round':1,'job_id':'7'}\n"

static inline char *with_quotes(const char *text)
{
    char *copy = xstrdup(text);

    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    return copy;
}

/* NULL follows the last entry. */
static inline struct journal journal_of(const char *const *entries)
{
    struct journal journal = {0};

    for (; *entries; entries++) {
        AUTO_FREE char *text = with_quotes(*entries);
        journal_add_entry(&journal, text, strlen(text));
    }
    return journal;
}

/* One attempt, or none for NULL. */
static inline struct attempts attempts_of(const char *events)
{
    struct attempts attempts = {0};
    AUTO_FREE char *text = events ? with_quotes(events) : NULL;

    if (text) {
        APPEND(attempts.items, attempts.count)->number = 1;
        attempt_replay(attempts.items, text, strlen(text));
    }
    return attempts;
}
