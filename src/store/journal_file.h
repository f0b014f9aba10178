/* A submission's journal, as an event log. */
#pragma once

#include "core/journal.h"
#include "store/store.h"

/* Replaces `journal` with what is on disk now. */
int journal_load(const struct store *store, long id, struct journal *journal, struct error *err);
/* The same, but only if it has a new entry, which costs one look at the disk to find out. */
void journal_refresh(const struct store *store, long id, struct journal *journal);
/* Gives `plan` the runs that the journal adds and that it lacks; see plan_grow. */
int journal_grow_plan(const struct journal *journal, struct plan *plan, struct error *err);
bool journal_has_entry(const struct store *store, long id, size_t number);
/* 1 if `first` now opens entry `number`; 0 if someone else wrote that entry first. */
int journal_claim(const struct store *store, long id, size_t number, const struct entry *first,
                  struct error *err);
/* Only for the process that claimed the entry. A NULL batch closes it. */
int journal_append(const struct store *store, long id, size_t number, const struct batch *batch,
                   bool durable, struct error *err);
