/* That parameters reach the program: their values as Hydra reads them, and checks of their use. */
#pragma once

#include "core/plan.h"

/* Whether any of these stages, which are lists of layers, passes its parameters to Hydra. */
bool stages_use_hydra(const json_t *stages);
/*
 * Whether a program uses Hydra shows only when all layers are known. So its parameters are read
 * once more then, from the text that `places` has kept. The project is for Hydra's glob.
 */
int params_read_for_hydra(json_t *layers, const json_t *places, const char *project,
                          struct error *err);

/* Refuses names that cannot be passed, misspelt {names}, and words for the wrong command. */
int passing_check(const json_t *settings, const json_t *places, struct error *err);
/* Warns of swept parameters that nothing seems to use. */
void passing_note_unused(const struct plan *plan);
