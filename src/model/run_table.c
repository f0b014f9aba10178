#include "model/run_table.h"

#include <stdlib.h>

#include "base/text.h"
#include "model/sweep.h"

struct axis {
    const char *name;
    const json_t *items;
    size_t leader; /* Itself, or the first of those that are zipped with it. */
    long count;
    long stride;
};

bool run_table_add(struct run_table *table, size_t stage, const json_t *grid, long jobs)
{
    struct run_block *block = APPEND(table->blocks, table->block_count);
    AUTO_STRVEC zipped = {0};
    size_t zip_leader = SIZE_MAX;
    const char *name;
    json_t *items;

    *block = (struct run_block){.stage = stage, .first = table->size + 1, .points = 1};
    json_add_to_strvec(json_object_get(grid, "zip"), &zipped);
    json_object_foreach (json_object_get(grid, "params"), name, items) {
        size_t leader = block->axis_count;
        if (strvec_has(&zipped, name))
            leader = zip_leader = MIN(zip_leader, leader);
        *APPEND(block->axes, block->axis_count) =
            (struct axis){name, items, leader, .count = sweep_value_count(items)};
    }
    for (size_t i = block->axis_count; i-- > 0;) {
        block->axes[i].stride = block->points;
        if (block->axes[i].leader == i)
            block->points = MIN(block->points * block->axes[i].count, SWEEP_MAX_RUNS + 1);
    }
    block->count = block->points * jobs;
    table->size += block->count;
    return table->size <= SWEEP_MAX_RUNS;
}

void run_table_free(struct run_table *table)
{
    for (size_t i = 0; i < table->block_count; i++)
        free(table->blocks[i].axes);
    free(table->blocks);
    *table = (struct run_table){0};
}

const struct run_block *run_table_block(const struct run_table *table, long index)
{
    size_t low = 0;

    for (size_t high = table->block_count; high - low > 1;)
        *(table->blocks[(low + high) / 2].first <= index ? &low : &high) = (low + high) / 2;
    return &table->blocks[low];
}

static long position_on(const struct run_block *block, const struct axis *axis, long index)
{
    const struct axis *leader = &block->axes[axis->leader];

    return (index - block->first) / leader->stride % leader->count;
}

static char *value_on(const struct axis *axis, long position)
{
    const char *plain = json_string_value(json_array_get(axis->items, (size_t)position));

    return plain && (size_t)axis->count == json_array_size(axis->items)
               ? xstrdup(plain)
               : sweep_value_at(axis->items, position);
}

json_t *run_table_params(const struct run_table *table, long index)
{
    const struct run_block *block = run_table_block(table, index);
    json_t *params = json_object();

    for (size_t i = 0; i < block->axis_count; i++) {
        AUTO_FREE char *value =
            value_on(&block->axes[i], position_on(block, &block->axes[i], index));
        json_set_text(params, block->axes[i].name, value);
    }
    return params;
}

/* -1 if absent. The search starts at `likely`, which also pairs off a value listed twice. */
static long find_value(const struct axis *axis, const char *value, long likely)
{
    for (long tried = 0; tried < axis->count; tried++) {
        AUTO_FREE char *there = value_on(axis, (likely + tried) % axis->count);
        if (text_equal(there, value))
            return (likely + tried) % axis->count;
    }
    return -1;
}

/* `fixed` is -1 for each axis that is free, as all are from `last_fixed` on. */
static void add_points(const struct run_block *block, const long *fixed, size_t at,
                       size_t last_fixed, struct span span, struct ranges *runs)
{
    if (at >= last_fixed) {
        ranges_add_span(runs, span.first, span.last);
        return;
    }
    const struct axis *axis = &block->axes[at];
    long stride = axis->leader == at ? axis->stride : span.last - span.first + 1;
    long last = fixed[at] >= 0 ? fixed[at] : (span.last - span.first) / stride;
    for (long position = MAX(fixed[at], 0); position <= last; position++) {
        long first = span.first + position * stride;
        add_points(block, fixed, at + 1, last_fixed, (struct span){first, first + stride - 1},
                   runs);
    }
}

void run_table_match(const struct run_table *table, long index, const struct run_block *block,
                     struct ranges *runs)
{
    const struct run_block *own = run_table_block(table, index);
    AUTO_FREE long *fixed = xcalloc(block->axis_count, sizeof *fixed);
    size_t last_fixed = 0;

    for (size_t i = 0; i < block->axis_count; i++) {
        const struct axis *axis = &block->axes[i];
        fixed[i] = -1;
        for (size_t j = 0; j < own->axis_count; j++) {
            if (!text_equal(own->axes[j].name, axis->name))
                continue;
            long position = position_on(own, &own->axes[j], index);
            long settled = fixed[axis->leader];
            AUTO_FREE char *value = value_on(&own->axes[j], position);
            long found = find_value(axis, value, settled < 0 ? position : settled);
            if (found < 0 || (settled >= 0 && found != settled))
                return;
            fixed[axis->leader] = found;
            last_fixed = MAX(last_fixed, axis->leader + 1);
        }
    }
    struct span grid = {block->first, block->first + block->points - 1};
    add_points(block, fixed, 0, last_fixed, grid, runs);
}
