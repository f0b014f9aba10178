/*
 * A reader as a file among the run's records, so that the next one goes on from its cursors. It is
 * only a cache: if it is absent or damaged, the files are read from their start.
 */
#pragma once

#include "plugins/metrics/reader.h"

/* Into a reader that has read nothing. */
void metric_reader_load(struct metric_reader *reader, const struct metric_run *run);
void metric_reader_save(const struct metric_reader *reader, const struct metric_run *run);
