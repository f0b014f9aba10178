/* What this machine has, and what one local run takes of it. */
#pragma once

#include "base/error.h"
#include "base/json.h"

struct demand {
    long cpus;
    long gpus;      /* -1 if the run leaves GPUs alone. */
    long gpu_share; /* As in struct shape. */
};

/* $STINT_LOCAL_CPUS, else the CPUs that this process may use. */
long machine_cpus(void);
/* The ids that the user's variables list, else the machine's. Fails if its maker's tool does. */
int machine_gpus(struct strvec *ids, struct error *err);
/*
 * By id, who computes on each of NVIDIA's GPUs: in words, or "" for this user alone. Empty if the
 * user's variables list the GPUs. Blocks.
 */
json_t *machine_gpu_users(void);
/* By id, what NVIDIA calls each. Blocks. */
json_t *machine_gpu_types(void);
bool machine_may_have_gpus(void);

/* The a100 of "a100:2", or NULL. The caller frees it. */
char *gpu_type_wanted(const json_t *settings);
/* `wanted` is whole words of the name, in any case: rtx3090 suits "GeForce RTX 3090". NULL suits
 * all. */
bool gpu_is_of_type(const char *name, const char *wanted);

/* False if the demand is the same whatever GPUs there are, so nvidia-smi need not be asked. */
bool demand_depends_on_gpus(const json_t *settings);
struct demand demand_of(const json_t *settings, long machine_gpu_count);
