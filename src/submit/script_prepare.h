/*
 * Makes the folders of a script's --output and --error, without which Slurm fails a job silently.
 */
#pragma once

#include "snapshot/stage_request.h"

int script_prepare(const struct stage_request *request, struct error *err);
