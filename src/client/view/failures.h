/* The runs that did not succeed, grouped by cause. */
#pragma once

#include "store/submission.h"

/* The commonest causes first, each with its runs and one next step. Nothing if there is none. */
void failures_print(const struct submission *sub, const struct ranges *runs);
