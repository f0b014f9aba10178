/*
 * Sending runs to a scheduler exactly once. A token goes into the journal before each call and into
 * the job's comment, so whatever interrupts us, the next command can tell what was sent.
 */
#pragma once

#include "client/submit/batches.h"

enum round_result {
    ROUND_SENT,
    ROUND_FULL,     /* The site takes no more jobs for now. `resume` sends the rest. */
    ROUND_REFUSED,  /* Before any job was made. */
    ROUND_FAILED,   /* Some jobs may exist. */
    ROUND_OVERTAKEN /* Another command changed the submission first; nothing was done. */
};

struct round_request {
    const struct ranges *runs;
    const struct groups *groups;
    const struct overrides *overrides;
    json_t *adds;       /* The growth that makes these runs, which `sub` has taken in; or NULL. */
    struct ranges held; /* Those of the runs that stay held. */
    const char *program;
    bool verbose;
    /* Called before the round is closed: until its user has the id, it counts as interrupted. */
    void (*tell_id)(long id);
};

/* Sets `err` for every result but ROUND_SENT. */
enum round_result round_send(struct submission *sub, const struct round_request *request,
                             struct scheduler_cache *answers, struct error *err);
/* The stored copy of this program, ready for jobs to run. */
char *round_keep_program(const struct store *store, struct error *err);
