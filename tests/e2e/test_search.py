"""Searches and early stopping."""

import contextlib
import json
import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from support.waiting import wait_until

BOWL = """awk -v x="$x" 'BEGIN { print "{\\"loss\\": " (x - 0.3) ^ 2 "}" }' """
BOWL += '>>"$STINT_METRICS_FILE" '
SEARCH = ["--minimize", "loss", "--sample-seed", 1, "x=uniform(0,1)"]
URGENT = "sbatch --wait -p urgent -N3 --exclusive -o /dev/null --wrap".split()
STEPS = """
report() { echo "{\\"step\\": $1, \\"loss\\": $q}" >>"$STINT_METRICS_FILE"; }
await() { until [ -e "$1" ]; do sleep 0.02; done; }
"""


def shell(script):
    return ["--", "bash", "-c", script]


def finish(user, *words, status=0):
    (user.project / "stint.yaml").touch()
    id = user.submit(*words)
    assert "lies outside" not in user.stint("wait", id, status=status).stderr
    return id, in_order(user, id)


def in_order(user, id):
    return sorted(user.runs(id), key=lambda run: run["index"])


def entries(run, event):
    (study,) = Path(run["dir"]).parent.glob("records/study-*")
    found = [json.loads(path.read_text()) for path in study.glob("*.json")]
    return [entry for entry in found if (entry["event"], entry["run"]) == (event, run["index"])]


def test_draws_keep_to_their_distributions_and_reach_the_program(user):
    space = ["lr=loguniform(1e-5,1e-2)", "p=uniform(-1, 1)", "n=randint(2,4)", "opt=adam,sgd"]
    script = 'echo "$lr $p $n $opt $k $fixed {n}"'
    id, runs = finish(user, "--samples", 24, *space, "k=08..10", "fixed=1", *shell(script))
    points = [run["params"] for run in runs]
    assert len({json.dumps(point) for point in points}) == 24
    assert all(1e-5 <= float(p["lr"]) <= 1e-2 and -1 <= float(p["p"]) <= 1 for p in points)
    assert {p["opt"] for p in points} == {"adam", "sgd"}
    assert {p["n"] for p in points} <= {"2", "3", "4"}
    assert {p["k"] for p in points} <= {"08", "09", "10"}
    assert user.output(f"{id}.7") == "{lr} {p} {n} {opt} {k} 1 {n}\n".format(**points[6])


def test_a_seed_gives_the_same_search_again_and_the_sampler_learns(user):
    words = ["--minimize=loss", "--samples=24", "--max-parallel=1", "x=uniform(0,1)", *shell(BOWL)]
    id, first = finish(user, *words)
    seed = user.json("show", f"{id}.1")[0]["settings"]["sample_seed"]
    _, second = finish(user, "--sample-seed", seed, *words)
    assert [run["params"] for run in first] == [run["params"] for run in second]

    _, learnt = finish(user, "--sample-seed=1", *words)
    _, blind = finish(user, "--sample-seed=1", "--sampler=random", *words)
    assert [run["params"] for run in learnt[:10]] == [run["params"] for run in blind[:10]]
    later = [sum(run["metrics"]["loss"] for run in runs[10:]) for runs in (learnt, blind)]
    assert later[0] < later[1] / 2


def test_runs_that_draw_at_once_differ_until_the_space_is_spent(user):
    user.env["STINT_LOCAL_CPUS"] = "12"
    words = ["--maximize=loss", "a=1,2,3", "x=randint(1,8)", *shell(f"echo $a; {BOWL}")]
    _, runs = finish(user, "--samples=24", *words)
    assert len({json.dumps(run["params"]) for run in runs}) == 24
    planned = user.stint("submit", "--dry-run", "--samples=25", *words)
    assert "only 24 different points" in planned.stderr
    assert planned.stdout.startswith("runs 1-25: maximize loss; draw by bayes from a=1,2,3 x=rand")


def test_failures_cancels_and_nan_never_end_a_search(user):
    script = f"""case $STINT_RUN_ID in
        *.[1-4]) exit 3 ;;
        *.5) echo '{{"loss": NaN}}' >>"$STINT_METRICS_FILE" ;;
        *.6) stint cancel $STINT_RUN_ID; exec sleep 100 ;;
        *) {BOWL} ;; esac"""
    _, runs = finish(user, *SEARCH, "--samples=18", "--max-parallel=1", *shell(script), status=1)
    states = ["failed"] * 4 + ["completed", "cancelled"] + ["completed"] * 12
    assert [run["state"] for run in runs] == states


