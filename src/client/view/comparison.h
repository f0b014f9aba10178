/* What differs between submissions, other than parameters: their code, and settings by name. */
#pragma once

#include "store/submission.h"

/* Zeroed means that nothing is compared. */
struct comparison {
    json_t *seen;   /* By name: the values in the first submission, or null once another differs. */
    json_t *labels; /* Of the code, by its identity. */
    size_t count;
    /* The latest question and its answer: */
    const struct plan *plan;
    json_t *settings;
    json_t *values;
};

void comparison_add(struct comparison *comparison, const struct submission *sub);
void comparison_free(struct comparison *comparison);
/* The run's text, or null, for each name that differs. NULL unless several have been added. */
json_t *comparison_of_run(struct comparison *comparison, const struct submission *sub, long index);
/* Whether runs that differ in it are different experiments. A time limit makes no other result. */
bool difference_matters(const char *name);

/* Each setting as text, with a key for each member of a map: "params.lr". */
json_t *settings_flatten(const json_t *settings);
