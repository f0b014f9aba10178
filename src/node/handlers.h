/* Which of a program's processes a signal is meant for, told from the handlers that they have. */
#pragma once

#include "os/process_tree.h"

/* It has a handler by which it may save: one that is neither a wrapper's nor a data loader's. */
bool handler_saves(const struct process_info *process, int number);
/*
 * The signal would spoil another process's save if it reached this one: a helper that the saver
 * has started and would die of it, or a launcher above the saver.
 */
bool handler_needs_spared(const struct process_tree *tree, const struct process_info *process,
                          int number);
