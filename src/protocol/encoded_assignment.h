/* An assignment as JSON, for a process that cannot read the store, or a run that is not in it. */
#pragma once

#include "store/assignment.h"

struct decoded_assignment {
    struct store store;
    struct plan plan; /* Only its head: a job list may be huge, and the settings have been taken. */
    struct assignment run;
};

json_t *assignment_encode(const struct assignment *run);
void assignment_decode(struct decoded_assignment *decoded, const json_t *object);
void decoded_assignment_free(struct decoded_assignment *decoded);
