/* The shell lines that a node runs after an attempt, in the state that `setup` left. */
#pragma once

#include "node/setup.h"

/*
 * Does nothing if the run has none. Output goes to `log`, or with NULL to standard error. Returns
 * what went wrong, which the caller frees, or NULL.
 */
char *teardown_run(struct setup *setup, struct optional exit_code, struct log_writer *log);
