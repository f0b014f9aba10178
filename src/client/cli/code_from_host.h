/* Bringing a submission's frozen code from a host's store into this one. */
#pragma once

#include "client/cli/cli.h"
#include "snapshot/manifest.h"

/*
 * Runs the same command on `host`, where it calls code_serve. Only the files that this store lacks
 * travel. Returns as a main does.
 */
int code_bring(const struct invocation *call, const char *host, struct manifest *code,
               struct error *err);
/* Without input it prints the manifest; with the hashes of some files, those. */
int code_serve(const struct store *store, const char *snapshot, struct error *err);
