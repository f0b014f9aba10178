/* An existing batch script as a task. Its platform reads it; core/script.h describes the result.
 */
#pragma once

#include "config/layer.h"

enum {
    SCRIPT_MAX_BYTES = 4 << 20
};

/* One option. Zeroed means empty. */
struct directive {
    char *name;          /* The full long name; NULL for an option that we have never heard of. */
    char *value;         /* NULL if it has none. */
    struct strvec words; /* As the scheduler is to see it. */
    char *where;
};

struct directives {
    struct directive *items;
    size_t count;
};

#define AUTO_DIRECTIVES CLEANUP(directives_free) struct directives

void directives_free(struct directives *list);
bool directives_have(const struct directives *list, const char *name);

/* `flags` are the scheduler's options from the command line, which win over the header. */
int script_to_layer(struct layer *task, const struct platform *destination, const char *path,
                    const char *cwd, const struct directives *flags, struct error *err);
/* The same from text. What the user should know is added to `notes`. */
int script_parse(struct layer *task, const struct platform *destination, const char *path,
                 const char *cwd, struct strbuf *text, const struct directives *flags,
                 struct strvec *notes, struct error *err);
/* Takes out of a stage's other layers what a script decides for itself. Refuses such flags. */
int script_fit_layers(json_t *layers, const json_t *places, struct error *err);
/* A profile named with -P moves the script: its partition, account and QoS replace the header's. */
void script_move_to_profile(json_t *layers);

/* For a platform's reader. "#$ -cwd" is a directive; "#$ ls -l" and "#PBS is old" are comments. */
bool script_is_directive(const char *line, const char *prefix);
int directive_refuse(const struct directive *directive, const char *why, struct error *err);
/* Takes `value` over. */
void script_set(struct layer *task, const char *key, json_t *value,
                const struct directive *directive);
/* From a value such as 1,3-9:2%4. */
int script_set_array(struct layer *task, const char *parameter, const struct directive *directive,
                     struct error *err);
