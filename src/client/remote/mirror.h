/*
 * The host's copy of a project, which plays the live project there: scripts and shells work in it,
 * and linked inputs are looked for in it. Only what stint has put there is ever replaced.
 */
#pragma once

#include "client/remote/code.h"

/* Brings it to the snapshots whose manifests are `texts`, touching only what differs. If a file of
 * the host's own stands in the way and differs, "shadowed" in the request's code names it. */
int mirror_update(const struct store *store, const struct request *request,
                  const struct strbuf texts[PART_COUNT], struct error *err);
/*
 * Names the inputs that were not sent and are not here, and takes them out of the request's code.
 */
int mirror_check_inputs(const struct store *store, const struct request *request,
                        const struct strbuf *text, struct error *err);
