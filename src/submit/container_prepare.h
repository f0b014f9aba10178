#pragma once

#include "submit/stage_request.h"

int container_prepare(const struct stage_request *request, struct error *err);
