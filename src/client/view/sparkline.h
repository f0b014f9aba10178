/* A metric's recent course in a few characters. */
#pragma once

#include "store/submission.h"

/* "" while there are fewer than two values. The caller frees it. */
char *sparkline_of(const struct submission *sub, const struct run *run, const char *metric);
