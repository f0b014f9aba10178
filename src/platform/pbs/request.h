/* Settings as the options of qsub. */
#pragma once

#include "base/error.h"
#include "base/json.h"

/* What each node is asked for; 0 leaves it to the site. */
struct chunk {
    long nodes;
    long cpus;
    long gpus;
    long memory;
};

/* Zeroed if nothing is asked for, or the user's own options ask for it. */
struct chunk pbs_chunk(const json_t *settings);
const char *pbs_gpu_resource(const json_t *settings);
void pbs_request(const json_t *settings, struct strvec *words);