def test_resume_carries_a_search_on_and_a_run_keeps_its_point(user):
    script = f'echo "$x"; [[ $STINT_RUN_ID != *.2 || -e ~/go ]] || exec sleep 100; {BOWL}'
    id = user.submit(*SEARCH, "--samples=4", "--max-parallel=1", *shell(script))
    user.await_log(f"{id}.2", "0.")
    assert [run["params"] for run in in_order(user, id)[2:]] == [{}, {}]
    user.stint("cancel", id)
    user.finish(id)
    assert "never started" in user.refused("rerun", f"{id}.3")
    (user.home / "go").touch()
    user.stint("resume", id, "--wait")
    x = user.run(f"{id}.2")["params"]["x"]
    assert user.output(f"{id}.2").split() == [x, x]

    user.stint("rerun", f"{id}.2", "--wait")
    assert user.run(id + 1)["params"] == {"x": x}


def test_extend_draws_more_from_the_same_study(user):
    words = [*SEARCH, "--max-parallel=1", *shell(BOWL)]
    _, whole = finish(user, "--samples=14", *words)
    id, _ = finish(user, "--samples=11", *words)
    assert user.stint("extend", id, "--samples=3", "--wait").stdout == f"{id}.12-14\n"
    assert [run["params"] for run in in_order(user, id)] == [run["params"] for run in whole]
    assert "--samples" in user.refused("extend", id, "x=uniform(0,0.5)")
    assert "a grid" in user.refused("extend", user.submit("--", "true"), "--samples=2")


def test_a_study_and_its_spent_budget_outlive_a_purge(user):
    words = [*SEARCH, "--max-parallel=1", *shell(BOWL)]
    _, whole = finish(user, "--samples=14", *words)
    id, _ = finish(user, "--samples=11", *words)
    spent, _ = finish(user, "--budget=1s", "--max-parallel=1", "n=1", *shell("sleep 1"))
    shutil.rmtree(user.store / "runs")
    user.stint("extend", id, "--samples=3", "--wait")
    assert [run["params"] for run in in_order(user, id)] == [run["params"] for run in whole]
    user.stint("extend", spent, "n=2", "--wait")
    assert user.states(spent) == ["completed", "stopped"]


def test_a_draw_reads_no_other_runs_records_and_the_cache_is_only_a_cache(user):
    user.env["ASAN_OPTIONS"] += ":detect_leaks=0"  # LeakSanitizer cannot work under strace.
    id, runs = finish(user, *SEARCH, "--samples=40", *shell(BOWL))
    (study,) = Path(runs[0]["dir"]).parent.glob("records/study-*")
    trace = user.home / "trace"
    strace = ["strace", "-f", "-e", "trace=openat", "-o", trace]
    user.command(*strace, "stint", "extend", id, "--samples=1", "--wait")
    opened = trace.read_text()
    assert min(map(int, re.findall(r"study-1/(\d+)\.json", opened))) > 32
    assert set(re.findall(r"records/(\d+)/attempt", opened)) == {"41"}

    (study / "cache").write_bytes((study / "cache").read_bytes()[::-1])
    (study / "3.json").write_text('{"event": "start", "ru')
    user.stint("extend", id, "--samples=7", "--wait")
    misses = sorted(abs(float(run["params"]["x"]) - 0.3) for run in user.runs(f"{id}.42-48"))
    assert misses[3] < 0.05


def test_ls_ranks_by_the_objective_and_marks_the_best_that_completed(user):
    script = f"{STEPS} report 1; [ $q != 9 ]"
    id, _ = finish(user, "--maximize=loss", "q=2,NaN,9,3,1", *shell(script), status=1)
    ranked = user.runs(id)
    assert [run["params"]["q"] for run in ranked] == ["3", "2", "1", "9", "NaN"]
    assert [run["index"] for run in ranked if run.get("best")] == [4]
    assert {(run["maximize"], run["minimize"]) for run in ranked} == {("loss", None)}
    assert re.match(rf"{id}.4 +completed \(best\)", user.stint("ls", id).stdout.split("\n")[1])
    by_id = user.stint("ls", id, "--sort=id").stdout.split("\n")
    assert [number for number, line in enumerate(by_id) if "(best)" in line] == [4]
    assert "best" not in user.stint("ls", f"{id}.5").stdout
    assert f"run {id}.4 has loss 3, with q=3" in user.stint("wait", id, status=1).stderr


