/*
 * Frozen code on its way to a host. The sender guesses from what it sent last, so an edit costs one
 * trip; the receiver asks for whatever the guess has left out.
 */
#pragma once

#include "remote/wire.h"
#include "store/store.h"

/* The frames that follow the request. `base` may be NULL. */
int code_offer(const struct store *store, const char *snapshot, const char *base,
               struct strbuf *frames, struct error *err);
/* The objects whose hashes follow one another in `wanted`. */
int code_supply(const struct store *store, const struct strbuf *wanted, struct strbuf *frames,
                struct error *err);
/* On standard input and output. Afterwards the snapshot is whole, and `text` is its manifest. */
int code_receive(const struct store *store, const struct request *request, struct strbuf *in,
                 struct strbuf *text, struct error *err);
