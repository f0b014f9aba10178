/* GPUs for a job whose scheduler only counts them. They are its own until this process ends. */
#pragma once

#include "base/error.h"
#include "base/strvec.h"

int gpus_lock(struct strvec *own, size_t count, struct error *err);
