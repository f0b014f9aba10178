/* Which checkpoints of a run that has ended have been superseded. */
#pragma once

#include "store/assignment.h"

enum checkpoints_found {
    CHECKPOINTS_JUDGED,
    CHECKPOINTS_UNKNOWN,  /* Nothing says which files they are, or nothing matches. */
    CHECKPOINTS_ELSEWHERE /* Outside the run's own folder, where others may have saved too. */
};

/*
 * Adds those that may go. Names that differ only in their steps are a series, and of each the
 * newest whole one stays, with whatever a link or the trainer's own record points to.
 */
enum checkpoints_found old_checkpoints(const struct assignment *run, bool has_completed,
                                       struct strvec *old);
