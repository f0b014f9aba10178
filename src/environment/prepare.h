/*
 * Turns `conda`, `venv` and `requirements` into the setting `environment`, which the node's prelude
 * activates. What a file describes is built here, since compute nodes often have no network.
 */
#pragma once

#include "snapshot/stage_request.h"

int environment_prepare(const struct stage_request *request, struct error *err);
