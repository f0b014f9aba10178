/* One layer of settings, checked against the table: a profile, a task, the flags. */
#pragma once

#include "config/source.h"
#include "config/table.h"

struct layer {
    json_t *values;
    /* Where each was written, by key; "params.lr" for a parameter, whose text is "typed.lr". */
    json_t *places;
};

#define AUTO_LAYER CLEANUP(layer_free) struct layer

struct layer layer_new(void);
void layer_free(struct layer *layer);
/* Lists and maps add to what the layer has, so a flag may be repeated. */
int layer_set(struct layer *layer, const struct setting *setting, const struct node *value,
              struct error *err);
/* Keys that start with "x-" are left alone, as a home for YAML anchors. */
int layer_read(struct layer *layer, const struct node *map, struct error *err);
/* Refuses a key of the layer that has one of `traits`. `why` follows the key in the message. */
int layer_forbid(const struct layer *layer, unsigned traits, const char *why, struct error *err);
/* Refuses a parameter with more than one value. */
int layer_forbid_sweeps(const struct layer *layer, struct error *err);
