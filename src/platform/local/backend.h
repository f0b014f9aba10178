/* This machine: each round gets a detached worker, which ends with its last run. */
#pragma once

#include "jobs/backend.h"

extern const struct backend local_backend;
