"""What judges a search's runs, conditional spaces, and steering a study."""

import shutil
from collections import defaultdict

import pytest
from test_search import BOWL, PIPELINE, SEARCH, STEPS, finish, in_order, outputs, shell

ONE_AT_A_TIME = "--max-parallel=1"
# The first attempt reports, and so is judged before the second starts: no race with a reading.
JUDGED = "[ $STINT_ATTEMPT != 1 ] || exit 75"


def says(**values):
    """Shell text that reports these shell words as metrics."""
    line = ", ".join(f'\\"{name}\\": {value}' for name, value in values.items())
    return f'echo "{{{line}}}" >>"$STINT_METRICS_FILE"; '


def computes(name, formula):
    return f'{name}=$(awk "BEGIN {{ printf \\"%.14g\\", {formula} }}"); '


def values(runs, name):
    return [float(run["params"][name]) for run in runs]


def test_a_run_is_judged_by_its_best_value_everywhere(user):
    """By their last values the order is the other way round. The best is in an earlier attempt."""
    script = f"if [ $STINT_ATTEMPT = 1 ]; then {says(loss='$q')} exit 75; fi; "
    user.write("train.sh", script + says(loss="$((20 - q))") + says(loss="$((30 - q))"))
    user.configure(
        """
        tasks:
          train: {run: bash train.sh, params: {q: [2, 1, 3]}, minimize: "min:loss"}
          eval: {needs: [train], best: 1, run: echo $q}
        """
    )
    id, _ = finish(user, "eval")
    assert outputs(user, id, "eval") == [["1"]]
    shutil.rmtree(user.store / "runs")
    ranked = user.runs(f"{id}.1-3")
    assert [run["metrics"]["min:loss"] for run in ranked] == [1, 2, 3] and ranked[0]["best"]
    assert ranked[0]["metrics"]["loss"] == 29
    assert f"run {id}.2 has min:loss 1, with q=1" in user.stint("wait", id).stderr
    assert "min:loss" in user.stint("ls", id).stdout
    assert user.run(f"{id}.best")["index"] == 2


def test_the_sampler_goes_by_the_best_value(user):
    words = ["--samples=14", "--sample-seed=1", ONE_AT_A_TIME, "x=uniform(0,1)"]
    _, plain = finish(user, "--minimize=loss", *words, *shell(BOWL))
    overfits = f"{BOWL}; " + computes("late", "9 - ($x - 0.3) ^ 2") + says(loss="$late")
    _, by_best = finish(user, "--minimize=min:loss", *words, *shell(overfits))
    _, by_last = finish(user, "--minimize=loss", *words, *shell(overfits))
    assert values(plain, "x") == values(by_best, "x") != values(by_last, "x")


def test_each_point_runs_for_every_seed_and_the_sampler_goes_by_the_mean(user):
    """Either seed alone leads far from the mean's optimum."""
    script = computes("loss", "($x - 0.3) ^ 2 + (2 * $seed - 1) * 8 * $x") + says(loss="$loss")
    words = [*SEARCH, "--samples=13", "--mean-over=seed", "seed=0,1", ONE_AT_A_TIME]
    id, runs = finish(user, *words, *shell(script))
    assert values(runs, "seed") == [0, 1] * 13
    points = values(runs[::2], "x")
    assert points == values(runs[1::2], "x") and len(set(points)) == 13
    first, second = user.runs(id)[:2]
    nearest = min(points, key=lambda x: abs(x - 0.3))
    assert values([first, second], "x") == [nearest] * 2 and first["best"]
    assert first["metrics"]["mean:loss"] == pytest.approx((nearest - 0.3) ** 2, abs=1e-4)
    _, swapped = finish(user, *words, *shell(f"seed=$((1 - seed)); {script}"))
    _, one_seed = finish(user, *words, *shell(f"seed=1; {script}"))
    assert values(swapped, "x") == values(runs, "x") != values(one_seed, "x")

    assert user.stint("extend", id, "x=0.3", "--wait").stdout == f"{id}.27-28\n"
    assert f"runs {id}.27-28 have mean:loss 0, with x=0.3\n" in user.stint("wait", id).stderr
    assert "same values of 'seed'" in user.refused("extend", id, "seed=2")


