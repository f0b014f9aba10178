/* Checks that parameters reach the program. */
#pragma once

#include "core/plan.h"

/* Refuses names that cannot be passed, misspelt {names}, and words for the wrong command. */
int passing_check(const json_t *settings, const json_t *places, struct error *err);
/* Warns of swept parameters that nothing seems to use. */
void passing_note_unused(const struct plan *plan);
