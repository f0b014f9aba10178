/*
 * What a command has failed to read of the history, its caches and the jobs' records. As with
 * ferror(), the first failure is kept whether or not its reader looked, so that none can pass for
 * "nothing there". Jobs do not watch: they outlast outages, and check each read that matters.
 */
#pragma once

#include "store/store.h"

void trouble_watch(const struct store *store);
/* For a record that was read but makes no sense. */
void trouble_add(const char *message);
/* Fails if there has been any. Ask before deleting, writing or answering by what was read. */
int trouble_check(struct error *err);
