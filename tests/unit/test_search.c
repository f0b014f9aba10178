#include <math.h>

#include "plugins/search/study.h"
#include "unit.h"

static json_t *settings_with(const char *params, long seed)
{
    return json_pack("{sssisIsiso}", "minimize", "loss", "samples", 100, "sample_seed",
                     (json_int_t)seed, "early_stop", 10, "params", json_loads(params, 0, NULL));
}

static void add(struct study *study, struct study_entry entry)
{
    AUTO_JSON *written = study_entry_write(&entry);

    study_replay(study, written);
}

/* Draws a run and, with `loss`, completes it. */
static const double *add_run(struct study *study, double (*loss)(const double *point))
{
    long run = (long)study->count + 1;
    AUTO_JSON *drawn = study_draw(study, run);

    add(study, (struct study_entry){STUDY_START, run, .attempt = 1, .point = drawn});
    const double *point = study->points + (study->count - 1) * study->space.count;
    AUTO_JSON *value = loss ? json_real(loss(point)) : NULL;
    if (loss)
        add(study, (struct study_entry){STUDY_END, run, .attempt = 1, .value = value,
                                        .verdict = VERDICT_COMPLETED});
    return point;
}

static double first_value(const double *point)
{
    return point[0];
}

TEST(what_the_program_is_told_is_the_point_and_lies_within_its_bounds)
{
    AUTO_JSON *settings = settings_with(
        "{\"a\": [\"uniform(1000,1000.000001)\"], \"b\": [\"loguniform(1e-300,1e300)\"],"
        " \"c\": [\"randint(-1e15,1e15)\"], \"d\": [\"uniform(0.12345678,0.12345679)\"]}",
        0);
    AUTO_STUDY study = study_new(settings);

    assert_int_equal(study.space.count, 4);
    for (int i = 0; i < 60; i++) {
        const double *point = add_run(&study, first_value);
        AUTO_JSON *params = space_params(&study.space, point);
        for (size_t j = 0; j < study.space.count; j++) {
            const struct dimension *dimension = &study.space.dimensions[j];
            assert_true(strtod(json_get_text(params, dimension->name), NULL) == point[j]);
            assert_true(dimension_from_unit(dimension, 0) >= dimension->low);
            assert_true(dimension_from_unit(dimension, 1) <= dimension->high);
        }
    }
}

TEST(a_small_space_is_drawn_whole_before_any_point_repeats)
{
    for (long seed = 0; seed < 10; seed++) {
        AUTO_JSON *settings =
            settings_with("{\"a\": [\"randint(0,9)\"], \"b\": [\"x\", \"y\", \"z\"]}", seed);
        AUTO_STUDY study = study_new(settings);
        int seen[10][3] = {0};
        for (int i = 0; i < 30; i++) {
            const double *point = add_run(&study, seed % 2 ? first_value : NULL);
            assert_int_equal(seen[(int)point[0]][(int)point[1]]++, 0);
        }
        assert_true(add_run(&study, NULL)[0] <= 9);
    }
}

/* Each choice wants another value, so neither parameter says anything by itself. */
static double crossed(const double *point)
{
    return fabs(log10(point[0]) - (point[1] > 0 ? -1 : -5));
}

TEST(values_that_do_well_only_together_are_drawn_together)
{
    long good = 0;

    for (long seed = 0; seed < 5; seed++) {
        AUTO_JSON *settings =
            settings_with("{\"lr\": [\"loguniform(1e-6,1)\"], \"opt\": [\"adam\", \"sgd\"]}", seed);
        AUTO_STUDY study = study_new(settings);
        for (int i = 0; i < 60; i++)
            good += crossed(add_run(&study, crossed)) < 0.5 && i >= 40;
    }
    assert_in_range(good, 60, 100); /* By chance it would be 17. */
}

TEST(the_best_quarter_passes_a_rung_with_its_ties)
{
    const double others[] = {2, 4, NAN, 6, 8, 10, -INFINITY};

    assert_true(rung_lets_pass(9, others, 0, 4));
    assert_false(rung_lets_pass(NAN, others, 0, 4));
    assert_true(rung_lets_pass(2, others, 6, 4));
    assert_false(rung_lets_pass(3, others, 6, 4));
    assert_true(rung_lets_pass(4, others, 7, 4));
    assert_false(rung_lets_pass(5, others, 7, 4));
    assert_true(rungs_parse("500").steps[2] == 8000);
}

TEST(hours_count_while_an_attempt_runs_and_a_late_supervisor_changes_nothing)
{
    AUTO_JSON *settings = json_pack("{ss}", "budget", "9");
    AUTO_STUDY study = study_new(settings);

    add(&study, (struct study_entry){STUDY_START, 1, 1, .time = 3600, .rate = 2});
    assert_true(study_hours(&study, 7200) == 2);
    add(&study, (struct study_entry){STUDY_END, 1, 1, .time = 9000, .verdict = VERDICT_CONTINUE});
    add(&study, (struct study_entry){STUDY_START, 1, 1, .time = 9000, .rate = 2});
    assert_true(study_hours(&study, 99999) == 3);
    add(&study,
        (struct study_entry){STUDY_START, 1, 2, .time = 36000, .rate = 1, .deadline = 39600});
    add(&study, (struct study_entry){STUDY_END, 1, 1, .time = 99999, .verdict = VERDICT_FAILED});
    assert_true(study_hours(&study, 99999) == 4);
}

static void add_end(struct study *study, long run, enum verdict verdict)
{
    add(study, (struct study_entry){STUDY_END, run, 1, .verdict = verdict});
}

TEST(quick_crashes_between_runs_that_take_long_do_not_end_a_search)
{
    AUTO_JSON *settings = json_pack("{si}", "max_failures", 3);
    AUTO_STUDY study = study_new(settings);

    for (long run = 1; run <= 9; run++) {
        add(&study, (struct study_entry){STUDY_START, run, 1, .round = 1});
        if (run % 3)
            add_end(&study, run, VERDICT_FAILED);
    }
    assert_null(study_crashed_run(&study, 1));
    add_end(&study, 6, VERDICT_OUT_OF_ATTEMPTS);
    assert_int_equal(study_crashed_run(&study, 1)->run, 6);
    assert_null(study_crashed_run(&study, 2));
    add_end(&study, 9, VERDICT_COMPLETED);
    assert_null(study_crashed_run(&study, 1));
}

RUN_TESTS(cmocka_unit_test(quick_crashes_between_runs_that_take_long_do_not_end_a_search),
          cmocka_unit_test(what_the_program_is_told_is_the_point_and_lies_within_its_bounds),
          cmocka_unit_test(a_small_space_is_drawn_whole_before_any_point_repeats),
          cmocka_unit_test(values_that_do_well_only_together_are_drawn_together),
          cmocka_unit_test(the_best_quarter_passes_a_rung_with_its_ties),
          cmocka_unit_test(hours_count_while_an_attempt_runs_and_a_late_supervisor_changes_nothing))
