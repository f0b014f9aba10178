/* The container runtimes: which one to use, and the command line of each. */
#pragma once

#include "container/mounts.h"

enum {
    NCCL_STACK_BYTES = 64 << 20
};

/* Docker and Podman, which keep images and containers by name. */
bool runtime_is_engine(const char *runtime);
/* A file or folder, rather than a name in a registry. */
bool image_is_path(const char *image);
/* The runtime that `container` names, else the likeliest on `search`, a PATH. NULL if none is. */
const char *runtime_choose(const json_t *container, bool on_slurm, const char *search);
/* Where `search` has the runtime's program, or NULL. The caller frees it. */
char *runtime_program(const char *runtime, const char *search);

struct container_request {
    const struct assignment *run;
    const char *runtime;
    const char *program;
    const char *name;
    const char *folder; /* Private, and mounted. */
    const struct strvec *client_env;
    const struct mounts *mounts;
    const char *beside; /* A container whose processes this one should see, or NULL. */
    bool has_terminal;
    struct strvec *env; /* The program's. GPUs may have other numbers inside. */
};

/* Makes sure that this node has an image that was built at submission. */
int runtime_load_image(const struct container_request *request, struct error *err);
/* The words that start this binary in the container; its arguments follow. */
int runtime_words(const struct container_request *request, struct strvec *argv, struct error *err);
/* Pyxis is a part of srun, so these are options of the step. */
int pyxis_words(const struct assignment *run, const struct mounts *mounts, struct strvec *argv,
                struct error *err);
