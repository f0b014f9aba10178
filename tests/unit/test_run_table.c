#include "core/run_table.h"
#include "unit.h"

enum {
    SEEDS = 300,
    NAMES = 4
};

/* Some of the names a to d, each with a few values, and perhaps a and b zipped. */
static json_t *random_grid(uint64_t *seed)
{
    json_t *grid = json_pack("{s{}s[]}", "params", "zip");
    bool zips = random_below(seed, 3) == 0;

    for (int i = 0; i < NAMES; i++) {
        const char name[] = {(char)('a' + i), '\0'};
        long first = random_below(seed, 3);
        long count = zips && i < 2 ? 2 : 1 + random_below(seed, 3);
        if (random_below(seed, 4) == 0)
            continue;
        json_object_set_new(
            json_object_get(grid, "params"), name,
            json_pack("[[IIi]]", (json_int_t)first, (json_int_t)(first + count - 1), 0));
        if (zips && i < 2)
            json_array_append_new(json_object_get(grid, "zip"), json_text(name));
    }
    return grid;
}

/* Leaves out about a third of its cells, but never the last. */
static void thin_out(json_t *grid, uint64_t *seed)
{
    AUTO_RUN_TABLE whole = {0};
    AUTO_RANGES kept = {0};

    run_table_add(&whole, 0, grid, 1);
    for (long cell = 0; cell < whole.size; cell++)
        if (random_below(seed, 3) || cell == whole.size - 1)
            ranges_add(&kept, cell);
    AUTO_FREE char *list = ranges_format(&kept);
    json_set_text(grid, "kept", list);
}

static bool agree(const struct run_table *table, long one, long other)
{
    AUTO_JSON *ours = run_table_params(table, one);
    AUTO_JSON *theirs = run_table_params(table, other);
    const char *name;
    json_t *value;

    json_object_foreach (ours, name, value)
        if (json_object_get(theirs, name) && !json_equal(value, json_object_get(theirs, name)))
            return false;
    return true;
}

TEST(a_run_keeps_its_number_as_the_table_grows_and_matches_those_that_agree_with_it)
{
    long matches = 0;

    for (uint64_t round = 0; round < SEEDS; round++) {
        uint64_t seed = round;
        CLEANUP(run_table_free) struct run_table table = {0};
        AUTO_JSON *first = random_grid(&seed);
        AUTO_JSON *second = random_grid(&seed);
        AUTO_RANGES matched = {0};
        if (round % 2) {
            thin_out(first, &seed);
            thin_out(second, &seed);
        }
        assert_true(run_table_add(&table, 0, first, 1));
        long index = 1 + random_below(&seed, table.size);
        AUTO_JSON *before = run_table_params(&table, index);
        assert_true(run_table_add(&table, 1, second, 1));
        AUTO_JSON *after = run_table_params(&table, index);
        assert_true(json_equal(before, after));

        const struct run_block *added = run_table_block(&table, table.size);
        assert_int_equal(added->stage, 1);
        run_table_match(&table, index, added, &matched);
        for (long other = added->first; other <= table.size; other++)
            assert_int_equal(ranges_has(&matched, other), agree(&table, index, other));
        AUTO_FREE uint64_t *keys = run_block_keys(table.blocks);
        assert_true(keys[index - 1] == params_key(before));
        matches += ranges_size(&matched);
    }
    assert_true(matches > SEEDS / 3);
}

TEST(a_value_that_is_listed_twice_pairs_off_by_its_place)
{
    AUTO_JSON *grid = json_pack("{s{s[sss]}}", "params", "seed", "1", "1", "2");
    CLEANUP(run_table_free) struct run_table table = {0};
    AUTO_RANGES matched = {0};

    run_table_add(&table, 0, grid, 1);
    run_table_add(&table, 1, grid, 1);
    run_table_match(&table, 5, &table.blocks[0], &matched);
    assert_int_equal(ranges_size(&matched), 1);
    assert_int_equal(ranges_at(&matched, 0), 2);
}

RUN_TESTS(cmocka_unit_test(
              a_run_keeps_its_number_as_the_table_grows_and_matches_those_that_agree_with_it),
          cmocka_unit_test(a_value_that_is_listed_twice_pairs_off_by_its_place))
