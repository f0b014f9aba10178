/* What later submissions would lose with the files of some runs. */
#pragma once

#include "store/submission.h"

/*
 * Refuses if a later one that may still run reads them or, without `force`, if one has taken them
 * over as its own results. Any other loss is told.
 */
int refuse_if_relied_on(const struct submission *sub, const struct ranges *runs, bool force,
                        struct error *err);
