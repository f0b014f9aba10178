/* Where the commands of a bash script stand, and how its text is quoted. Nothing is run. */
#pragma once

#include "base/strvec.h"

struct shell_command {
    struct strvec words; /* Without their quotes; assignments too, but no redirections. */
    size_t *word_starts;
};

/* Commands joined by |, && and ||. */
struct shell_statement {
    size_t start;
    size_t last_start; /* Of its last command. */
    size_t end;
    bool ends_simply; /* That command is no loop, group or the like. */
    bool ends_in_pipe;
    size_t after_ampersand; /* 0 unless it is sent to the background. */
};

enum quoting {
    EXPANDED,
    SINGLE_QUOTED,
    DOLLAR_QUOTED,
    VERBATIM /* A comment, an escaped character, or a here-document with a quoted end. */
};

struct shell_outline {
    struct shell_command *commands; /* The simple ones, at any depth. */
    size_t count;
    struct shell_statement
        *statements; /* In the order of their ends, so the script's last is last. */
    size_t statement_count;
    char *quoting; /* An enum quoting for each byte. */
    bool has_pipe;
};

#define AUTO_OUTLINE CLEANUP(shell_outline_free) struct shell_outline

/* After a syntax error, or a construct whose extent is not certain, it has no statements. */
struct shell_outline shell_outline_read(const char *script);
/* NULL if it has none. */
const struct shell_statement *shell_outline_last(const struct shell_outline *outline);
void shell_outline_free(struct shell_outline *outline);

/*
 * Finds the first `bash -c SCRIPT`, `sh -ec SCRIPT` or the like among a command's words, behind any
 * wrapper such as `timeout 1h`. Gives the place of the script, or else 0. `shell` may be NULL.
 */
size_t shell_call_find(const struct strvec *words, size_t *shell);
