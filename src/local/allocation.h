/* A run's share of this machine, on which each of its nodes is a forked agent. */
#pragma once

#include "backend/backend.h"

int local_open_allocation(struct allocation *self, struct assignment *run,
                          const struct journal *journal, const struct grant *grant,
                          struct error *err);
