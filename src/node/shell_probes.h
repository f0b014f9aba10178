/*
 * Makes a script report its failures, by putting a probe after each pipeline. A probe leaves $?,
 * $_, PIPESTATUS and the line numbers as they were, and starts no process unless something has
 * failed.
 *
 * Traps would do it without touching the text, but the script's own replace them, they do not see
 * into subshells, and bash does not exec its last command while one is set. pipefail would change
 * what `&&`, `if` and `set -e` do.
 */
#pragma once

#include "model/shell_outline.h"

enum shell_mode {
    SHELL_BASH,
    SHELL_STRICT, /* bash -e, where a pipe's probe also gives it the status of a failed member. */
    SHELL_POSIX,
};

/*
 * Each report is a line in the file `reports`: the shell's pid, the pipeline's index, and a status
 * for each member. NULL if the script needs no probe, or would grow too long for an argument.
 */
char *shell_probes_add(const char *script, const struct shell_outline *outline,
                       enum shell_mode mode, const char *reports);
