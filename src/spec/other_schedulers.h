/* Schedulers that stint cannot submit to. What is meant for one must not run somewhere else. */
#pragma once

#include "base/error.h"
#include "spec/sbatch_options.h"

/* Fails on a login node of one: its command is on PATH, and we are in none of its jobs. */
int other_schedulers_check_machine(struct error *err);
/* Fails if `text` has a directive of one that would be lost. `own` are its #SBATCH options. */
int other_schedulers_check_script(const char *name, const char *text, const struct directives *own,
                                  struct error *err);
