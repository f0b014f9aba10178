/*
 * A shell string runs as under `bash -e -o pipefail`, and its `wait` fails if one of the jobs did.
 * A shell that a command names itself, as in `timeout 1h bash -c SCRIPT`, gets only pipefail.
 */
#pragma once

#include "base/strbuf.h"
#include "base/strvec.h"

/* All but the two options, for a shell that is already running. The caller frees it. */
char *strict_script(const char *script);
/*
 * Changes the words of a command. `is_string` says that they are `bash -c STRING`, of stint's
 * making. The shell appends to the file `reports`, if there is one, where it has failed.
 */
void strict_command(struct strvec *argv, bool is_string, const char *reports);
/* What to say of the shell `pid`, which has ended with `exit_code`, or NULL. The caller frees it.
 */
char *strict_explain(const struct strbuf *reports, long pid, int exit_code);
