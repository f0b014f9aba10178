/* What `show` prints of several runs. It fits a page or two, however many they are. */
#pragma once

#include "store/submission.h"

void summary_print(const struct submission *sub, const struct ranges *runs);
