/* What this user may use on the cluster, and what is free. docs/reference/cluster.md lists the
 * keys. */
#pragma once

#include "jobs/dispatch.h"

/* {backend, cluster, user, accounting, accounts, qos, partitions, gpus}. NULL on failure. */
json_t *slurm_info(struct scheduler_cache *answers, const json_t *settings, struct error *err);
