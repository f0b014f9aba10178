/* What the processes of a stalled program are waiting for. */
#pragma once

#include "node/program.h"

struct diagnosis {
    struct program *program;
    struct errand stacks; /* While this is under way, the processes should be left as they are. */
};

void diagnosis_open(struct diagnosis *diagnosis, struct program *program, struct loop *loop);
/* Logs and reports what the kernel shows, and then Python's stacks where py-spy can get them. */
void diagnosis_start(struct diagnosis *diagnosis);
