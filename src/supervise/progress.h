/* Signs that a program is getting somewhere. */
#pragma once

#include "base/hash.h"
#include "store/assignment.h"

/* Changes whenever anything at or below `checkpoint` does. Empty if that is not set. */
struct hash checkpoint_stamp(const struct assignment *run);
/* The same, together with the metrics file. */
struct hash progress_stamp(const struct assignment *run);
