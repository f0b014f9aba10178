#include <stdlib.h>

#include "core/run_table.h"
#include "plugins/search/study.h"
#include "unit.h"

static json_t *parse(const char *text)
{
    return json_loads(text, 0, NULL);
}

static void add(struct study *study, struct study_entry entry)
{
    AUTO_JSON *written = study_entry_write(&entry);

    study_replay(study, written);
}

TEST(rungs_are_read_with_their_axis_or_refused)
{
    struct rungs listed = rungs_parse("train:Epoch:3,9,20");
    struct rungs endless = rungs_parse("2,3,...");

    assert_true(listed.count == 3 && listed.steps[2] == 20 && listed.reduction == 3);
    assert_true(rungs_have_axis(&listed, "train:epoch") && !rungs_have_axis(&listed, "train"));
    assert_true(!endless.axis && endless.count == MOST_RUNGS && endless.steps[2] == 5);
    for (const char *const *bad = WORDS("", ":5", "a:", "0", "-1", "1.5", "3,", "3,3", "3,...",
                                        "1,2,...,9", "99999999999999999999");
         *bad; bad++)
        assert_int_equal(rungs_parse(*bad).count, 0);
}

static bool beats(const struct standing *one, const struct standing *other)
{
    bool is_better = false;

    for (size_t i = 0; i < MOST_OBJECTIVES; i++) {
        if (one->losses[i] > other->losses[i])
            return false;
        is_better = is_better || one->losses[i] < other->losses[i];
    }
    return is_better && one->showing == SHOWING_WHOLE;
}

TEST(the_front_comes_first_and_is_the_whole_runs_that_no_other_beats)
{
    for (uint64_t seed = 0, round = 0; round < 300; round++) {
        struct standing runs[30] = {0};
        for (size_t i = 0; i < COUNT_OF(runs); i++) {
            runs[i].index = (long)i;
            runs[i].showing = random_below(&seed, 5) ? SHOWING_WHOLE : SHOWING_PARTIAL;
            for (size_t j = 0; j <= round % MOST_OBJECTIVES; j++)
                runs[i].losses[j] = (double)random_below(&seed, 5);
        }
        standings_sort(runs, COUNT_OF(runs));
        for (size_t i = 0; i < COUNT_OF(runs); i++) {
            bool is_beaten = runs[i].showing != SHOWING_WHOLE;
            for (size_t j = 0; j < COUNT_OF(runs); j++)
                is_beaten = is_beaten || beats(&runs[j], &runs[i]);
            assert_int_equal(runs[i].is_beaten, is_beaten);
            assert_true(!i || is_beaten || !runs[i - 1].is_beaten);
        }
    }
}

TEST(a_scattered_grid_has_each_point_once_and_its_runs_find_their_seeds)
{
    AUTO_JSON *over = parse("[\"seed\"]");

    for (int width = 1; width <= 40; width++) {
        AUTO_JSON *grid =
            json_pack("{s{s[[iii]]s[[iii]]}}", "params", "seed", 0, 2, 0, "a", 1, width, 0);
        AUTO_RUN_TABLE table = {.is_scattered = true};
        int seen[3][41] = {0};
        assert_true(run_table_add(&table, 0, grid, 1));
        assert_int_equal(table.size, 3 * width);
        for (long index = 1; index <= table.size; index++) {
            AUTO_JSON *own = run_table_params(&table, index);
            AUTO_RANGES peers = run_table_peers(&table, index, over);
            assert_int_equal(seen[strtol(json_get_text(own, "seed"), NULL, 10)]
                                 [strtol(json_get_text(own, "a"), NULL, 10)]++,
                             0);
            assert_true(ranges_size(&peers) == 3 && ranges_has(&peers, index));
            RANGES_FOREACH (&peers, peer) {
                AUTO_JSON *theirs = run_table_params(&table, peer);
                assert_string_equal(json_get_text(theirs, "a"), json_get_text(own, "a"));
            }
        }
    }
}

TEST(a_seed_gets_the_point_of_one_that_was_lost_with_its_node)
{
    AUTO_JSON *settings =
        parse("{\"minimize\": \"loss\", \"samples\": 9, \"mean_over\": [\"seed\"], \"params\": "
              "{\"x\": [\"uniform(0,1)\"], \"seed\": [\"0\", \"1\"]}}");
    AUTO_STUDY study = study_new(settings);
    AUTO_JSON *first = study_draw(&study, 1);

    /* The second run of the point starts before the first, and never ends. */
    add(&study, (struct study_entry){STUDY_START, 2, 1, .point = first, .leader = 1, .peers = 2});
    AUTO_JSON *other = study_draw(&study, 3);
    add(&study, (struct study_entry){STUDY_START, 3, 1, .point = other, .leader = 3, .peers = 2});
    AUTO_JSON *again = study_draw(&study, 1);
    assert_true(json_equal(again, first) && !json_equal(other, first));
}

RUN_TESTS(cmocka_unit_test(rungs_are_read_with_their_axis_or_refused),
          cmocka_unit_test(the_front_comes_first_and_is_the_whole_runs_that_no_other_beats),
          cmocka_unit_test(a_scattered_grid_has_each_point_once_and_its_runs_find_their_seeds),
          cmocka_unit_test(a_seed_gets_the_point_of_one_that_was_lost_with_its_node))
