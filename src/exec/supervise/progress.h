/* Signs that a program is getting somewhere. */
#pragma once

#include "base/hash.h"
#include "store/checkpoint.h"

/* Changes with the checkpoint, and with the metrics file. */
struct hash progress_stamp(const struct assignment *run);
