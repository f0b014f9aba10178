/*
 * Which run has a folder that `dir` names. The folder itself says so, since runs of any store may
 * want it. Claims are numbered files in it, each made by `link`, and the highest counts.
 */
#pragma once

#include "base/record.h"
#include "store/assignment.h"

#define CLAIMS_FOLDER ".stint-run"

struct folder_claim {
    long number; /* 0 if there is none. */
    const char *home;
    long submission;
    const char *token; /* Of its plan. */
    long index;
    long stamp; /* Of the files that it has put there. */
    json_t *source;
};

#define AUTO_FOLDER_CLAIM CLEANUP(folder_claim_free) struct folder_claim

void folder_claim_free(struct folder_claim *claim);
struct folder_claim folder_claim_of(const struct store *store, const struct plan *plan, long index);
bool folder_claim_is_for(const struct folder_claim *claim, const struct plan *plan, long index);

struct folder_claim folder_claim_latest(const char *dir);
/* 1 if `claim` is now the one with its number; 0 if another was first. */
int folder_claim_make(const char *dir, const struct folder_claim *claim, struct error *err);
void folder_claim_withdraw(const char *dir, long number);

/* The run that last worked there, which a later claim does not change. */
struct folder_claim folder_tenant(const char *dir);
int folder_set_tenant(const char *dir, const struct folder_claim *claim, struct error *err);
/* False if the run has a named folder, and was not the last to work there. */
bool folder_has_own_work(const struct plan *plan, long index);
/* Has the run's named folder gone to another since, so that what it holds is no longer its work? */
bool folder_was_passed_on(const struct plan *plan, long index);

/* {dir, token, index} for a run with a named folder, or one that stands in for such; else NULL. */
json_t *folder_reference(const struct plan *plan, long index);
/* For whatever hands out the files of run `id`: fails if another run was the last to work there. */
int folder_check_reference(const json_t *reference, const char *id, struct error *err);
/* The two in one. */
int folder_check_tenant(const struct plan *plan, long index, struct error *err);
