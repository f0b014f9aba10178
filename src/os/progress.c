#include "os/progress.h"

#include <unistd.h>

#include "base/error.h"
#include "os/clock.h"

static const double QUIET_SECONDS = 0.5;
static const double REDRAW_SECONDS = 0.2;

void progress_step(struct progress *progress)
{
    size_t done = ++progress->done;
    double due = progress->due;
    double now = progress->doing ? clock_steady() : 0;

    if (now <= due || !atomic_compare_exchange_strong(
                          &progress->due, &due, now + (due > 0 ? REDRAW_SECONDS : QUIET_SECONDS)))
        return;
    /* A job in the background of a shell must not write over its prompt. */
    if (due > 0 && tcgetpgrp(STDERR_FILENO) == getpgrp()) {
        AUTO_FREE char *line = xformat("%s: %zu of %zu", progress->doing, done, progress->total);
        note_passing(line);
        progress->is_shown = true;
    }
}

void progress_end(struct progress *progress)
{
    if (progress->is_shown)
        note_passing(NULL);
}

const char *progress_unless_printing(const char *doing)
{
    return isatty(STDOUT_FILENO) ? NULL : doing;
}
