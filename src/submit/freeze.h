/* The part of submitting that needs the user's project, and nothing of the site. */
#pragma once

#include "snapshot/scan.h"
#include "store/store.h"

/* Gives the plan its code, and `scan` the files. With `keep` false it writes no snapshot. */
int plan_freeze(const struct store *store, struct plan *plan, bool keep, struct scan *scan,
                struct error *err);
