/* How far a sweep has come. Every result is the caller's to free. */
#pragma once

#include "store/results.h"

/* "; 4 of 10 ended, about 2m left"; "" while none has ended. */
char *progress_in_words(const struct submission *sub, const struct ranges *runs);
/* "[####>>    ]": ended, running and waiting. */
char *progress_bar(const struct tally *tally);
