/* A line on the terminal that says how far some work has come, once it has taken a while. */
#pragma once

#include <stdatomic.h>

#include "base/memory.h"

struct progress {
    const char *doing; /* Such as "reading runs". NULL shows nothing. */
    size_t total;
    atomic_size_t done;
    _Atomic double due;
    atomic_bool is_shown;
};

#define AUTO_PROGRESS CLEANUP(progress_end) struct progress

/* One more of `total` is done. From any thread. */
void progress_step(struct progress *progress);
void progress_end(struct progress *progress);
/* For work that prints: on a terminal its output is its progress, and this gives NULL. */
const char *progress_unless_printing(const char *doing);
