"""Which parameters mattered, as users see it. tests/unit/test_sampler.c checks the figures."""

import re

import pytest


def finish(user, *words):
    *flags, metrics = words
    (user.project / "stint.yaml").touch()
    id = user.submit(*flags, "--", "bash", "-c", f'echo "{{{metrics}}}" >>"$STINT_METRICS_FILE"')
    user.stint("wait", id)
    return id


def shares(one):
    return {entry["name"]: entry["share"] for entry in one["params"]}


def test_a_grid_is_weighed_for_each_objective(user):
    metrics = r"\"loss\": $((a + 2 * b)), \"acc\": $a"
    id = finish(user, "--minimize=loss", "--maximize=acc", "a=1..4", "b=1,2,3,4", metrics)
    loss, acc = user.json("report", id)["importance"]
    assert (loss["objective"], loss["runs"], loss["doubt"]) == ("loss", 16, None)
    assert shares(loss) == pytest.approx({"b": 0.8, "a": 0.2}, abs=0.03)
    assert shares(acc) == pytest.approx({"a": 1, "b": 0}, abs=0.01)
    line = r"importance for loss: b \d\d%, a \d\d%; they explain \d+% of its variance in 16 runs"
    assert re.search(line, user.stint("show", id).stdout)


def test_a_case_goes_by_the_parameter_that_it_fixes_and_a_grid_of_cases_cannot_tell(user):
    user.configure("""
        tasks:
          train:
            run: 'echo "{\\"loss\\": $((100 * ${#opt} + ${m:-0}))}" >>"$STINT_METRICS_FILE"'
            cases: [{opt: sgd, m: [1, 2, 3]}, {opt: adam}]
            params: {a: 1..4}
            minimize: loss
    """)
    search, grid = user.submit("train", "--samples=16"), user.submit("train")
    user.stint("wait", search, grid)
    assert shares(user.json("report", search)["importance"][0])["opt"] > 0.9
    assert user.json("report", grid)["importance"] == []


def test_seeds_do_not_make_up_for_too_few_points(user):
    flags = ["--minimize=loss", "--mean-over=seed", "a=1,2", "b=1,2", "seed=1..3"]
    id = finish(user, *flags, r"\"loss\": $a")
    assert "too few runs to tell: 4 points have a result, and it takes 10" in (
        user.stint("show", id).stdout
    )
    assert user.json("report", id)["importance"][0]["params"] == []
