/* core/setting_list.h as a table, for reading what users write and for the help. */
#pragma once

#include "core/spec.h"

enum value_type {
    VALUE_TEXT, /* One line. */
    VALUE_PATH, /* $VAR and ~ are expanded at submission. */
    VALUE_SWITCH,
    VALUE_NUMBER,
    VALUE_POSITIVE,
    VALUE_LARGE, /* A whole number of up to 18 digits. */
    VALUE_HOURS,
    VALUE_DURATION,
    VALUE_SIZE,
    VALUE_CHOICE,
    VALUE_GPUS,
    VALUE_RANKS,
    VALUE_SIGNAL,
    VALUE_HOSTS,
    VALUE_MAIL,
    VALUE_WORDS,     /* A list; in one text, commas separate. */
    VALUE_LINES,     /* A list; one text is one item. */
    VALUE_ARGUMENTS, /* A list; in one text, blanks separate. */
    VALUE_OPTIONS,
    VALUE_COMMAND,
    VALUE_ENV,
    VALUE_PARAMS,
    VALUE_FORMS,
    VALUE_CASES,
    VALUE_PER_HOST,
    VALUE_CONTAINER,
    VALUE_DATA,
    VALUE_METRICS,
    VALUE_OBJECTIVES, /* As words, but one alone is kept as a text. */
    VALUE_STEP,       /* A whole number, or a text such as epoch:5. */
};

struct setting {
    const char *name;
    const char *group;
    enum value_type type;
    unsigned traits;
    char letter;
    const char *placeholder; /* For a choice, the choices with | between. */
    const char *help;
};

/* Ends with a row that has no name. */
extern const struct setting setting_table[];

const struct setting *setting_find(const char *name);
/* "gpus_per_node" as "--gpus-per-node". The caller frees it. */
char *setting_flag(const char *name);
/* The other way, for a flag without its dashes and value. The caller frees it. */
char *setting_key(const char *name, size_t length);
/*
 * What to add to "unknown setting 'name'". For a flag, `options` are the command's own; for a key
 * it is NULL. The caller frees it.
 */
char *setting_advice(const char *name, const struct strvec *options);