def test_a_run_without_a_search_leaves_no_study(user):
    _, (run,) = finish(user, "x=uniform(0,1)", *shell("echo $x"))
    assert user.output(run["id"]) == "uniform(0,1)\n"
    assert not list(user.store.rglob("study-*")) + list(user.store.rglob("rungs.*"))


@pytest.mark.parametrize("listens", ["signal", "file"])
def test_a_run_that_falls_behind_saves_is_stopped_and_resumes_by_name(user, listens):
    trap = "trap 'touch warned' USR1; warning=warned" if listens == "signal" else ""
    script = f"""{STEPS} warning=$STINT_STOP_FILE; {trap}
        for step in 1 2 3; do report $step; done
        if [[ $q != 1 && $STINT_ATTEMPT = 1 ]]; then
            await "$warning"; sleep 0.5; touch saved; exit
        fi
        for step in 8 9; do report $step; sleep 0.3; done"""
    words = ["--minimize=loss", "--early-stop=2", "--max-parallel=1", "q=1,5,NaN"]
    id, runs = finish(user, *words, *shell(script))
    assert [run["state"] for run in runs] == ["completed", "stopped", "stopped"]
    assert runs[1]["reason"] == "at step 2, loss was 5, not in the best quarter"
    assert runs[1]["metrics"] == {"step": 3, "loss": 5} and Path(runs[1]["dir"], "saved").exists()
    user.stint("wait", f"{id}.2")

    assert "nothing to resume" in user.stint("resume", id).stderr
    user.stint("resume", f"{id}.2", "--wait")
    assert [run["state"] for run in in_order(user, id)] == ["completed", "completed", "stopped"]
    user.stint("resume", id, "--state=stopped", "--wait")
    assert user.states(id) == ["completed"] * 3


def test_a_grid_that_gets_ever_better_still_has_runs_stopped(user):
    script = f"{STEPS} report 1; [ $STINT_ATTEMPT = 2 ] || exit 75; report 2"
    words = ["--maximize=loss", "--early-stop=1", "--max-parallel=1", "q=1..12"]
    _, runs = finish(user, *words, *shell(script))
    assert sorted(int(run["params"]["q"]) for run in runs) == list(range(1, 13))
    completed = [int(run["params"]["q"]) for run in runs if run["state"] == "completed"]
    assert sorted(completed) == [1, 8, 10, 11, 12]


@pytest.mark.parametrize(
    "report",
    [
        'echo "step $step acc $q"',
        '[ -e metrics.csv ] || echo step,acc >metrics.csv; echo "$step,$q" >>metrics.csv',
    ],
    ids=["log", "csv"],
)
def test_a_program_that_heeds_no_warning_is_ended_soon(user, report):
    patterns = r"{step: 'step (\d+)', acc: 'acc (\S+)'}"
    user.configure(f"defaults: {{metrics: {patterns}}}")
    script = f"for step in $(seq $((q == 9 ? 5 : 5000))); do {report}; sleep 0.02; done"
    words = ["--maximize=acc", "--early-stop=2", "--max-parallel=1", "q=9,1"]
    _, (best, poor) = finish(user, *words, *shell(script))
    assert (best["state"], poor["state"]) == ("completed", "stopped")
    assert poor["metrics"]["step"] < 1000


def test_an_attempt_that_repeats_steps_is_not_judged_twice(user):
    script = f"""{STEPS} (( q *= STINT_ATTEMPT ** 4 )); report 1; report 2; report 3
        [[ $STINT_ATTEMPT = 2 || $STINT_RUN_ID = *.1 ]] || exit 75; sleep 0.3"""
    words = ["--minimize=loss", "--early-stop=2", "--max-parallel=1", "q=2,1,3"]
    _, runs = finish(user, *words, *shell(script))
    assert [run["state"] for run in runs] == ["completed", "completed", "stopped"]
    assert [entry["value"] for entry in entries(runs[1], "rung")] == [1]
    assert [len(run["attempts"]) for run in runs] == [1, 2, 1]


