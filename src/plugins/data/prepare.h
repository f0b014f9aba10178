#pragma once

#include "snapshot/stage_request.h"

/* Fixes the datasets' paths for good, and refuses a stage whose files are missing. */
int data_prepare(const struct stage_request *request, struct error *err);
