/*
 * Turns `conda`, `venv`, `requirements`, `uv` and `pixi` into the setting `environment`. What a
 * file describes is built here, since compute nodes often have no network.
 */
#pragma once

#include "snapshot/stage_request.h"

int environment_prepare(const struct stage_request *request, struct error *err);
