/* From a plan to a submission: checks, the snapshot, the record, and the first round. */
#pragma once

#include "client/submit/round.h"

struct preparation {
    struct submission sub; /* Its id is 0 until it is recorded. */
    struct ranges runs;
    struct groups groups;
    json_t *inputs;
    bool skips_done; /* Set by the caller. */
};

#define AUTO_PREPARATION CLEANUP(preparation_free) struct preparation

void preparation_free(struct preparation *prepared);
/* Takes `plan` over, and refuses all that can be refused. Only `keep` writes a snapshot. */
int submission_prepare(struct preparation *prepared, struct plan *plan,
                       struct scheduler_cache *answers, bool keep, struct error *err);
/*
 * For runs that are added later: checks their data, and builds again the environments and images
 * that `gc` has freed. Refuses if those would not be the ones that the plan names.
 */
int plan_prepare_again(const struct store *store, const struct plan *plan, bool keep,
                       struct error *err);
/* Afterwards the id is 0 again if there is no submission to speak of. */
enum round_result submission_send(struct preparation *prepared, struct scheduler_cache *answers,
                                  bool verbose, void (*tell_id)(long id), struct error *err);