def test_no_run_is_stopped_at_the_step_where_runs_end(user):
    script = f"{STEPS} report 2; sleep 0.3"
    words = ["--minimize=loss", "--early-stop=2", "--max-parallel=1", "q=1,2"]
    assert {run["state"] for run in finish(user, *words, *shell(script))[1]} == {"completed"}


def test_a_metric_that_never_appears_ends_the_spending(user):
    words = ["--minimize=val/loss", "--samples=9", "--max-parallel=1", "x=uniform(0,1)"]
    id, runs = finish(user, *words, *shell(f"echo >>~/starts; {BOWL}"), status=1)
    assert (user.home / "starts").read_text() == "\n" * 3
    assert [run["state"] for run in runs] == ["completed"] * 3 + ["failed"] * 6
    for run in runs:
        assert re.search("never reported.* 'val/loss'; the metrics were loss$", run["reason"])
    assert "the metrics were loss" in user.stint("wait", id, status=1).stderr


def test_nothing_new_starts_once_the_budget_is_spent(user):
    words = ["--budget=1s", "--max-parallel=1", "n=1..3"]
    id, runs = finish(user, *words, *shell("[ $n != 1 ] || sleep 1"))
    assert [run["state"] for run in runs] == ["completed", "stopped", "stopped"]
    assert "budget" in runs[2]["reason"]
    user.stint("show", f"{id}.3")
    assert "nothing to resume" in user.stint("resume", id).stderr
    user.stint("resume", id, "--budget=0.5", "--wait")
    assert user.states(id) == ["completed"] * 3


PIPELINE = f"""
tasks:
  prepare: {{run: echo tokens >data}}
  train:
    needs: [prepare]
    run: |
      [[ $STINT_RUN_ID != *.3 ]] || exit 1
      echo "$x" >model; {BOWL}
    params: {{x: "uniform(0,1)", width: 8}}
    minimize: loss
    samples: 5
  eval:
    needs: [train]
    best: 2
    run:
      - sh
      - -c
      - echo $best $x $width $(cat "$0/model" "$STINT_NEEDS_PREPARE/data")
      - "{{train.dir}}"
  export: {{needs: [eval], run: 'echo $x $(cat "$STINT_NEEDS_TRAIN/model")'}}
  top:
    gather: [train]
    best: 3
    run: while read -r dir; do cat "$dir/model"; done <"$STINT_NEEDS_TRAIN"
  all: {{gather: [export, top], run: "true"}}
"""


def best_points(user, id):
    trained = [run for run in user.runs(id) if run["name"] == "train" and run["metrics"]]
    return [run["params"]["x"] for run in sorted(trained, key=lambda run: run["metrics"]["loss"])]


def outputs(user, id, task):
    return [user.output(run["id"]).split() for run in in_order(user, id) if run["name"] == task]


@pytest.mark.slow
def test_later_stages_take_the_best_runs_whatever_became_of_the_others(anywhere):
    user = anywhere
    user.configure(PIPELINE)
    id, runs = finish(user, "all", status=1)
    assert [run["index"] for run in runs if run["state"] != "completed"] == [3]
    a, b, c, _ = best_points(user, id)
    assert outputs(user, id, "eval") == [["1", a, "8", a, "tokens"], ["2", b, "8", b, "tokens"]]
    assert outputs(user, id, "export") == [[a, a], [b, b]]
    assert outputs(user, id, "top") == [[a, b, c]]


def test_extending_a_search_repeats_the_stages_that_take_its_best(user):
    user.configure(PIPELINE)
    id, _ = finish(user, "export", status=1)
    user.stint("extend", id, "--samples=6", "--wait")
    a, b, *others = best_points(user, id)
    assert len(others) == 8 and outputs(user, id, "export")[2:] == [[a, a], [b, b]]


def test_the_best_of_a_grid_may_be_a_run_that_was_taken_over(user):
    user.write("train.sh", BOWL)
    user.configure(
        """
        tasks:
          train: {run: bash train.sh, params: {x: [0.9, 0.4]}, minimize: loss}
          eval: {needs: [train], best: 1, run: [echo], pass_as: flags, params: {k: 1, x: 0}}
        """
    )
    finish(user, "train")
    id, runs = finish(user, "eval", "--skip-done", "x=0.9,0.4,0.7")
    assert [bool(run["attempts"]) for run in runs] == [False, False, True, True]
    assert outputs(user, id, "eval") == [["--k", "1", "--x", "0.4"]]


