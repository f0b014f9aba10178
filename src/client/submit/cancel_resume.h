/* Changing the course of runs that have been submitted. */
#pragma once

#include "client/submit/round.h"

/*
 * The cancel is in the journal before any job is told, so it holds even if the scheduler cannot be
 * reached. `cancelled` receives the runs that had not ended yet.
 */
int submission_cancel(struct submission *sub, const struct ranges *runs,
                      struct scheduler_cache *answers, struct ranges *cancelled, struct error *err);

/* Its job would find no record of a run that it needs, and end at once without one of its own. */
int refuse_if_input_is_gone(const struct submission *sub, long index, struct error *err);

struct resume_request {
    const struct ranges *runs;
    json_t *overrides;
    const json_t *places; /* Of the overrides, for messages. */
    bool verbose;
    bool is_by_name; /* The runs were picked, and are not just all of the submission. */
};

/* Queues those of the runs that have ended short of completing; `resumed` receives them. */
enum round_result submission_resume(struct submission *sub, const struct resume_request *request,
                                    struct scheduler_cache *answers, struct ranges *resumed,
                                    struct error *err);
