/*
 * Finding the files of metrics in a run's folder. The search follows no link and looks at a bounded
 * number of names, so a dataset costs little. Files that came with the frozen code do not count.
 */
#pragma once

#include "metrics/run.h"
#include "metrics/source.h"

struct found_files {
    struct metric_file *items;
    size_t count;
};

/* Fills one of `found` for each of `sources`. If `known` is set, its keys are the only paths. */
void search_run_folder(const struct metric_run *run, const json_t *known,
                       const struct metric_source *const *sources, struct found_files *found,
                       size_t count);
void found_files_free(struct found_files *files);
