/*
 * A command that came from another machine, and the receipt that makes it submit at most once.
 *
 * A receipt is claimed once: by the submitter, for its id, or by whoever asks what became of the
 * request, for "none". So an answer of "none" stays true.
 */
#pragma once

#include "store/store.h"

struct delivery {
    const char *host;  /* This machine, as the user named it. */
    const char *token; /* The same each time the request is repeated. */
    json_t *code;      /* The plan's "code", frozen over there; or NULL. */
    int lifeline;      /* Readable once nobody is listening. */
};

enum {
    RECEIPT_OPEN = -1,
    RECEIPT_NONE = 0
};

/* The id that the request was given, or one of the two above. */
long receipt_read(const struct store *store, const char *token);
/* Offers `id`, which may be RECEIPT_NONE. Gives what stands afterwards; RECEIPT_OPEN on failure. */
long receipt_claim(const struct store *store, const char *token, long id, struct error *err);
/* Claims the command's receipt for `id`. False if it must not go on. */
bool delivery_claim(const struct store *store, const struct delivery *delivery, long id,
                    struct error *err);
/* Where a session says which job and node a forwarded port leads to. The caller frees it. */
char *delivery_door(const struct store *store, const char *token);
