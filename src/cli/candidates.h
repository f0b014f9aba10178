/* What may come next on a command line. It reads the configuration and the history, never Slurm. */
#pragma once

#include "cli/cli.h"

/*
 * `words` follow "stint", and the last is the one being typed. Prints a line that says what the
 * shell should add ("files", "folders" or "nothing"), then "WORD<tab>DESCRIPTION" for each choice.
 */
void candidates_print(const struct store *store, const struct strvec *words);
