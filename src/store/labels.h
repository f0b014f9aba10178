/*
 * A submission's tags and notes. They start as its settings have them. Each change claims the next
 * numbered file, which holds all of them, so two changes at once are both kept.
 */
#pragma once

#include "store/store.h"

struct tag {
    char *name;
    struct ranges runs; /* Empty if it is on the whole submission, with the runs yet to be added. */
};

/* Zeroed means none. */
struct labels {
    struct tag *tags;
    size_t count;
    json_t *notes; /* By run; "0" is the submission. */
    long version;
    bool is_damaged; /* The latest change is lost, so these are as they were before it. */
};

#define AUTO_LABELS CLEANUP(labels_free) struct labels

struct label_change {
    const struct ranges *runs; /* NULL for the whole submission. */
    struct strvec added;
    struct strvec removed;
    const char *note; /* NULL leaves it, and "" removes it. */
};

void labels_load(struct labels *labels, const struct store *store, long id, const json_t *head);
/* Makes the change on disk and in `labels`. */
int labels_change(struct labels *labels, const struct store *store, const struct plan *plan,
                  const struct label_change *change, struct error *err);
void labels_free(struct labels *labels);

/* Index 0 stands for the whole submission. A run has the submission's note, unless it has its own.
 */
bool labels_have(const struct labels *labels, long index, const char *tag);
void labels_tags(const struct labels *labels, long index, struct strvec *tags);
const char *labels_note(const struct labels *labels, long index);

/* Adds those of the tags, with commas between, that are new. */
void tags_split(struct strvec *tags, const char *text);
