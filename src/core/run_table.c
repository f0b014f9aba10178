#include "core/run_table.h"

#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/text.h"
#include "core/space.h"
#include "core/sweep.h"

enum {
    FEWEST_SCATTERED = 8
};

struct axis {
    const char *name;
    const json_t *items;
    size_t leader; /* Itself, or the first of those that are zipped with it. */
    long count;
    long stride;
    json_t *positions; /* By a value's meaning. Made when one is first looked for. */
};

static void keep_cells(struct run_block *block, const char *kept)
{
    if (!kept || !ranges_parse(&block->kept, kept) || !block->kept.count) {
        ranges_free(&block->kept);
        ranges_add_span(&block->kept, 0, block->cells - 1);
    }
    block->kept_before = xcalloc(block->kept.count, sizeof *block->kept_before);
    for (size_t i = 0; i < block->kept.count; i++) {
        block->kept_before[i] = block->points;
        block->points += block->kept.spans[i].last - block->kept.spans[i].first + 1;
    }
    block->points = MIN(block->points, block->cells);
}

/* The number that undoes a multiplication by `factor`, modulo `count`; 0 if there is none. */
static long inverse_of(long factor, long count)
{
    if (factor <= 1)
        return factor;
    long other = inverse_of(count % factor, factor);
    return other ? count - (other * count - 1) / factor : 0;
}

/*
 * A grid often runs from poor values to good ones, and then each run would beat all before it, and
 * none be stopped early. The golden ratio leaves no large gap at any time. Stored plans rely on it.
 */
static long scattering_stride(long count)
{
    long stride = count < FEWEST_SCATTERED ? 1 : lround((double)count * (sqrt(5) - 1) / 2);

    while (!inverse_of(stride, count))
        stride++;
    return stride;
}

bool run_table_add(struct run_table *table, size_t stage, const json_t *grid, long jobs)
{
    struct run_block *block = APPEND(table->blocks, table->block_count);
    AUTO_STRVEC zipped = {0};
    size_t zip_leader = SIZE_MAX;
    const char *name;
    json_t *items;
    long samples = json_get_long(grid, "samples");

    *block = (struct run_block){stage, grid, .first = table->size + 1, .cells = 1};
    for (size_t i = 0; json_get_bool(grid, "afresh") && i + 1 < table->block_count; i++)
        if (table->blocks[i].stage == stage && !table->blocks[i].replaced_at)
            table->blocks[i].replaced_at = block->first;
    json_add_to_strvec(json_object_get(grid, "zip"), &zipped);
    json_object_foreach (json_object_get(grid, "params"), name, items) {
        size_t leader = block->axis_count;
        if (parameter_is_drawn(grid, name, items))
            continue;
        if (strvec_has(&zipped, name))
            leader = zip_leader = MIN(zip_leader, leader);
        *APPEND(block->axes, block->axis_count) =
            (struct axis){name, items, leader, .count = sweep_value_count(items)};
    }
    for (size_t i = block->axis_count; i-- > 0;) {
        block->axes[i].stride = block->cells;
        if (block->axes[i].leader == i)
            block->cells = MIN(block->cells * block->axes[i].count, SWEEP_MAX_RUNS + 1);
    }
    block->cells = MIN(block->cells * MAX(samples, 1), SWEEP_MAX_RUNS + 1);
    keep_cells(block, json_get_text(grid, "kept"));
    block->stride = table->is_scattered && !samples ? scattering_stride(block->points) : 1;
    block->job_stride = table->is_scattered ? scattering_stride(jobs) : 1;
    block->count = block->points * jobs;
    table->size += block->count;
    return table->size <= SWEEP_MAX_RUNS;
}

