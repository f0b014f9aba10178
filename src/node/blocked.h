/* What the processes of a stalled program are waiting for. */
#pragma once

#include "node/program.h"

struct diagnosis {
    struct program *program;
    /* While this is under way, the processes should be left as they are. */
    struct background_call stacks;
};

void diagnosis_open(struct diagnosis *diagnosis, struct program *program, struct loop *loop);
/* Logs and reports what the kernel shows, and then Python's stacks where py-spy can get them. */
void diagnosis_start(struct diagnosis *diagnosis);
