"""Adding runs to a submission."""

import itertools
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

GRID = """
tasks:
  train:
    run: |
      echo "$lr $seed" >>~/started
      while [ -e ~/gate ]; do sleep 0.05; done
      cat code
      echo "$lr-$seed" >model
    params: {lr: [0.1, 0.01], seed: 0}
  eval:
    needs: [train]
    run: cat "$STINT_NEEDS_TRAIN/model" "$STINT_NEEDS_TRAIN/code" >score
    params: {split: dev}
  table:
    gather: [eval]
    run: while read -r dir; do head -1 "$dir/score"; done <"$STINT_NEEDS_EVAL" | tee table
  publish:
    needs: [table]
    run: wc -l <"$STINT_NEEDS_TABLE/table"
"""


def prepare(user):
    user.configure(GRID)
    user.write("code", "frozen\n")
    return user


def points(runs):
    return [" ".join(run["params"].values()) for run in runs]


def started(user):
    return sorted((user.home / "started").read_text().splitlines())


def test_only_what_is_lacking_is_added_and_with_the_frozen_code(anywhere):
    user = prepare(anywhere)
    id = user.submit("train", "seed=0,1")
    user.finish(id)
    user.write("code", "edited\n")
    assert user.stint("extend", id, "lr=1e-2,0.3,3e-1").stdout == f"{id}.5-6\n"
    assert points(user.json("extend", id, "seed=2")) == ["0.1 2", "0.01 2", "0.3 2"]
    again = user.stint("extend", id, "lr=3e-1", "seed=0..2")
    assert again.stdout == "" and "nothing to add" in again.stderr

    runs = user.finish(id)
    assert [run["state"] for run in runs] == ["completed"] * 9
    assert started(user) == sorted(points(runs))
    assert user.output(f"{id}.9") == "frozen\n"
    (row,) = user.json("ls")
    assert row["runs"] == row["counts"]["completed"] == 9


def test_values_are_equal_as_typed_for_extend_and_for_means(user):
    user.configure("")
    user.stint("run", "v=1.0,3.1,0.01,true", "seed=0", "--", "true")
    added = user.json("extend", 1, "v=1,3.10,1e-2,True")
    assert points(added) == ["1 0", "3.10 0", "True 0"]
    user.finish(1)
    user.stint("run", "v=1e-2,1", "seed=1", "--", "true")
    assert len(user.json("ls", 1, 2, "--mean-over", "seed")) == 7


def test_a_wait_that_has_begun_takes_in_the_new_runs(user):
    prepare(user).write(user.home / "gate", "")
    id = user.submit("train")
    with user.start("stint", "wait", id) as waiting:
        user.await_states(id, "running", "running")
        user.stint("extend", id, "lr=5")
        (user.home / "gate").unlink()
        assert "3 completed" in waiting.communicate(timeout=100)[1]


def test_two_shells_at_once_add_each_point_once(anywhere):
    user = prepare(anywhere)
    id = user.submit("train")
    requests = [["lr=1,2"], ["lr=2,3"], ["seed=1"], ["lr=3,1"]]
    shells = [user.start("stint", "extend", id, *words) for words in requests]
    for shell in shells:
        message = shell.communicate(timeout=100)[1]
        assert shell.returncode == 0, message
    runs = user.finish(id)
    assert {run["state"] for run in runs} == {"completed"}
    assert started(user) == sorted(points(runs))
    found = sorted((float(run["params"]["lr"]), run["params"]["seed"]) for run in runs)
    assert found == list(itertools.product([0.01, 0.1, 1, 2, 3], "01"))


@pytest.mark.parametrize("while_running", [False, True])
def test_later_stages_take_in_the_new_runs(anywhere, while_running):
    user = prepare(anywhere)
    if while_running:
        user.write(user.home / "gate", "")
    id = user.submit("publish", "lr=0.1")
    if not while_running:
        user.finish(id)
    added = user.stint("extend", id, "lr=0.2")
    assert added.stdout == f"{id}.5-8\n" and "'table' runs again" in added.stderr
    assert user.stint("extend", id, "split=test", "lr=1e-1").stdout == f"{id}.9-11\n"
    (user.home / "gate").unlink(missing_ok=True)

    runs = user.finish(id)
    assert {run["state"] for run in runs} == {"completed"}
    assert started(user) == ["0.1 0", "0.2 0"]
    assert [user.output(f"{id}.{index}") for index in (4, 8, 11)] == ["1\n", "2\n", "3\n"]
    assert user.output(f"{id}.10") == "0.1-0\n0.2-0\n0.1-0\n"
    assert runs[9]["params"] == {"seed": "0"}


