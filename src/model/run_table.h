/*
 * Which runs a submission has, numbered from 1, and the parameters of each. It grows by blocks, and
 * a run keeps its number. A block is a grid of one stage, so a large sweep takes little memory; a
 * single point is a grid too.
 */
#pragma once

#include "base/json.h"
#include "base/ranges.h"

struct run_block {
    size_t stage;
    long first;
    long points; /* Of the grid. */
    long count;  /* Each listed job runs all the points. */
    struct axis *axes;
    size_t axis_count;
};

/* Zeroed means empty. */
struct run_table {
    struct run_block *blocks;
    size_t block_count;
    long size;
};

/*
 * Borrows `grid`, which has `params` as in sweep.h, and `zip`, the names that advance together. The
 * last name varies fastest. False if the table would pass SWEEP_MAX_RUNS.
 */
bool run_table_add(struct run_table *table, size_t stage, const json_t *grid, long jobs);
void run_table_free(struct run_table *table);

const struct run_block *run_table_block(const struct run_table *table, long index);
json_t *run_table_params(const struct run_table *table, long index);
/* Adds the runs of `block` that agree with run `index` in each parameter that both have. */
void run_table_match(const struct run_table *table, long index, const struct run_block *block,
                     struct ranges *runs);
