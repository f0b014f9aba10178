/* The load and memory of a node's assigned GPUs, from nvidia-smi or AMD's driver. */
#pragma once

#include "base/strvec.h"

/* Their figures must fit in one message to the supervisor. */
enum {
    MOST_METERED_GPUS = 64
};

/* Plain data, since it lives in memory that two processes share. */
struct gpu_meter {
    double busy_seconds[MOST_METERED_GPUS];
    double seconds[MOST_METERED_GPUS]; /* For which the load is known. */
    long peak_memory;                  /* On any one GPU. */
    long memory;                       /* Of that GPU. */
};

/* Names the GPUs that a program in `env` sees: as nvidia-smi does, or by their folders in /sys. */
void gpu_meter_choose(const struct strvec *env, struct strvec *ids);
/* `ids` are those. The reading stands for the last `seconds`. Blocks. */
void gpu_meter_sample(struct gpu_meter *meter, const struct strvec *ids, double seconds);
