/*
 * A run's hold on cached data: a small file that keeps the data on the node between attempts. The
 * run may end far from this node, so a hold says where to find out whether it still counts.
 */
#pragma once

#include "base/hash.h"
#include "store/assignment.h"

/* What the names of a run's holds begin with. */
struct hash hold_owner(const struct assignment *run);
int hold_write(const char *path, const struct assignment *run, long attempt, struct error *err);
/* False once the run has ended or been cancelled, or has stayed away for two weeks. */
bool hold_is_live(const char *path);
