/* The project's stint.yaml, on top of the user's own config.yaml. */
#pragma once

#include "config/layer.h"

#define CONFIG_NAME "stint.yaml"

struct named_layer {
    char *name;
    struct layer layer;
};

struct named_layers {
    struct named_layer *items;
    size_t count;
};

struct config {
    char *cwd;
    char *project; /* The folder with stint.yaml, else the git work tree, else NULL. */
    bool has_file;
    bool is_loaded;
    bool is_for_a_host; /* Paths are left as written, since only it can resolve them. */
    char *own_text;     /* The two files as they were read, or NULL. */
    char *project_text;
    struct layer defaults;
    struct named_layers profiles;
    struct named_layers tasks;
};

#define AUTO_CONFIG CLEANUP(config_free) struct config

/* Finds the project from `cwd`, which is the working folder unless already set. Reads nothing. */
int config_locate(struct config *config, struct error *err);
/* Finds the project and checks both files whole, unless that has already succeeded. */
int config_load(struct config *config, struct error *err);
/* Adds one file's text; what it says wins over what came before. */
int config_parse(struct config *config, const char *name, const struct strbuf *text,
                 struct error *err);
void config_free(struct config *config);
/* The project, or the working folder where there is none. */
const char *config_root(const struct config *config);

const struct layer *named_layers_find(const struct named_layers *layers, const char *name);
void named_layers_names(const struct named_layers *layers, struct strvec *names);