def test_seeds_that_start_at_once_share_their_point(user):
    user.env["STINT_LOCAL_CPUS"] = "12"
    _, runs = finish(user, *SEARCH, "--samples=4", "--mean-over=seed", "seed=1..3", *shell(BOWL))
    assert [len(set(values(runs[i : i + 3], "x"))) for i in (0, 3, 6, 9)] == [1] * 4
    assert len(set(values(runs, "x"))) == 4


def test_a_seed_that_starts_after_gc_has_its_point_and_completes_its_mean(user):
    script = says(loss="$seed") + says(loss=9)
    words = ["--minimize=min:loss", "--samples=1", "--mean-over=seed", "x=uniform(0,1)"]
    words += ["--budget=0.0000001", ONE_AT_A_TIME, "seed=2,4"]
    id, (first, second) = finish(user, *words, *shell(script))
    assert (second["state"], second["params"]) == ("stopped", {"seed": "4"})
    user.refused("path", f"{id}.best")
    user.stint("gc", f"{id}.1")
    user.stint("resume", id, "--budget=9", "--wait")
    both = in_order(user, id)
    assert values(both, "x") == values([first] * 2, "x")
    assert [run["metrics"]["mean:min:loss"] for run in both] == [3, 3]


def test_a_lucky_seed_does_not_win_and_nor_does_a_point_that_lost_one(user):
    losses = "declare -A loss=([a0]=1 [a1]=9 [b0]=4 [b1]=3 [c0]=0); [ $q$seed != c1 ] || exit 1; "
    user.write("train.sh", losses + says(loss="${loss[$q$seed]}"))
    user.configure(
        """
        tasks:
          train:
            run: bash train.sh
            params: {seed: [0, 1], q: [a, b, c]}
            minimize: loss
            mean_over: seed
          eval: {needs: [train], best: 3, run: echo $q$seed}
        """
    )
    id, _ = finish(user, "eval", status=1)
    assert outputs(user, id, "eval") == [["b1"], ["b0"], ["a0"]]
    means = [run["metrics"].get("mean:loss") for run in user.runs(f"{id}.1-6")]
    assert means == [3.5, 3.5, 5, 5, None, None]
    assert [run.get("best") for run in user.runs(f"{id}.1-3")] == [True, None, None]
    assert user.run(f"{id}.best")["params"] == {"seed": "1", "q": "b"}


def test_the_runs_that_no_other_beats_are_marked(user):
    script = says(size="${q%-*}", acc="${q#*-}") + "[ $q != 0-9 ]"
    words = ["--minimize=size", "--maximize=acc", "q=3-5,1-1,2-1,3-6,2-4,0-9,9-NaN,1-1"]
    id, _ = finish(user, *words, *shell(script), status=1)
    ranked = user.runs(id)
    assert [run["index"] for run in ranked if run.get("front")] == [2, 8, 5, 4]
    assert [run["index"] for run in ranked[4:]] == [3, 1, 6, 7]
    assert not any(run.get("best") for run in ranked)
    assert user.stint("ls", id).stdout.count("completed (front)") == 4
    assert sorted(run["index"] for run in user.runs(f"{id}.best")) == [2, 4, 5, 8]
    assert f"runs {id}.2,4-5,8, which no other beats" in user.stint("wait", id, status=1).stderr


