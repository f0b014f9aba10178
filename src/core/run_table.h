/*
 * Which runs a submission has, numbered from 1, and the parameters of each. It grows by blocks, and
 * a run keeps its number. A block is a grid of one stage, or a part of one, so a large sweep takes
 * little memory; a single point is a grid too.
 */
#pragma once

#include <stdint.h>

#include "base/json.h"
#include "base/ranges.h"

struct run_block {
    size_t stage;
    const json_t *grid;
    long first;
    long points; /* Those of the grid that are runs. */
    long count;  /* Each listed job runs all the points. */
    /* The run from which on its stage is made anew, because its inputs have grown; or 0. */
    long replaced_at;
    struct axis *axes;
    size_t axis_count;
    long cells;         /* Of the whole grid. */
    struct ranges kept; /* The cells that are points, counted from 0. */
    long *kept_before;  /* By span of those. */
    long stride; /* A run's point lies so many after that of the run before, wrapping around. */
    long job_stride;
};

/* Zeroed means empty. */
struct run_table {
    struct run_block *blocks;
    size_t block_count;
    long size;
    bool is_scattered; /* Set first. Neighbouring runs of a grid then lie far apart in it. */
};

#define AUTO_RUN_TABLE CLEANUP(run_table_free) struct run_table

/*
 * Borrows `grid`, which has `params` as in sweep.h, and `zip`, the names that advance together. The
 * last name varies fastest. It may have `kept`, such as "0-3,7", and `afresh`, which replaces the
 * stage's earlier blocks. With `samples` it has so many drawn points, each with a run for all that
 * is listed in `mean_over`. False if the table would pass SWEEP_MAX_RUNS.
 */
bool run_table_add(struct run_table *table, size_t stage, const json_t *grid, long jobs);
void run_table_free(struct run_table *table);

const struct run_block *run_table_block(const struct run_table *table, long index);
/* The listed job that the run is of, counted from 0. */
size_t run_table_job(const struct run_table *table, long index);
json_t *run_table_params(const struct run_table *table, long index);
/* Adds the runs of `block` that agree with run `index` in each parameter that both have. */
void run_table_match(const struct run_table *table, long index, const struct run_block *block,
                     struct ranges *runs);
/* The runs that differ from this one only in the parameters `over`. It is among them. */
struct ranges run_table_peers(const struct run_table *table, long index, const json_t *over);
/* Whether `block` has every parameter that `other` has. */
bool run_block_covers(const struct run_block *block, const struct run_block *other);

/* Equal for parameters that mean the same, in any order. */
uint64_t params_key(const json_t *params);
/* That of each point of the block, and much faster. The caller frees them. */
uint64_t *run_block_keys(const struct run_block *block);
