"""Sweeps that are more than one grid, and resources that vary with a parameter."""

import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

CASES = """
tasks:
  train:
    run: [sh, -c, 'echo "$@" >model', sh]
    pass_as: flags
    params: {seed: 0}
    cases:
      - {opt: sgd, lr: [0.1, 0.01], momentum: 0.9}
      - {opt: adam, lr: 1e-3}
    without:
      - {opt: sgd, lr: 1e-2, seed: 1..9}
  eval:
    needs: [train]
    run: cat "$STINT_NEEDS_TRAIN/model"
    cases: [{split: dev}, {split: test}]
  table:
    gather: [eval]
    run: wc -l <"$STINT_NEEDS_EVAL"
"""


def points(runs):
    return [" ".join(run["params"].values()) for run in runs]


def planned(user, *words):
    return points(user.json("submit", "--dry-run", *words))


def test_cases_are_a_union_of_grids_less_what_is_left_out(user):
    user.configure(CASES)
    sgd = ["0 sgd 0.1 0.9", "0 sgd 0.01 0.9"]
    assert planned(user, "train") == [*sgd, "0 adam 1e-3"]
    assert planned(user, "train", "seed=1") == ["1 sgd 0.1 0.9", "1 adam 1e-3"]
    assert planned(user, "train", "opt=sgd") == sgd
    assert planned(user, "train", "lr=5", "momentum=0") == ["0 sgd 5 0", "0 adam 5"]
    assert planned(user, "train", "--without", "opt=adam", "--without=lr=0.1") == sgd[1:]


def test_cases_flow_through_a_pipeline_and_can_be_extended_and_rerun(user):
    user.configure(CASES)
    id = user.submit("table")
    user.stint("extend", id, "seed=1")
    runs = user.finish(id)
    assert [run["name"][0] for run in runs] == list("ttteeeeeettteeeet")
    trained = [user.output(run["id"]) for run in runs if run["name"] == "eval"]
    assert sorted(set(trained)) == sorted(trained)[::2] and len(trained) == 10
    assert "--seed 1 --opt adam --lr 1e-3\n" in trained
    assert [user.output(f"{id}.{index}") for index in (10, 17)] == ["6\n", "10\n"]
    assert len(user.runs(int(user.stint("rerun", id).stdout))) == 16

    id = user.submit("train", "momentum=0.5")
    assert points(user.runs(int(user.stint("rerun", f"{id}.3").stdout))) == ["0 adam 1e-3"]


def test_a_run_follows_the_case_with_its_own_names(user):
    user.configure("""
        tasks:
          a: {run: 'echo "x=$x y=$y" >out', cases: [{}, {x: 1}, {y: 2}, {x: 1, y: 2}]}
          b: {needs: a, run: cat "$STINT_NEEDS_A/out"}
    """)
    id = user.submit("b")
    user.finish(id)
    found = [user.output(f"{id}.{index}") for index in range(5, 9)]
    assert found == ["x= y=\n", "x=1 y=\n", "x= y=2\n", "x=1 y=2\n"]


VALUES = st.lists(st.sampled_from("123"), min_size=1, max_size=3, unique=True)
GRID = st.fixed_dictionaries({name: VALUES for name in "abc"})


@settings(max_examples=15)
@given(
    st.lists(GRID, min_size=1, max_size=3),
    st.lists(st.dictionaries(st.sampled_from("abc"), VALUES, min_size=2), max_size=2),
)
def test_any_cases_give_each_wanted_point_once_and_in_order(user, cases, without):
    task = {"run": ["true"], "pass_as": "flags", "cases": cases, "without": without}
    user.configure(json.dumps({"tasks": {"t": task}}))
    names = list(cases[0])
    everything = [point for case in cases for point in itertools.product(*map(case.get, names))]
    wanted = [
        " ".join(point)
        for point in dict.fromkeys(everything)
        if not any(all(point[names.index(n)] in v for n, v in item.items()) for item in without)
    ]
    if wanted:
        assert planned(user, "t") == wanted
    else:
        assert "leaves no run" in user.refused("submit", "t")


def test_each_run_gets_the_resources_that_its_parameters_name(anywhere):
    anywhere.configure("""
        tasks:
          scale:
            run: '[ $RANK != 0 ] || echo $WORLD_SIZE'
            params: {n: [1, 2]}
            nodes: {n}
            time: "{n}0m"
    """)
    submitted = anywhere.stint("submit", "scale")
    assert "never uses" not in submitted.stderr
    id = int(submitted.stdout)
    anywhere.stint("extend", id, "n=3")
    assert {run["state"] for run in anywhere.finish(id)} == {"completed"}
    assert [anywhere.output(f"{id}.{n}").split()[-1] for n in "123"] == ["1", "2", "3"]
    assert "a whole number" in anywhere.refused("extend", id, "n=x")
    fixed = anywhere.json("submit", "scale", "--dry-run", "-N", "1")
    assert [(r["settings"]["nodes"], r["settings"]["time"]) for r in fixed] == [
        (1, "10m"),
        (1, "20m"),
    ]


def test_a_scaling_study_gives_each_run_its_number_of_gpus(user):
    script = "echo $CUDA_VISIBLE_DEVICES"
    gpus = {"CUDA_VISIBLE_DEVICES": "0,1,2,3"}
    id = user.submit("n=1,2,4", "--gpus={n}", "--", "sh", "-c", script, env=gpus)
    user.finish(id)
    assert [user.output(f"{id}.{index}").count(",") + 1 for index in "123"] == [1, 2, 4]
    assert "needs 8 GPUs" in user.refused("submit", "n=1,8", "-G{n}", "--", "true", env=gpus)


@pytest.mark.parametrize(
    "task, message",
    [
        ("params: {n: [1, x]}, gpus: {n}", "{n}: gpus takes a count"),
        ("params: {n: 1}, mem: {m}", "a parameter that a run does not have"),
        ("params: {n: [2, 3]}, gpus: {n}, nodes: 2", "3 GPUs do not divide"),
        ("params: {lr: 1}, without: {lrr: 1}", "did you mean 'lr'"),
        ("params: {lr: 1}, without: [{}]", "every run"),
        ("cases: [[a]]", "each item of cases is a map"),
        ("cases: [sgd]", "takes names and values"),
        ("cases: [{a: 1}, {b: 1}], env: {A: '{a}'}", "a case has no 'a'"),
        ("cases: [{a: 1}], params: {b: 1}, zip: [a, b]", "is zipped"),
    ],
)
def test_a_mistake_is_refused_with_its_place(user, task, message):
    user.configure(f"tasks:\n  t: {{run: 'true', {task}}}\n")
    said = user.refused("submit", "t")
    assert message in said and "stint.yaml:2:" in said