def test_a_search_for_a_trade_off_heeds_every_objective(user):
    words = ["--samples=14", "--sample-seed=1", ONE_AT_A_TIME, "x=uniform(0,1)", "y=uniform(0,1)"]
    script = computes("b", "1 - $x + $y") + says(a="$x", b="$b")
    id, both = finish(user, "--minimize=a", "--minimize=b", *words, *shell(script))
    assert both[0]["minimize"] == ["a", "b"]
    points = [(run["metrics"]["a"], run["metrics"]["b"]) for run in both]
    unbeaten = [
        not any(q != p and q[0] <= p[0] and q[1] <= p[1] for q in points) for p in points
    ]
    assert [run.get("front", False) for run in both] == unbeaten

    _, silent = finish(user, "--minimize=a,c", *words, *shell(script), status=1)
    assert "never reported 'c'" in silent[3]["reason"]
    user.stint("rerun", id, "--maximize=b", "--samples=1", "--wait")
    assert (user.run(id + 2)["minimize"], user.run(id + 2)["maximize"]) == (None, "b")


CONDITIONAL = """
tasks:
  train:
    run: [bash, train.sh]
    pass_as: flags
    params: {x: "uniform(0,1)", width: 8}
    cases:
      - {opt: sgd, momentum: "uniform(0.5,0.9)", lr: "loguniform(0.1,1)"}
      - {opt: adam, lr: "loguniform(1e-4,1e-3)"}
    minimize: loss
    samples: 12
    sample_seed: 1
  eval: {needs: [train], best: 1, run: 'echo $opt ${momentum-none}'}
"""


def test_a_parameter_is_drawn_only_in_the_cases_that_have_it(user):
    user.configure(CONDITIONAL)
    user.write("train.sh", f'echo "$@"; {BOWL}')
    id, runs = finish(user, "eval")
    by_case = defaultdict(list)
    for run in runs[:12]:
        by_case[run["params"]["opt"]].append(run)
        words = user.output(run["id"]).split()
        assert dict(zip(words[::2], words[1::2])) == {f"--{k}": v for k, v in run["params"].items()}
    assert all(0.1 <= lr <= 1 for lr in values(by_case["sgd"], "lr"))
    assert all(0.5 <= momentum <= 0.9 for momentum in values(by_case["sgd"], "momentum"))
    assert all(lr <= 1e-3 for lr in values(by_case["adam"], "lr"))
    assert by_case["sgd"] and {"momentum" in run["params"] for run in by_case["adam"]} == {False}
    best = user.run(f"{id}.best")["params"]
    assert outputs(user, id, "eval") == [[best["opt"], best.get("momentum", "none")]]


def test_a_conditional_space_is_narrowed_widened_and_repeated(user):
    user.configure(CONDITIONAL)
    user.write("train.sh", BOWL)
    id, runs = finish(user, "train", "--samples=4", "momentum=0.7")
    assert {run["params"].get("momentum") for run in runs} == {"0.7", None}
    user.stint("extend", id, "--samples=2", "opt=sgd", "--wait")
    user.stint("extend", id, "--samples=2", "opt=adam", "--wait")
    cases = [(run["params"]["opt"], run["params"].get("momentum")) for run in in_order(user, id)]
    assert cases[4:] == [("sgd", "0.7")] * 2 + [("adam", None)] * 2
    assert "no case has 'momentum'" in user.refused("extend", id, "momentum=0.1")
    user.stint("rerun", f"{id}.8", "--wait")
    assert user.run(id + 1)["params"] == user.run(f"{id}.8")["params"]
    assert "cannot follow 'opt'" in user.refused("submit", "train", "--dir=m/{opt}")


