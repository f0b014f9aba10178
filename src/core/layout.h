/*
 * From what a sweep asks for to the blocks of its run table. Pure.
 *
 * A sweep is a list of cases, each of which lays some values over a stage's parameters; a plain
 * grid is one empty case. A stage's runs are the points of all the cases, each once, less those
 * that `without` names. An extension adds a copy of every case, with its values laid over that.
 *
 * A plan's head has "sweep" where it is more than a grid: {cases, label, without, extensions}.
 */
#pragma once

#include "core/plan.h"

/*
 * Each case with the `given` values, for the names that it does not set to null. A value of the
 * parameter `label` that some cases have goes to those alone.
 */
json_t *cases_with(const json_t *cases, const char *label, const json_t *given);

/* Gives a new plan that has a "sweep" its "blocks". plan_index follows. */
int plan_lay_out(struct plan *plan, struct error *err);
/* The values of each extension so far, in order. */
json_t *plan_extensions(const struct plan *plan);
/*
 * The growth, as plan_grow takes it, that adds what the plan lacks of the `given` values. It has no
 * blocks if that is nothing. A stage that gathers one which grows is made anew, with all after it.
 */
json_t *plan_extension(const struct plan *plan, json_t *given, struct error *err);
