/* What the machines have, and whether a run fits on them. */
#pragma once

#include "jobs/dispatch.h"

int machines_check(struct scheduler_cache *answers, const json_t *settings, struct error *err);
long machines_expected_wait(struct scheduler_cache *answers, const json_t *settings,
                            struct error *err);
/* Each machine is a partition. */
json_t *machines_info(struct scheduler_cache *answers, const json_t *settings, struct error *err);
