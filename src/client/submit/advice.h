/* Notes at submission about what is allowed but may not be what the user expects. */
#pragma once

#include "snapshot/scan.h"
#include "store/store.h"

void advise_on_snapshot(const struct plan *plan, const struct scan *scan);
/* With `remember`, a note that is given only once counts as given. */
void advise_on_settings(const struct store *store, const struct plan *plan, bool remember);
/* For a snapshot that goes to a host, which itself names the linked files that it lacks. */
void advise_on_sending(const struct scan *scan);
/* Of `params` that name files which came after the code was frozen. */
void advise_on_extension(const struct store *store, const struct plan *plan, const json_t *params);
