/* Giving a plan its code. This needs the project, and nothing of the site. */
#pragma once

#include "snapshot/scan.h"
#include "store/delivery.h"

/* Fills `scan` with the files. With a `delivery` the other machine has frozen them already. */
int plan_freeze(const struct store *store, struct plan *plan, const struct delivery *delivery,
                bool keep, struct scan *scan, struct error *err);
/* The settings that say how to freeze; NULL if every stage runs in place. */
const json_t *plan_freezing_settings(const struct plan *plan);
/* Refuses a plan that is meant for another host, and takes `host` out of one that has arrived. */
int plan_arrive(struct plan *plan, const struct delivery *delivery, struct error *err);
