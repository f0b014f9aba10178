/*
 * Frozen code on its way to a host: the snapshot of the files, and that of their .git. The sender
 * guesses from what it sent last, so an edit costs one trip; the receiver asks for whatever the
 * guess has left out.
 */
#pragma once

#include "client/remote/wire.h"
#include "snapshot/manifest.h"
#include "store/store.h"

enum code_part {
    PART_FILES,
    PART_GIT,
    PART_COUNT
};

/* The frames that follow a request with code. */
int code_offer(const struct store *store, const struct request *request, struct strbuf *frames,
               struct error *err);
/* The answer to FRAME_WANT_MANIFEST, whose bytes are `wanted`. */
int code_offer_again(const struct store *store, const struct request *request,
                     const struct strbuf *wanted, struct strbuf *frames, struct error *err);
/* The objects whose hashes follow one another in `wanted`. */
int code_supply(const struct store *store, const struct strbuf *wanted, struct strbuf *frames,
                struct error *err);
/* Adds the hashes of the objects that the store lacks. */
void code_list_absent(const struct store *store, const struct manifest *manifest,
                      struct strbuf *wanted);
/* On standard input and output. Afterwards the snapshots are whole, and `texts` their manifests. */
int code_receive(const struct store *store, const struct request *request, struct strbuf *in,
                 struct strbuf texts[PART_COUNT], struct error *err);
