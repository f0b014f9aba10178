#pragma once

#include "snapshot/stage_request.h"

/* Settles the container's paths, checks what can be checked from here, and builds its image. */
int container_prepare(const struct stage_request *request, struct error *err);