def test_names_and_log_files_can_follow_a_drawn_parameter(user):
    words = ["--samples=2", "--dir=models/{id}", "--job-name=at-{x}", "-o", "{name}.out", *SEARCH]
    for run in finish(user, *words, *shell(f"echo $x $STINT_NAME; {BOWL}"))[1]:
        x = run["params"]["x"]
        assert (run["name"], run["dir"]) == (f"at-{x}", str(user.project / "models" / run["id"]))
        assert f"{x} at-{x}\n" in (user.project / f"at-{x}.out").read_text()


def test_what_follows_a_stopped_run_is_stopped_too(user):
    user.write("train.sh", f'{STEPS} report 1; [ $q = 1 ] && report 2 || await "$STINT_STOP_FILE"')
    user.configure(
        """
        tasks:
          train: {run: bash train.sh, params: {q: [1, 2]}, minimize: loss, early_stop: 1}
          eval: {needs: [train], run: "true"}
          table: {gather: [eval], run: wc -l <"$STINT_NEEDS_EVAL"}
        """
    )
    id, runs = finish(user, "table", "--max-parallel=1")
    assert [run["state"] for run in runs] == ["completed", "stopped"] * 2 + ["completed"]
    assert outputs(user, id, "table") == [["1"]]


@pytest.mark.parametrize(
    "words, message",
    [
        ("--samples=3 x=uniform(1,0)", "x=uniform(1,0) needs its first bound below its second"),
        ("--samples=3 x=loguniform(0,1)", "needs bounds above 0"),
        ("--samples=3 x=randint(0,1.5)", "takes whole numbers"),
        ("--samples=3 x=uniform(0,inf)", "takes two numbers"),
        ("--samples=3 x=uniform(0)", "takes two numbers"),
        ("--samples=3 x=0,uniform(0,1)", "a distribution in a list"),
        ("--samples=3 x=1", "needs a parameter to draw"),
        ("--samples=3 --zip=a,b a=1,2 b=3,4", "drop zip"),
        ("--samples=3 --sampler=tpe a=1,2", "add minimize or maximize"),
        ("--samples=3 -c {a} a=1,2", "cannot follow 'a'"),
        ("--samples=3 --dir=m/{a} a=1,2", "use {id}"),
        ("--sampler=random a=1,2", "add samples"),
        ("--early-stop=3", "add minimize or maximize"),
        ("--early-stop=0 --minimize=a", "from 1 up"),
        ("--early-stop=epoch: --minimize=a", "epoch:5"),
        ("--early-stop=9,3 --minimize=a", "rising"),
        ("--minimize=a --maximize=a", "'a' as an objective again"),
        ("--minimize=a,b,c --maximize=d,e", "at most 4"),
        ("--minimize=min:", "a metric such as"),
        ("--minimize=a,b --early-stop=3", "several objectives"),
        ("--mean-over=seed seed=1,2", "add minimize or maximize"),
        ("--mean-over=sed --minimize=a seed=1,2", "a list of values for 'sed'"),
        ("--mean-over=s --minimize=a --samples=2 a=1,2 s=randint(0,9)", "same for every point"),
        ("--learn-from=1 --minimize=a a=1,2", "add samples"),
        ("--learn-from=7 --minimize=a --samples=2 a=1,2", "there is no '7'"),
        ("--budget=-1", "a number of hours"),
    ],
)
def test_what_cannot_be_searched_is_refused(user, words, message):
    assert message in user.refused("submit", *words.split(), "--", "true")


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("    best: 2\n", "", "add 'best: N'"),
        ("    minimize: loss\n", "", "one task that has minimize or maximize"),
        ("prepare: {run", "prepare: {params: {x: 1}, run", "task 'prepare' cannot have it too"),
    ],
)
def test_a_pipeline_that_cannot_follow_a_search_is_refused(user, old, new, message):
    user.configure(PIPELINE.replace(old, new))
    assert message in user.refused("submit", "eval")


@pytest.mark.slow
def test_a_closed_search_takes_its_other_jobs_out_of_the_queue(on_cluster):
    user = on_cluster
    words = ["--budget=1s", "--samples=30", "--max-parallel=1", "x=uniform(0,1)"]
    _, runs = finish(user, *words, *shell("sleep 1; echo $x"))
    assert [run["state"] for run in runs] == ["completed"] + ["stopped"] * 29
    wait_until(lambda: not user.command("squeue", "-h").stdout, "an empty queue")
    assert len(list(user.store.rglob("slurm-*.log"))) == 2


