/*
 * The files that describe an environment, as the snapshot has them: a conda file, requirements, and
 * whatever those include. Paths are absolute, as in the live project.
 */
#pragma once

#include "snapshot/stage_request.h"

struct recipe {
    struct strvec paths;
    struct strvec texts;
    struct strbuf identity; /* Everything that decides what gets installed. */
    char *pip_section;      /* The path given to a conda file's own pip list, or NULL. */
};

void recipe_free(struct recipe *recipe);
int recipe_add_conda_file(struct recipe *recipe, const struct stage_request *request,
                          const char *path, struct error *err);
/* A file that includes nothing. */
int recipe_add_file(struct recipe *recipe, const struct stage_request *request, const char *path,
                    struct error *err);
/* For what an installer reads from outside the frozen code, so that its present state counts. */
void recipe_identify_live_file(struct recipe *recipe, const char *path);
void recipe_identify_editable(struct recipe *recipe, const char *folder);
/* `base` is the folder in which pip will run. */
int recipe_add_requirements(struct recipe *recipe, const struct stage_request *request,
                            const char *path, const char *base, struct error *err);
/* Writes each file to recipe_copy_path(folder, its path), so that relative includes still hold. */
int recipe_write(const struct recipe *recipe, const char *folder, struct error *err);
char *recipe_copy_path(const char *folder, const char *path);
