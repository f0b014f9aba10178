/* What an attempt shows about the things that its folder shares or lacks, in words for the user. */
#pragma once

#include <time.h>

#include "snapshot/checkout.h"

/* The files and datasets among `items` that were too large to copy, and have changed `since`. */
void notice_shared_writes(const struct assignment *run, const struct manifest *items,
                          struct timespec since, struct strvec *notices);
/* Paths in the program's `last_words` that it would have found in the project. */
void notice_missing_inputs(const struct assignment *run, const struct manifest *code,
                           const char *last_words, struct strvec *notices);
/* Under `share_code`: that it was not possible, and writes that were refused or forced. */
void notice_shared_code(const struct assignment *run, const struct checkout *code,
                        const char *last_words, struct strvec *notices);
/* What a program has made as ../NAME, where the runs of a submission meet. */
void notice_strays(const struct assignment *run, struct strvec *notices);
