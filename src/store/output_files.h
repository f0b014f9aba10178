/* The files that `output` and `error` name, for tasks and for scripts. */
#pragma once

#include "store/assignment.h"

/* `values` has what the % patterns stand for, by letter. The caller frees the path. */
char *output_file_path(const struct assignment *run, const char *pattern, const json_t *values);
/*
 * Gives a descriptor for each stream, or -1. With `afresh`, what a file held before the submission
 * goes. True if both streams have one file.
 */
bool output_files_open(const struct assignment *run, const json_t *values, bool afresh,
                       int files[2], struct strvec *problems);
/* At submission: makes their folders as far as the names are known, and refuses if it cannot. */
int output_files_prepare(const struct plan *plan, const struct stage *stage, struct error *err);
