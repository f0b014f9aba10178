#pragma once

#include "submit/stage_request.h"

int environment_prepare(const struct stage_request *request, struct error *err);
