/* What `framework` knows of each trainer. To add one, add a row in framework.c, and its name. */
#pragma once

#include "base/json.h"

#define FRAMEWORK_NAMES "transformers|lightning|megatron|torchtitan|orbax|none"

struct framework {
    const char *name;
    const char *warn_signal;
    const char *checkpoint; /* A pattern, below the program's folder. */
    const char *mark;       /* The file by which a checkpoint's folder is known to be whole. */
    const char *steps;      /* A pattern, where that folder holds the checkpoints of all steps. */
    const char *resume_option; /* Is followed by the checkpoint. */
    const char *sign;          /* By which `stint init` knows it, in the program's source. */
};

/* Ends with a row that has no name. */
extern const struct framework frameworks[];

/* NULL if the settings name none. */
const struct framework *framework_of(const json_t *settings);
/* Adds the settings that the framework implies, where they are not set. */
void framework_add_defaults(json_t *settings);
