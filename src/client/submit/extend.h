/* Adding runs to a submission. One journal entry both makes them and queues them. */
#pragma once

#include "client/submit/round.h"

struct extend_request {
    /*
     * The growth that the plan needs, as plan_grow takes it, or NULL on error. It is asked again if
     * another command gets in first.
     */
    json_t *(*propose)(const struct plan *plan, void *context, struct error *err);
    void *context;
    json_t *overrides;    /* For the new runs of the last stage. */
    const json_t *places; /* Of the overrides, for messages. */
    bool verbose;
    bool dry_run; /* Only `sub` gets the runs. */
};

/* `added` receives the new runs, even if sending them has failed. */
enum round_result submission_extend(struct submission *sub, const struct extend_request *request,
                                    struct scheduler_cache *answers, struct ranges *added,
                                    struct error *err);