@pytest.mark.slow
def test_workers_carry_a_search_and_the_stages_after_it(on_cluster):
    user = on_cluster
    user.configure(PIPELINE + "defaults: {workers: 2}")
    id, _ = finish(user, "export", status=1)
    a, b, *others = best_points(user, id)
    assert len(others) == 2 and outputs(user, id, "export") == [[a, a], [b, b]]


@pytest.mark.slow
@pytest.mark.parametrize(
    "blow", ["preempted", pytest.param("node_failure", marks=pytest.mark.slowest)]
)
def test_the_next_stage_waits_for_a_run_that_goes_on_elsewhere(start_cluster, blow):
    user = start_cluster(PreemptMode="CANCEL")  # So a preempted run goes on in a new job.
    user.write("train.sh", f"echo x=$x; [ $x$STINT_ATTEMPT != 01 ] || exec sleep 600; {BOWL}")
    user.configure(
        """
        tasks:
          train: {run: bash train.sh, params: {x: [0, 1]}, minimize: loss, samples: 2}
          eval: {needs: [train], best: 1, run: echo $x}
        """
    )
    id = user.submit("eval")
    user.await_log(id, "x=0")
    wait_until(lambda: "completed" in user.states(id), "the other run")
    (held,) = [run for run in user.runs(id) if run["params"] == {"x": "0"}]
    if blow == "preempted":
        user.command(*URGENT, "true")
    else:
        user.cluster.kill_node(held["attempts"][0]["hosts"][0])
    user.stint("wait", id)
    assert [attempt["ended_by"] for attempt in user.run(held["id"])["attempts"]] == [blow, "exit"]
    assert outputs(user, id, "eval") == [["0"]]


# Runs 40 and 120 stay until they have been preempted. Each notes its starts.
PREEMPTED = f"""{STEPS} echo "$STINT_RUN_ID $x" >>~/starts
    q=$(awk -v x="$x" 'BEGIN {{ print (x - 0.3) ^ 2 }}')
    n=${{STINT_RUN_ID#*.}}; if [ -e ~/hold$n ]; then touch ~/held$n; exec sleep 600; fi
    report 1; sleep 0.2; [ ! -e "$STINT_STOP_FILE" ] || exit 0; report 3"""


@pytest.mark.slow
@pytest.mark.chaos
def test_one_command_and_a_logout_give_a_search_that_outlives_two_preemptions(on_cluster, request):
    """In workers; the long form has a job for each run."""
    is_long = request.config.getoption("--long")
    packing = ["--max-parallel=8"] if is_long else ["--workers=2", "--slots=4"]
    user = on_cluster
    user.configure("")
    for index in (40, 120):
        (user.home / f"hold{index}").touch()
    words = [*SEARCH, "--samples=200", "--early-stop=1", *packing, *shell(PREEMPTED)]
    id = user.submit(*words, start_new_session=True)
    login = os.readlink(f"/proc/{user.cluster.login.pid}/ns/uts")
    assert login not in map(host_of, user.processes()), "something stays on the login host"

    for index in (40, 120):
        wait_until((user.home / f"held{index}").exists, "a run to preempt", 300)
        user.command(*URGENT, f"rm {user.home}/hold{index}")
    wait_until(lambda: not user.command("squeue", "-h").stdout, "the search to end", 900, pause=1)

    user.stint("wait", id)
    runs = user.runs(id)
    assert Counter(run["state"] for run in runs).keys() == {"completed", "stopped"}
    points = {f"{run['id']} {run['params']['x']}" for run in runs}
    assert set((user.home / "starts").read_text().splitlines()) == points
    assert len({point.split()[1] for point in points}) == 200
    cut = [run["index"] for run in runs for a in run["attempts"] if a["ended_by"] == "preempted"]
    assert {40, 120} <= set(cut), [run["attempts"] for run in runs if run["index"] in (40, 120)]
    assert runs[0]["best"] and abs(float(runs[0]["params"]["x"]) - 0.3) < 0.01


def host_of(pid):
    with contextlib.suppress(OSError):
        return os.readlink(f"/proc/{pid}/ns/uts")
