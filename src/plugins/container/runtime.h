/* Each runtime is one entry of the table in runtime.c, or a platform's own. */
#pragma once

#include "plugins/container/mounts.h"

enum {
    NCCL_STACK_BYTES = 64 << 20
};

struct container_request {
    const struct assignment *run;
    const struct mounts *mounts;
    /* The rest is unset for a runtime that is a part of a platform's launcher. */
    const char *program;
    const char *name;
    const char *folder; /* Private, and mounted. */
    const struct strvec *client_env;
    const char *beside; /* A container whose processes this one should see, or NULL. */
    bool has_terminal;
    struct strvec *env; /* The program's. GPUs may have other numbers inside. */
};

struct runtime {
    const char *name; /* Also that of its program. */
    /* Adds the words after that name which start this binary in the container. */
    int (*add_words)(const struct container_request *request, struct strvec *argv,
                     struct error *err);
    /* Where it is found, the runtime with the lowest of these is chosen. 0 is never. */
    int rank_here;
    int rank_on_cluster;
    bool is_engine;  /* It builds, and keeps images and containers by name. It takes no file. */
    bool has_daemon; /* So its processes get no signal that is sent to the job. */
    /*
     * Only for a platform's own, whose words are options of its launcher. The others are found on
     * the node, but this must be chosen or refused at submission.
     */
    int (*settle)(json_t *container, const json_t *settings, struct error *err);
};

/* A file or folder, rather than a name in a registry. */
bool image_is_path(const char *image);
/* A registry's image without the scheme, which only Apptainer wants. */
const char *image_bare_name(const char *image);
const json_t *container_member(const struct assignment *run, const char *key);
/* With the run's parameters filled in. The caller frees it. */
char *container_image(const struct assignment *run);
/* Adds each item of that member, after `prefix`. */
void container_add_each(struct strvec *argv, const struct assignment *run, const char *key,
                        const char *prefix);
bool mount_has_separator(const struct mount *mount);

/* Does the platform's launcher start the container, with all of a node's layers inside? */
bool container_is_launched(const json_t *settings);
/* The runtime that `container` names, or NULL. */
const struct runtime *runtime_named(const json_t *container);
/* That, or else the likeliest on `search`, a PATH. NULL if none is there. */
const struct runtime *runtime_choose(const json_t *container, bool on_cluster, const char *search);
