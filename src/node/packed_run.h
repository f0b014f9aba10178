/* An assignment as JSON, for a process that cannot read the store, or a run that is not in it. */
#pragma once

#include "store/assignment.h"

struct packed_run {
    struct store store;
    struct plan plan; /* Only its head: a job list may be huge, and the settings have been taken. */
    struct assignment run;
};

#define AUTO_PACKED_RUN CLEANUP(packed_run_free) struct packed_run

json_t *assignment_pack(const struct assignment *run);
void assignment_unpack(struct packed_run *packed, const json_t *object);
void packed_run_free(struct packed_run *packed);
