/* A kind of Python environment. kinds.c lists them, each lying over those before it. */
#pragma once

#include "plugins/environment/calls.h"
#include "plugins/environment/environment.h"
#include "store/assignment.h"

struct environment_request {
    const struct stage_request *request;
    const json_t *settings;
    const struct calls *calls;
    const char *preamble; /* The start of a build's script: the modules and the earlier kinds. */
    struct environment found;
    json_t *kept; /* Owns what `found` points to. */
};

struct environment_kind {
    /* At submission: checks, builds, and fills in its part of `found`. */
    int (*prepare)(struct environment_request *wanted, struct error *err);
    /* On a node, before any shell step. May be NULL. */
    int (*enter)(const struct environment *environment, const struct assignment *run,
                 struct strvec *env, struct error *err);
    /* Adds its calls of prelude.sh's functions. */
    void (*activate)(const struct environment *environment, struct strbuf *script);
};

/* A copy that lives as long as the request. */
const char *request_keep(struct environment_request *wanted, const char *text);
/* A flag's path counts from where it was typed, a file's from the project. NULL on failure. */
char *request_locate(const struct environment_request *wanted, const char *key, const char *written,
                     struct error *err);
bool is_conda_file(const char *path);
/* Adds what every built environment depends on: the CPU and the modules. */
void request_identify_site(const struct environment_request *wanted, const char *kind,
                           struct strbuf *identity);
/* This process's variables, less those by which an installer would see or change something else. */
void installer_variables(struct strvec *env);
void script_add_call(struct strbuf *script, const char *const *words);
/* Set, and neither empty nor false. */
bool setting_is_on(const json_t *settings, const char *key);
