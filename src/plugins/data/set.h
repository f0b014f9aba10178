/* One entry of the `data` setting, with a run's parameters filled in. */
#pragma once

#include "base/json.h"

struct dataset {
    const char *name;
    const json_t *written; /* The entry itself. */
    char *from;
    struct strvec files; /* Patterns. */
    char *list;          /* NULL if there is none. */
    long max;
    bool wait;
    bool extract;
    bool keep;
    bool stage;
};

#define AUTO_DATASET CLEANUP(dataset_free) struct dataset

/* It borrows `name` and `written`. Relative paths start at `project`. */
struct dataset dataset_new(const char *name, const json_t *written, const json_t *params,
                           const char *project);
void dataset_free(struct dataset *set);
/* False if it takes the whole of `from`. */
bool dataset_names_files(const struct dataset *set);
/* Everything that decides which files it means, as one text. The caller frees it. */
char *dataset_selection(const struct dataset *set);
