/*
 * Which bytes of the metric files in a run's folder are its own. Before an attempt, the ledger
 * notes the files that are there; after it, it keeps a copy of those that have changed. So a run
 * has what it wrote and nothing else, whatever was in its folder before and whatever becomes of
 * that later.
 */
#pragma once

#include "plugins/metrics/run.h"
#include "plugins/metrics/source.h"

/* For the supervisor: before it prepares the folder for the last attempt, */
void ledger_begin(const struct metric_run *run);
/* after that, */
void ledger_disown(const struct metric_run *run);
/* now and then, */
void ledger_notice_rewrites(const struct metric_run *run);
/* and once the program is gone. */
void ledger_keep(const struct metric_run *run, bool has_exited);

/*
 * The run's own, oldest first, as an array for ledger_file. If `known` is set, its keys are the
 * only new paths that are looked at.
 */
json_t *ledger_list(const struct metric_run *run, const json_t *known);
/* It borrows from the entry. */
struct metric_file ledger_file(const json_t *entry);
