/*
 * Finds the failures that a shell keeps to itself: of a pipe's member, and of an earlier line. It
 * serves `run` strings, and commands that are typed as `bash -c SCRIPT` or `sh -c SCRIPT`.
 */
#pragma once

#include <sys/types.h>

#include "base/strbuf.h"
#include "base/strvec.h"
#include "model/shell_outline.h"

struct run_string {
    int reports; /* To be read as it fills, by run_string_read; -1 if nothing will come. */
    int writer;
    char *script;
    bool is_strict;
    bool hides_pipes; /* It may have some, and has no probes. */
    struct shell_outline outline;
    struct strbuf unread;
    struct lapse *lapses;
    size_t lapse_count;
};

struct judgement {
    int exit_code;
    char *remark;  /* The line to blame or to mention, or NULL. The caller frees it. */
    bool is_aside; /* It is for the log, and does not explain the exit code. */
};

#define RUN_STRING_NONE ((struct run_string){.reports = -1, .writer = -1})

/* Where the script stands in `bash -c SCRIPT`, `sh -ec SCRIPT` and the like; else 0. */
size_t run_string_find(const struct strvec *argv);
/* Changes the words of a command, if it is a shell's, and forgets the one before. */
void run_string_watch(struct run_string *watch, struct strvec *argv, bool is_strict);
void run_string_read(void *context);
/* For the shell `pid`, which ended with `exit_code` after printing `last_output`. */
struct judgement run_string_judge(struct run_string *watch, pid_t pid, int exit_code,
                                  const char *last_output);
void run_string_free(struct run_string *watch);
