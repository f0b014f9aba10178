/* The `parameters` of a W&B sweep file, as stint's own. */
#pragma once

#include "config/layer.h"

/* Sets `params` and the derived `wandb`. A nested parameter is named by its path, as in opt.lr. */
int wandb_parameters_read(struct layer *task, const struct node *parameters, bool is_grid,
                          struct error *err);
/* Refuses what is no map, and by name any key that is not `known`. */
int wandb_check_keys(const struct node *map, const char *owner, const char *const *known,
                     struct error *err);
/* Leaves *number alone if the key is absent. */
int wandb_read_number(const struct node *map, const char *key, double *number, struct error *err);
