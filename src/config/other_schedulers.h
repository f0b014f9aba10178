/* Schedulers that stint cannot submit to. What is meant for one must not run somewhere else. */
#pragma once

#include "base/error.h"

/* Fails on a login node of one: its command is on PATH, and we are in none of its jobs. */
int other_schedulers_check_machine(struct error *err);