def test_a_search_goes_on_in_another_range_with_what_it_knows(user):
    id, _ = finish(user, *SEARCH, "--samples=14", "k=1", ONE_AT_A_TIME, *shell(BOWL))
    shutil.rmtree(user.store / "runs")
    user.stint("extend", id, "--samples=5", "x=uniform(0.2,1.5)", "k=2", "--wait")
    user.stint("extend", id, "x=-1,7", "--wait")
    user.stint("extend", id, "--samples=3", "--wait")
    runs = in_order(user, id)
    assert values(runs, "k") == [1] * 14 + [2] * 10
    assert values(runs[19:21], "x") == [-1, 7]
    drawn = values(runs[14:19] + runs[21:], "x")
    assert min(drawn) >= 0.2 and sorted(drawn)[4] < 0.45  # At random it would be about 0.9.
    assert "first bound" in user.refused("extend", id, "--samples=1", "x=uniform(2,1)")
    assert "nothing to draw" in user.refused("extend", id, "--samples=1", "x=1")
    assert "no parameter 'y'" in user.refused("extend", id, "y=1")


def test_a_point_of_ones_own_is_filled_up_and_later_stages_take_it(user):
    user.configure(PIPELINE.replace("width: 8", 'width: 8, y: "uniform(5,6)"'))
    id, _ = finish(user, "export", status=1)
    user.stint("extend", id, "x=0.3", "--wait")
    assert 5 <= float(user.run(f"{id}.best")["params"]["y"]) <= 6
    assert outputs(user, id, "export")[2] == ["0.3", "0.3"]
    assert "has 'width'" in user.refused("extend", id, "width=16")


def test_a_search_starts_from_an_earlier_grid_that_may_then_be_deleted(user):
    grid, _ = finish(user, "x=" + ",".join(str(i / 10) for i in range(-9, 21, 2)), *shell(BOWL))
    words = ["--minimize=loss", "--sample-seed=1", "--samples=6", ONE_AT_A_TIME, *shell(BOWL)]
    learning = [f"--learn-from={grid}", "x=uniform(-2,2)", *words]
    assert "any of the parameters" in user.refused("submit", "y=1,2", learning[0], *words)
    other_metric = ["--maximize=acc", *learning[:2], *words[1:]]
    assert "completed with 'acc'" in user.refused("submit", *other_metric)
    id, learnt = finish(user, *learning)
    _, blind = finish(user, *learning[1:])
    losses = [sorted(run["metrics"]["loss"] for run in runs)[3] for runs in (learnt, blind)]
    assert losses[0] < losses[1] / 4
    user.stint("gc", grid, "--forget")
    user.stint("rerun", id, "--wait")
    again = id + 2
    assert values(in_order(user, again), "x") == values(learnt, "x")


@pytest.mark.parametrize(
    "rungs, reason",
    [
        ("epoch:2", "at epoch 2, loss was 22, not in the best quarter"),
        ("tokens:250", "at tokens 250, loss was 23, not in the best quarter"),
        ("count:3,9,...", "at count 3, loss was 23, not in the best 33%"),
        ("10", "at step 10, loss was 21, not in the best quarter"),
    ],
)
def test_early_stopping_goes_along_the_axis_that_is_named(user, rungs, reason):
    report = says(loss="$q$e", step="${e}0", epoch="$e", tokens="${e}00")
    script = f"for e in 1 2 3 4; do {report} done; {JUDGED}"
    words = ["--minimize=loss", f"--early-stop={rungs}", "q=1,2", ONE_AT_A_TIME]
    _, (good, poor) = finish(user, *words, *shell(script))
    assert (good["state"], poor["state"], poor["reason"]) == ("completed", "stopped", reason)


def test_an_axis_that_is_never_reported_is_named(user):
    _, (run,) = finish(user, "--minimize=loss", "--early-stop=epoch:1", *shell(says(loss=1)))
    assert run["caveat"] and "the axis of early_stop, 'epoch'" in run["reason"]


def test_early_stopping_by_the_best_value_forgives_a_spike(user):
    script = says(step=1, loss="${q%-*}") + says(step=2, loss="${q#*-}") + says(step=3, loss=50)
    words = ["--minimize=min:loss", "--early-stop=2", "q=3-3,1-9,4-2", ONE_AT_A_TIME]
    _, runs = finish(user, *words, *shell(script + JUDGED))
    assert [run["state"] for run in runs] == ["completed", "completed", "stopped"]
    assert runs[2]["reason"].startswith("at step 2, min:loss was 2")


