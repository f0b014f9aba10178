/* Reading the directives of a script for qsub. */
#pragma once

#include "config/script.h"

struct qsub_header {
    struct layer *task;
    json_t *script;
    struct directives options;
};

/*
 * As a script_format's `read`. Once `options` has the script's directives, `interpret` turns them
 * into settings, or keeps them for qsub.
 */
int qsub_header_read(const struct platform *platform, struct layer *task, const char *path,
                     struct strbuf *text, const struct directives *flags,
                     int (*interpret)(struct qsub_header *header, struct error *err),
                     struct error *err);

/* The last that has a value, or NULL. */
const struct directive *header_last(const struct qsub_header *header, const char *name);
void header_keep(struct qsub_header *header, const char *const *words);
void header_set_seconds(struct qsub_header *header, const char *key, long seconds,
                        const struct directive *option);
/* -N, -q and -v, and `account_option`. False for any other. */
bool header_take_usual(struct qsub_header *header, const struct directive *option,
                       const char *account_option);
/* `text`, with each of `patterns` replaced by the % pattern beside it. The caller frees it. */
char *header_log_name(const char *text, const char *const (*patterns)[2]);
/* Gives a script the variables of its -v. */
void header_add_variables(const json_t *script, struct strvec *env);
