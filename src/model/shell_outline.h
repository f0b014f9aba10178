/*
 * Where the pipelines of a bash script stand, and what becomes of each one's status. A lone command
 * is a pipeline of one. Nothing is expanded or run.
 */
#pragma once

#include "base/strvec.h"

struct shell_command {
    size_t start;
    size_t end;
    size_t prefix_length; /* Of the assignments and the like before the name. */
    struct strvec words;  /* Without their quotes; assignments too, but no redirections. */
    size_t *word_starts;
    char *name; /* The program's, without folders or quotes; "" for a compound command. */
    enum {
        COMMAND_SIMPLE,
        COMMAND_SUBSHELL,
        COMMAND_COMPOUND,
        COMMAND_DEFINITION
    } form;
};

struct shell_pipeline {
    struct shell_command *members;
    size_t count;
    size_t start;
    size_t end;
    long parent;         /* The pipeline that it stands inside of, or -1. */
    size_t parent_place; /* Which member of that one. */
    size_t statement;    /* The first pipeline of its `&&` and `||` list. */
    bool ends_statement;
    bool is_negated;
    bool is_tested;    /* The script deals with its failure: by `||`, `!`, `if` or `while`. */
    bool gives_status; /* If it fails, so does the list that it is in. */
    bool ends_process; /* The last of the script, a subshell or a function, which bash may exec. */
    bool in_background;
    bool in_loop;         /* Or in a function. */
    bool in_substitution; /* $(...), <(...) or >(...) */
    bool has_here_document;
};

struct shell_outline {
    struct shell_pipeline *pipelines; /* In the order of their starts. */
    size_t count;
};

#define AUTO_OUTLINE CLEANUP(shell_outline_free) struct shell_outline

/* False, and empty, for a syntax error and for the few constructs whose extent is not certain. */
bool shell_outline_read(struct shell_outline *outline, const char *script);
void shell_outline_free(struct shell_outline *outline);
