/* An existing sbatch script as a task. model/script.h describes the result. */
#pragma once

#include "spec/layer.h"
#include "spec/sbatch_options.h"

enum {
    SCRIPT_MAX_BYTES = 4 << 20 /* Slurm's own default. */
};

/* `flags` are sbatch's options from the command line, which win over the header. */
int script_to_layer(struct layer *task, const char *path, const char *cwd,
                    const struct directives *flags, struct error *err);
/* The same from text. What the user should know is added to `notes`. */
int script_parse(struct layer *task, const char *path, const char *cwd, struct strbuf *text,
                 const struct directives *flags, struct strvec *notes, struct error *err);
/* Takes out of a stage's other layers what a script decides for itself. Refuses such flags. */
int script_fit_layers(json_t *layers, const json_t *places, struct error *err);
/* A profile named with -P moves the script: its partition, account and QoS replace the header's. */
void script_move_to_profile(json_t *layers);
