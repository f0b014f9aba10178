/* What a site has: its queues and nodes. A process asks each question once. */
#pragma once

#include "base/error.h"
#include "base/json.h"

struct scheduler_cache;

/* PBS has no trial submission, and keeps a job that no nodes can hold for ever. */
int pbs_check(struct scheduler_cache *answers, const json_t *settings, struct error *err);
long pbs_longest_time(const struct scheduler_cache *answers, const json_t *settings);
json_t *pbs_info(struct scheduler_cache *answers, const json_t *settings, struct error *err);
bool pbs_node_is_lost(const char *hosts, bool given_up);
