/* What a cluster's `info` finds, as tables. */
#pragma once

#include "base/json.h"

void cluster_print(const json_t *info);
/* "up to 2d, 3 nodes, GPUs: 6 a100". The caller frees it. */
char *partition_in_words(const json_t *partition);
