/* What makes two runs the same work, in whichever submissions they are. */
#pragma once

#include "base/hash.h"
#include "model/plan.h"

struct run_identity {
    struct hash code;
    struct hash command;
    struct hash params; /* With the task's name, and in whatever order they were given. */
};

struct run_identity run_identity_of(const struct plan *plan, long index);
