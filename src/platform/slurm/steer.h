/* Holding, releasing and changing jobs that wait, with scontrol. `ids` are as 12 or 12_3. */
#pragma once

#include "base/error.h"
#include "base/json.h"

int slurm_hold_jobs(const struct strvec *ids, bool held, struct error *err);
/* Whether scontrol can give a job this setting. */
bool slurm_can_update(const char *setting, const json_t *value);
/* Takes those of `changes` that it can. */
int slurm_update_jobs(const struct strvec *ids, const json_t *changes, struct error *err);
