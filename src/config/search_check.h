/* The settings of a search: what is refused, and what `best` makes of a pipeline's stages. */
#pragma once

#include "core/plan.h"

/* One stage's settings. */
int search_check(const json_t *settings, const json_t *places, struct error *err);
/* Only what it draws. 1 if that is anything, and 0 if not. */
int search_check_space(const json_t *settings, struct error *err);
/*
 * Before the parameters flow. A stage that `needs` a search and has `best` comes to gather it, with
 * one run for each rank. `places` has a member for each stage.
 */
int search_link_stages(json_t *stages, const json_t *places, struct error *err);
/* Once the plan is indexed. It also warns of what is probably not meant. */
int search_check_plan(const struct plan *plan, struct error *err);
/* Turns off what makes a run one of many. */
void search_leave_out(json_t *layer);
/*
 * Before the plan is indexed. A scheduler starts runs by their numbers, so for early stopping a
 * grid is numbered in a scattered order. So are the other stages, whose runs then still pair off.
 */
void search_choose_order(json_t *head);
