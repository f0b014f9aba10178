/* The part of `check` that runs on the nodes, and the list of findings that both parts add to. */
#pragma once

#include "cli/cli.h"

struct checkup {
    struct invocation *call;
    json_t *findings;
    double patience; /* For each job, in seconds. */
    bool failed;
};

/* `status` is ok, warning or failed. `host` and `fix` may be NULL. Prints it, unless for --json. */
void checkup_add(struct checkup *checkup, const char *check, const char *host, const char *status,
                 const char *detail, const char *fix);
/* Submits `plan` with a probe in place of its command, and adds what the nodes say. */
void checkup_nodes(struct checkup *checkup, const struct plan *plan);
