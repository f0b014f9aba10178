#include <math.h>

#include "plugins/search/dice.h"
#include "plugins/search/importance.h"
#include "plugins/search/sampler.h"
#include "unit.h"

enum {
    MOST_RUNS = 400,
    MOST_WIDTH = 5
};

#define UNIT "[\"uniform(0,1)\"]"
#define CUBE "{\"params\": {\"a\": " UNIT ", \"b\": " UNIT ", \"c\": " UNIT "}}"
/* Its dimensions are the case, a and b. */
#define TWO_CASES                                                                                  \
    "{\"params\": {\"opt\": [\"x\"], \"a\": " UNIT ", \"b\": " UNIT "}, \"cases\": ["              \
    "{\"opt\": [\"x\"], \"b\": null}, {\"opt\": [\"y\"], \"b\": " UNIT "}]}"

typedef void function(const double *x, double *losses);

struct trial {
    json_t *settings;
    struct space space;
    struct known_run runs[MOST_RUNS];
    double points[MOST_RUNS * MOST_WIDTH];
    double losses[MOST_RUNS * 2];
    double shares[MOST_WIDTH];
    size_t count;
};

static void trial_free(struct trial *trial)
{
    space_free(&trial->space);
    json_decref(trial->settings);
}

#define AUTO_TRIAL CLEANUP(trial_free) struct trial

/* With 0 objectives the draws are random, and there is one loss. */
static void search(struct trial *trial, const char *settings, function *f, size_t objectives,
                   size_t count)
{
    trial->settings = json_loads(settings, 0, NULL);
    assert_int_equal(space_of(&trial->space, trial->settings, NULL), 0);
    for (size_t i = 0; i < count; trial->count = ++i) {
        double *point = trial->points + i * trial->space.count;
        double *losses = trial->losses + i * MAX(objectives, 1);
        sampler_draw(1, (long)i + 1, &trial->space, &(struct evidence){trial->runs, i, objectives},
                     point);
        assert_true(space_has(&trial->space, point));
        f(point, losses);
        trial->runs[i] = (struct known_run){point, SHOWING_WHOLE, .losses = losses};
    }
}

static enum importance_doubt weigh(struct trial *trial)
{
    return importance_of(&trial->space, trial->points, trial->losses, trial->count, trial->shares)
        .doubt;
}

static void assert_shares(const char *settings, function *f, size_t objectives, size_t count,
                          const double expected[3], double tolerance)
{
    AUTO_TRIAL trial = {0};

    search(&trial, settings, f, objectives, count);
    assert_int_equal(weigh(&trial), IMPORTANCE_KNOWN);
    for (size_t i = 0; i < 3; i++)
        assert_float_equal(trial.shares[i], expected[i], tolerance);
}

static void assert_doubt(function *f, size_t count, enum importance_doubt expected)
{
    AUTO_TRIAL trial = {0};

    search(&trial, CUBE, f, 0, count);
    assert_int_equal(weigh(&trial), expected);
}

static void better_in_a_case(const double *x, double *loss)
{
    *loss = pow(x[1] - 0.3, 2) + (x[0] > 0 ? pow(x[2] - 0.8, 2) : 0.05);
}

TEST(a_parameter_of_one_case_is_drawn_and_tuned_only_there)
{
    AUTO_TRIAL trial = {0};
    double best = INFINITY;

    search(&trial, TWO_CASES, better_in_a_case, 1, 35);
    for (size_t i = 0; i < trial.count; i++) {
        assert_int_equal(isnan(trial.runs[i].point[2]) != 0, trial.runs[i].point[0] == 0);
        best = fmin(best, trial.losses[i]);
    }
    assert_true(best < 2e-4); /* By chance, once in a hundred. */
}

static void trade_off(const double *x, double *losses)
{
    losses[0] = x[0] + pow(x[1] - 0.7, 2);
    losses[1] = pow(1 - x[0], 2) + pow(x[1] - 0.7, 2);
}

TEST(two_objectives_spread_the_draws_along_their_front)
{
    AUTO_TRIAL trial = {0};
    int on_front[3] = {0};

    search(&trial, CUBE, trade_off, 2, 40);
    for (size_t i = 20; i < trial.count; i++)
        on_front[(int)(trial.runs[i].point[0] * 2.999)] += fabs(trial.runs[i].point[1] - 0.7) < 0.1;
    assert_true(on_front[0] && on_front[1] && on_front[2]);
    assert_in_range(on_front[0] + on_front[1] + on_front[2], 13, 20); /* By chance it would be 4. */
}