def test_early_stopping_by_means_forgives_an_unlucky_seed_and_stops_a_whole_point(user):
    losses = "declare -A all=([a]='4 5 6' [b]='6 3 3' [c]='20 20 20'); of=(${all[$q]}); "
    script = f"{STEPS} {losses} q=${{of[$seed]}}; report 1; report 2; {JUDGED}"
    words = ["--minimize=loss", "--early-stop=1", "--mean-over=seed", ONE_AT_A_TIME]
    id, _ = finish(user, *words, "q=a,b", "seed=0..2", *shell(script))
    user.stint("extend", id, "q=c", "--wait")
    runs = in_order(user, id)
    assert [run["state"] for run in runs] == ["completed"] * 6 + ["stopped"] * 3
    why = "at step 1, its point's mean loss was 20, not in the best quarter"
    assert [run["reason"] for run in runs[6:]] == [why] + [f"not started, since {why}"] * 2
    assert "nothing to resume" in user.stint("resume", id, "--budget=9").stderr
    user.stint("resume", id, "--state=stopped", "--wait")
    assert user.states(id) == ["completed"] * 9


def test_a_seed_that_is_under_way_is_stopped_with_its_point(user):
    user.env["STINT_LOCAL_CPUS"] = "2"
    script = f"""{STEPS} if [ $q = 1 ]; then report 5; report 6; exit; fi
        if [ $seed = 1 ]; then await ~/going; report 5; await "$STINT_STOP_FILE"; exit; fi
        until [ -e "$STINT_STOP_FILE" ]; do report 1; touch ~/going; sleep 0.05; done"""
    words = ["--minimize=loss", "--early-stop=5", "--mean-over=seed", "q=1", "seed=0,1"]
    id, _ = finish(user, *words, *shell(script))
    user.stint("extend", id, "q=9", "--wait")
    assert [run["state"] for run in in_order(user, id)] == ["completed"] * 2 + ["stopped"] * 2


def test_scattered_runs_keep_their_followers_and_their_jobs(user):
    user.configure(
        f"""
        tasks:
          train:
            run: |
              echo $a$b >model; {says(step=1, loss=1)}
            params: {{a: [1, 2, 3], b: [x, y, z]}}
            minimize: loss
            early_stop: 5
          eval: {{needs: [train], run: 'echo $a$b $(cat "$STINT_NEEDS_TRAIN/model")'}}
        """
    )
    id, _ = finish(user, "eval")
    pairs = outputs(user, id, "eval")
    assert pairs != sorted(pairs) == [[a + b] * 2 for a in "123" for b in "xyz"]

    user.write("jobs", "".join(f"echo {i}; {says(loss=1)}\n" for i in range(9)))
    _, runs = finish(user, "--commands=jobs", "--minimize=loss", "--early-stop=5")
    said = [int(user.output(run["id"])) for run in runs]
    assert said != sorted(said) == list(range(9))


@pytest.mark.slow
def test_an_array_stops_as_many_runs_as_workers_do(on_cluster):
    """Each run is better than the one before it in the grid, so in that order none would be."""
    user = on_cluster
    script = f"""{STEPS} report 1
        touch ~/best; read -r best <~/best
        if ((q < best)); then await "$STINT_STOP_FILE"; exit; fi
        echo $q >~/best; report 2"""
    words = ["--maximize=loss", "--early-stop=1", ONE_AT_A_TIME, "q=1..8", *shell(script)]
    for packing in ([], ["--workers=1"]):
        (user.home / "best").unlink(missing_ok=True)
        _, runs = finish(user, *packing, *words)
        assert values([run for run in runs if run["state"] == "completed"], "q") == [1, 6, 8]