def test_options_are_for_the_new_runs_and_max_parallel_for_all(user):
    prepare(user).write(user.home / "gate", "")
    id = user.submit("train", "--max-parallel=2")
    user.await_states(id, "running", "running")
    user.stint("extend", id, "lr=5", "--time=1h")
    assert user.states(id) == ["running", "running", "pending"]
    shown = [user.json("show", f"{id}.{index}") for index in (1, 3)]
    assert ["1h" in str(run) for run in shown] == [False, True]


def test_a_rerun_has_the_added_runs_too(user):
    id = prepare(user).submit("train")
    user.stint("extend", id, "lr=5", "seed=7")
    for words, wanted in [([], ["0.1 0", "0.01 0", "5 7"]), (["lr=9"], ["9 0", "9 7"])]:
        assert points(user.runs(int(user.stint("rerun", id, *words).stdout))) == wanted
    assert points(user.runs(int(user.stint("rerun", f"{id}.3").stdout))) == ["5 7"]


def test_each_listed_job_gets_the_new_values(user):
    id = user.submit("--commands=-", "n=1", input="echo a$n\necho b$n\n")
    user.stint("extend", id, "n=1..3", "--wait")
    assert re.findall(r"\b[ab]\d", user.output(f"{id}.3-6")) == ["a2", "a3", "b2", "b3"]


def test_what_cannot_be_added_is_refused_and_a_dry_run_adds_nothing(user):
    id = prepare(user).submit("eval", "seed=0,1", "--zip=lr,seed")
    user.finish(id)
    for words, message in [
        ([id], "give the values"),
        ([f"{id}.1", "lr=1"], "whole submission"),
        ([id, "sed=1"], "did you mean 'seed'"),
        ([id, "lr=1"], "zipped"),
        ([id, "split=a", "-P", "slurm"], "use rerun"),
        ([id, "split=1..2000000"], "more than"),
    ]:
        assert message in user.refused("extend", *words)
    assert points(user.json("extend", id, "lr=1", "seed=5", "--dry-run")) == ["1 5", "1 5 dev"]
    user.stint("gc", f"{id}.1")
    assert "files are gone" in user.refused("extend", id, "split=test")
    assert len(user.runs(id)) == 4


def test_a_file_that_came_after_the_freeze_is_pointed_out(user):
    id = prepare(user).submit("train")
    user.write("new.yaml", "")
    assert "not in the frozen code" in user.stint("extend", id, "lr=new.yaml").stderr


VALUES = st.lists(st.sampled_from("123"), min_size=1, max_size=2, unique=True)


@settings(max_examples=6)
@given(st.lists(st.dictionaries(st.sampled_from("abc"), VALUES, min_size=1), max_size=3))
def test_an_extension_lays_its_values_over_every_run_so_far(user, extensions):
    id = user.submit("--pass-as=flags", "a=1", "b=1", "c=1", "--", "true")
    wanted = {("1", "1", "1")}
    for values in extensions:
        user.stint("extend", id, *[f"{name}={','.join(items)}" for name, items in values.items()])
        for point in list(wanted):
            wanted |= set(itertools.product(*[values.get(n, [v]) for n, v in zip("abc", point)]))
    assert sorted(tuple(run["params"].values()) for run in user.runs(id)) == sorted(wanted)


def test_an_added_job_waits_for_a_run_that_goes_on_in_a_fresh_job(on_cluster):
    user = on_cluster
    user.configure("""
        tasks:
          train: {run: 'until [ -e ~/go ]; do sleep 0.1; done; [ $STINT_ATTEMPT = 2 ] || exit 75'}
          eval: {needs: train, params: {split: dev}, run: echo $split}
    """)
    user.wrap("scontrol", '[ "$1" != requeue ] && exec $REAL "$@"; echo refused >&2; exit 1')
    id = user.submit("eval")
    user.await_states(id, "running", "pending")
    user.stint("extend", id, "split=test")
    user.write(user.home / "go", "")
    runs = user.finish(id)
    assert [run["state"] for run in runs] == ["completed"] * 3
    assert len({attempt["job_id"] for attempt in runs[0]["attempts"]}) == 2
