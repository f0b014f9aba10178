/* Looking into a run's folder, for the page. No link is followed, so nothing outside it is read. */
#pragma once

#include "base/error.h"
#include "base/json.h"

/*
 * {entries: [{name, kind, size, target}], more} for a folder; for a file its size, and {text,
 * is_cut} or {image} with a data URL, or neither. `path` is below `root`.
 */
json_t *run_file_describe(const char *root, const char *path, struct error *err);
