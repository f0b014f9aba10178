/* Sweeps that are more than one grid: the settings `cases` and `without`. See core/layout.h. */
#pragma once

#include "config/source.h"

enum {
    MOST_CASES = 10000
};

/* A list of maps of parameters, one such map, or the text "a=1 b=2,3". NULL on error. */
json_t *cases_read(const char *setting, const struct node *value, struct error *err);
/* Adds to `params` the names that the cases of these settings have, each with all its values. */
void cases_declare(const json_t *settings, json_t *params);
/*
 * Adds what these stages ask for to the "sweep" of `head`, if that is anything. They have their
 * "flow" by now. `places` is by stage.
 */
int cases_collect(json_t *head, const json_t *places, struct error *err);
