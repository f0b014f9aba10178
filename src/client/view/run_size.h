/* What a run takes on disk. It is measured when asked for, since `gc` and purges change it. */
#pragma once

#include "store/submission.h"

/*
 * The bytes in its folder and its logs, for which it walks both. A file with several names counts
 * in part, and a folder that is another run's not at all.
 */
long run_size(const struct submission *sub, const struct run *run);
