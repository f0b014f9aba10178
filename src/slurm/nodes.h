/* Counting a cluster's nodes, CPUs and GPUs, and how many of each a job could have now. */
#pragma once

#include "base/error.h"
#include "base/json.h"

/* Adds the counts to each of `partitions`, found by its "name", and to `gpus` for the cluster. */
int slurm_count_nodes(json_t *partitions, json_t *gpus, struct error *err);
/* The member of `array` whose `key` is `value`, or NULL. */
json_t *json_find_by(const json_t *array, const char *key, const char *value);
