/* What changes when a script submits itself again: the settings of the chain's next link. */
#pragma once

#include "config/script.h"
#include "core/plan.h"

/* A call of sbatch, as the script made it. */
struct script_call {
    const char *path;
    const struct directives *options;
    const char *const *arguments;
    const json_t *settings; /* stint's own flags, if it was `stint submit`; may be NULL. */
};

/*
 * What to lay over the settings of `stage`, from the file as it is now and from `cwd`. The options
 * of the first submission stand, except those that said when it was to start. NULL if the file is
 * no script that stint could follow.
 */
json_t *script_link_settings(const struct stage *stage, const struct script_call *call,
                             const char *cwd);