static void plane(const double *x, double *loss)
{
    *loss = x[0] + 2 * x[1];
}

static void bowl(const double *x, double *loss)
{
    *loss = pow(x[0] - 0.5, 2) + 2 * pow(x[1] - 0.5, 2);
}

static void ishigami(const double *x, double *loss)
{
    double a = M_PI * (2 * x[0] - 1);

    *loss = sin(a) * (1 + 0.1 * pow(M_PI * (2 * x[2] - 1), 4)) + 7 * pow(sin(2 * M_PI * x[1]), 2);
}

static void saddle(const double *x, double *loss)
{
    *loss = (x[0] - 0.5) * (x[2] - 0.5);
}

/* Its total effects: (1/4 + 1/12) / 4 for the case, 1/12 for a, and 1/12 half the time for b. */
static void sum_of_what_it_has(const double *x, double *loss)
{
    *loss = x[1] + (x[0] > 0 ? x[2] : 0);
}

TEST(importance_is_each_parameters_share_of_the_total_effects)
{
    assert_shares(CUBE, plane, 0, 20, (double[]){0.2, 0.8, 0}, 0.04);
    assert_shares(CUBE, ishigami, 0, 120, (double[]){0.448, 0.356, 0.196}, 0.06);
    assert_shares(CUBE, saddle, 0, 40, (double[]){0.5, 0, 0.5}, 0.05);
    assert_shares(TWO_CASES, sum_of_what_it_has, 0, 40, (double[]){0.4, 0.4, 0.2}, 0.05);
}

TEST(importance_is_that_over_the_ranges_wherever_the_sampler_has_crowded)
{
    assert_shares(CUBE, bowl, 1, 50, (double[]){0.2, 0.8, 0}, 0.1);
}

static double noise_at(const double *x)
{
    struct dice dice = dice_new((long)(x[2] * 1e6), 0);

    return dice_normal(&dice);
}

TEST(a_run_that_diverged_does_not_hide_what_mattered)
{
    AUTO_TRIAL trial = {0};

    search(&trial, CUBE, plane, 0, 80);
    trial.losses[3] = 1e308;
    trial.losses[4] = NAN;
    assert_int_equal(weigh(&trial), IMPORTANCE_KNOWN);
    assert_true(trial.shares[1] > 0.6 && trial.shares[0] > trial.shares[2]);
}

static void noise(const double *x, double *loss)
{
    *loss = noise_at(x);
}

static void flat(const double *x, double *loss)
{
    *loss = 0 * x[0];
}

TEST(importance_is_in_doubt_where_the_runs_cannot_tell)
{
    AUTO_TRIAL trial = {0};

    assert_doubt(plane, 0, IMPORTANCE_TOO_FEW);
    assert_doubt(plane, 14, IMPORTANCE_TOO_FEW);
    assert_doubt(flat, 20, IMPORTANCE_ALL_EQUAL);
    for (size_t count = 15; count < 60; count += 11)
        assert_doubt(noise, count, IMPORTANCE_UNEXPLAINED);
    search(&trial, CUBE, plane, 0, 40);
    for (size_t i = 0; i < trial.count; i++)
        trial.points[3 * i + 2] = 0.5;
    assert_int_equal(weigh(&trial), IMPORTANCE_UNVARIED);
    for (size_t i = 3 * 4; i < 3 * trial.count; i++)
        trial.points[i] = trial.points[i - 3 * 4];
    assert_int_equal(weigh(&trial), IMPORTANCE_TOO_FEW);
}

RUN_TESTS(cmocka_unit_test(a_parameter_of_one_case_is_drawn_and_tuned_only_there),
          cmocka_unit_test(two_objectives_spread_the_draws_along_their_front),
          cmocka_unit_test(importance_is_each_parameters_share_of_the_total_effects),
          cmocka_unit_test(importance_is_that_over_the_ranges_wherever_the_sampler_has_crowded),
          cmocka_unit_test(a_run_that_diverged_does_not_hide_what_mattered),
          cmocka_unit_test(importance_is_in_doubt_where_the_runs_cannot_tell))
