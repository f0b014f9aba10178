/* Inside a script's job: making its submission of itself the next link of its run. */
#pragma once

#include "platform/slurm/script_link.h"

struct resubmitted {
    long submission;
    char *job_id;
};

/*
 * `chain` is the value of CHAIN_VARIABLE, or NULL. 1 if the call is now a job of this run, whose id
 * the caller frees; 0 if it is for other work, and nothing has been done.
 */
int script_resubmit(const char *chain, const struct script_call *call, struct resubmitted *made,
                    struct error *err);