void run_table_free(struct run_table *table)
{
    for (size_t i = 0; i < table->block_count; i++) {
        struct run_block *block = &table->blocks[i];
        for (size_t j = 0; j < block->axis_count; j++)
            json_decref(block->axes[j].positions);
        free(block->axes);
        free(block->kept_before);
        ranges_free(&block->kept);
    }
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

size_t run_table_job(const struct run_table *table, long index)
{
    const struct run_block *block = run_table_block(table, index);

    return (size_t)((index - block->first) / block->points * block->job_stride %
                    (block->count / block->points));
}

static long cell_of(const struct run_block *block, long index)
{
    long point = (index - block->first) * block->stride % block->points;
    size_t low = 0;

    for (size_t high = block->kept.count; high - low > 1;)
        *(block->kept_before[(low + high) / 2] <= point ? &low : &high) = (low + high) / 2;
    return block->kept.spans[low].first + point - block->kept_before[low];
}

/* The first point whose cell is this one or a later one. */
static long point_from(const struct run_block *block, long cell)
{
    size_t low = 0;

    for (size_t high = block->kept.count; high - low > 1;)
        *(block->kept.spans[(low + high) / 2].first <= cell ? &low : &high) = (low + high) / 2;
    struct span span = block->kept.spans[low];
    return block->kept_before[low] + MAX(MIN(cell, span.last + 1) - span.first, 0);
}

static long position_on(const struct run_block *block, const struct axis *axis, long index)
{
    const struct axis *leader = &block->axes[axis->leader];

    return cell_of(block, index) / leader->stride % leader->count;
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

/* -1 if absent. Trying `likely` first also pairs off a value that is listed twice. */
static long find_value(struct axis *axis, const char *value, long likely)
{
    AUTO_FREE char *there = value_on(axis, likely % axis->count);

    if (values_agree(there, value))
        return likely % axis->count;
    if (!axis->positions) {
        axis->positions = json_object();
        for (long position = axis->count; position-- > 0;) {
            AUTO_FREE char *listed = value_on(axis, position);
            AUTO_FREE char *meaning = value_meaning(listed);
            json_object_set_new_nocheck(axis->positions, meaning, json_integer(position + 1));
        }
    }
    AUTO_FREE char *wanted = value_meaning(value);
    return json_get_long(axis->positions, wanted) - 1;
}

/* `fixed` is -1 for each axis that is free, as all are from `last_fixed` on. */
static void add_points(const struct run_block *block, const long *fixed, size_t at,
                       size_t last_fixed, struct span span, struct ranges *points)
{
    if (at >= last_fixed) {
        struct span found = {point_from(block, span.first), point_from(block, span.last + 1) - 1};
        if (found.first <= found.last)
            ranges_add_span(points, found.first, found.last);
        return;
    }
    const struct axis *axis = &block->axes[at];
    long stride = axis->leader == at ? axis->stride : span.last - span.first + 1;
    long last = fixed[at] >= 0 ? fixed[at] : (span.last - span.first) / stride;
    for (long position = MAX(fixed[at], 0); position <= last; position++) {
        long first = span.first + position * stride;
        add_points(block, fixed, at + 1, last_fixed, (struct span){first, first + stride - 1},
                   points);
    }
}

static int compare_numbers(const void *a, const void *b)
{
    return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

static void add_runs(const struct run_block *block, const struct ranges *points,
                     struct ranges *runs)
{
    long back = inverse_of(block->stride, block->points);
    AUTO_FREE long *found = NULL;
    size_t count = 0;

    for (size_t i = 0; back == 1 && i < points->count; i++)
        ranges_add_span(runs, block->first + points->spans[i].first,
                        block->first + points->spans[i].last);
    if (back == 1)
        return;
    RANGES_FOREACH (points, point)
        *APPEND(found, count) = block->first + point * back % block->points;
    if (count)
        qsort(found, count, sizeof *found, compare_numbers);
    for (size_t i = 0; i < count; i++)
        ranges_add(runs, found[i]);
}

static void match_but_for(const struct run_table *table, long index, const struct run_block *block,
                          const json_t *ignored, struct ranges *runs)
{
    const struct run_block *own = run_table_block(table, index);
    AUTO_FREE long *fixed = xcalloc(block->axis_count, sizeof *fixed);
    size_t last_fixed = 0;
    AUTO_RANGES points = {0};

    for (size_t i = 0; i < block->axis_count; i++) {
        struct axis *axis = &block->axes[i];
        fixed[i] = -1;
        for (size_t j = 0; j < own->axis_count; j++) {
            if (!text_equal(own->axes[j].name, axis->name) || json_has_text(ignored, axis->name))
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
    add_points(block, fixed, 0, last_fixed, (struct span){0, block->cells - 1}, &points);
    add_runs(block, &points, runs);
}

void run_table_match(const struct run_table *table, long index, const struct run_block *block,
                     struct ranges *runs)
{
    match_but_for(table, index, block, NULL, runs);
}

struct ranges run_table_peers(const struct run_table *table, long index, const json_t *over)
{
    const struct run_block *own = run_table_block(table, index);
    long samples = json_get_long(own->grid, "samples");
    struct ranges runs = {0};

    if (samples || !json_array_size(over)) {
        long each = samples ? own->cells / samples : 1;
        long first = index - (index - own->first) % each;
        ranges_add_span(&runs, first, first + each - 1);
        return runs;
    }
    for (const struct run_block *block = table->blocks; block < table->blocks + table->block_count;
         block++)
        if (block->stage == own->stage && block->replaced_at == own->replaced_at &&
            block->axis_count == own->axis_count && run_block_covers(block, own))
            match_but_for(table, index, block, over, &runs);
    return runs;
}

bool run_block_covers(const struct run_block *block, const struct run_block *other)
{
    size_t shared = 0;

    for (size_t i = 0; i < other->axis_count; i++)
        for (size_t j = 0; j < block->axis_count; j++)
            shared += text_equal(other->axes[i].name, block->axes[j].name);
    return shared == other->axis_count;
}

static uint64_t value_key(const char *name, const char *value)
{
    AUTO_FREE char *meaning = value_meaning(value);

    return hash_number(meaning, hash_number(name, 0));
}

uint64_t params_key(const json_t *params)
{
    uint64_t key = 0;
    const char *name;
    json_t *value;

    json_object_foreach ((json_t *)params, name, value)
        key += value_key(name, json_string_value(value) ?: "");
    return key;
}

uint64_t *run_block_keys(const struct run_block *block)
{
    uint64_t *keys = xcalloc((size_t)block->points, sizeof *keys);

    for (size_t i = 0; i < block->axis_count; i++) {
        const struct axis *axis = &block->axes[i];
        AUTO_FREE uint64_t *known = xcalloc((size_t)block->axes[axis->leader].count, sizeof *known);
        for (long point = 0; point < block->points; point++) {
            long position = position_on(block, axis, block->first + point);
            if (!known[position]) {
                AUTO_FREE char *value = value_on(axis, position);
                known[position] = value_key(axis->name, value);
            }
            keys[point] += known[position];
        }
    }
    return keys;
}
