"""Using the runs that have ended: the best one, a shell in its folder, and going on from it."""

import csv
import os

import pytest

REPORT = 'echo "$x" >model; echo "{\\"loss\\": $x}" >>"$STINT_METRICS_FILE"; [ "$x" != 0 ]'
SWEEP = ["x=3,0,1,2", "--minimize=loss", "--", "sh", "-c", REPORT]


def test_best_is_the_first_that_completed_wherever_an_id_goes(user):
    user.configure("")
    user.finish(user.submit(*SWEEP))
    assert user.run("1.best")["id"] == "1.3"
    assert user.stint("path", "1.best").stdout.strip() == user.run("1.3")["dir"]
    user.stint("tag", "1.1", "1.best", "paper")
    assert {run["id"] for run in user.runs(1) if run["tags"] == ["paper"]} == {"1.1", "1.3"}
    user.stint("fetch", "1.best", "--to", user.home / "got")
    assert (user.home / "got/model").read_text() == "1\n"
    user.stint("rerun", "1.best", "--wait")
    assert user.run(2)["params"] == {"x": "1"}


def test_there_is_no_best_without_a_metric_or_a_value(user):
    user.finish(user.submit("x=1,2", "--", "true"))
    user.finish(user.submit("x=0", *SWEEP[1:]))
    assert "has no minimize or maximize" in user.refused("show", "1.best")
    assert "has completed with a value" in user.refused("gc", "2.best")


TRAINER = """
    import json, os, sys
    step = int(open("ckpt").read()) if os.path.exists("ckpt") else 0
    os.path.islink("code") or os.symlink("train.py", "code")  # As W&B does.
    for step in range(step + 1, 6):
        with open(os.environ["STINT_METRICS_FILE"], "a") as file:
            print(json.dumps({"step": step, "loss": int(sys.argv[1]) / step}), file=file)
        assert step < 4 or sys.argv[1] == "2" or FIXED, "a bug"
        print(step, file=open("ckpt", "w"))
        print(f"{sys.argv[1]}:{step}:{FIXED}")
"""
TRAIN = ["x=1,2,3", "--minimize=loss", "--", "python3", "train.py", "{x}"]


def write_trainer(user, fixed):
    user.write("train.py", TRAINER.replace("FIXED", str(fixed)))


def test_the_steps_in_a_log_that_is_carried_over_are_those_of_the_code_that_made_them(user):
    script = """
        [ -e summary.csv ] || echo epoch,loss >summary.csv
        for n in EPOCHS; do echo $n,0.$n >>summary.csv; done; exit $((n == 2))
    """
    user.configure("tasks: {train: {run: sh train.sh, minimize: 'min:loss'}}")
    user.write("train.sh", script.replace("EPOCHS", "1 2"))
    user.stint("run", "train", status=1)
    user.write("train.sh", script.replace("EPOCHS", "3 4"))
    user.stint("rerun", 1, "--new-code", "--continue", "--wait")
    lineage = user.json("show", 2)[0]["lineage"]
    assert [(part["first"], part["last"]) for part in lineage] == [(1, 2), (3, 4)]
    whole = user.stint("metrics", 2, "--csv")
    assert whole.stdout.count(",loss,") == 4 and not whole.stderr
    assert "start over" not in user.stint("show", 2).stdout
    user.stint("rerun", 1, "--continue", "--wait", status=1)
    assert "its steps start over" in user.stint("show", 3).stdout


def mend_and_continue(user, id, new):
    """The advice is followed as it is printed."""
    advice = user.stint("show", id).stdout.split("after a fix, stint ")[1].split(";")[0]
    assert advice == f"rerun {id}.1,3 --new-code --continue"
    write_trainer(user, True)
    user.stint(*advice.split(), "--wait")
    assert [user.output(f"{new}.{index}") for index in (1, 2)] == [
        f"{x}:4:True\n{x}:5:True\n" for x in (1, 3)
    ]
    old, own = user.json("show", f"{new}.2")[0]["lineage"]
    steps = [(part["id"], part["first"], part["last"]) for part in (old, own)]
    assert steps == [(f"{id}.3", 1, 4), (f"{new}.2", 4, 5)] and old["code"] != own["code"]
    assert f"run {id}.3, step 1 to 4: {old['code']}" in user.stint("show", f"{new}.2").stdout
    write_trainer(user, "later")
    look = "cat ckpt; grep -c True train.py; echo $x"
    assert user.stint("shell", f"{new}.best", "--", "sh", "-c", look).stdout == "5\n2\n1\n"


def test_a_crashed_run_goes_on_with_mended_code(anywhere):
    anywhere.configure("")
    write_trainer(anywhere, False)
    anywhere.finish(anywhere.submit(*TRAIN))
    mend_and_continue(anywhere, 1, 2)


def test_a_crashed_run_goes_on_in_workers(on_cluster):
    on_cluster.configure("defaults: {workers: 1}")
    write_trainer(on_cluster, False)
    on_cluster.finish(on_cluster.submit(*TRAIN))
    mend_and_continue(on_cluster, 1, 2)


def test_a_crashed_run_goes_on_over_ssh(me, box):
    write_trainer(me, False)
    me.stint("run", *TRAIN, status=1)
    mend_and_continue(me, "box:1", "box:2")
    me.write("../other/stint.yaml", "")
    assert "not sent from this" in me.refused("rerun", "box:1", "--new-code", cwd=me.home / "other")


def test_new_code_never_hides_a_file_that_the_run_has_changed(user):
    user.configure("tasks: {t: 'cat state; echo $STINT_RUN_ID >state'}")
    user.write("state", "first\n")
    user.stint("run", "t")
    user.write("other", "")
    assert user.stint("rerun", 1, "--new-code", "--continue", "--wait").stdout == "1.1\n"
    user.write("state", "second\n")
    assert "state has changed both" in user.refused("rerun", 1, "--new-code", "--continue")
    user.configure("tasks: {t: 'echo mended'}")
    done = user.stint("rerun", 1, "--new-code", "--wait")
    assert done.stdout == "second\n" and "settings have another run" in done.stderr
    assert user.stint("rerun", 1, "--wait").stdout == "first\n"


@pytest.mark.parametrize(
    "words",
    [
        ["x=0,1,2", "y=a,b"],
        ["x=0,1,0", "y=a,b,c", "--zip=x,y"],
        ["--settings={cases: [{x: 0, y: a}, {x: 1}, {x: 0}]}", "z=1,2"],
        ["x=0,1", "y=uniform(0,1)", "--samples=9", "--sample-seed=1", "--minimize=loss"],
    ],
)
def test_rerun_takes_exactly_the_chosen_runs(user, words):
    user.configure("")
    runs = user.finish(user.submit(*words, "--", "sh", "-c", REPORT))
    failed = [run for run in runs if run["state"] == "failed"]
    user.stint("resume", 1, "--state=failed", "--env=ADDED=later", "--wait", status=1)
    user.stint("rerun", 1, "--state=failed", "--continue", "--wait", status=1)
    again = user.json("show", 2)
    assert 1 < len(failed) < len(runs) and again[0]["settings"]["env"] == {"ADDED": "later"}
    assert [(new["params"], new["continues"]) for new in again] == [
        (old["params"], old["id"]) for old in failed
    ]


def test_rerun_takes_some_listed_jobs(user):
    user.configure("")
    user.write("jobs", "echo a\necho b >made; exit 1\necho c\ncat made || exit 2\n")
    user.finish(user.submit("--commands=jobs"))
    runs = user.finish(int(user.stint("rerun", 1, "--state=failed", "--continue").stdout))
    assert [(run["continues"], run["exit_code"]) for run in runs] == [("1.2", 1), ("1.4", 2)]


PIPELINE = """
tasks:
  prepare: {run: echo $size >tokens, params: {size: 5}}
  train: {needs: prepare, run: sh train.sh, params: {x: 1}, minimize: loss}
  sample: {needs: train, run: 'echo $x $(cat "$STINT_NEEDS_TRAIN/model")'}
"""


def reused(user, id):
    return [run["reuses"] for run in sorted(user.runs(id), key=lambda run: run["index"])]


def test_from_takes_the_named_runs_and_never_picks_one_itself(user):
    user.configure(PIPELINE)
    user.write("train.sh", REPORT)
    user.stint("run", "train", "x=3,0.5,1,0", "size=7", status=1)
    assert "with different x" in user.refused("run", "sample", "size=7", "--from=1")
    assert user.stint("run", "sample", "--from=1.best").stdout.endswith("] 0.5 0.5\n")
    assert reused(user, 2) == ["1.1", "1.3", None]
    user.stint("run", "sample", "--from=1.2,4")
    assert reused(user, 3) == ["1.1", "1.2", "1.4", None, None]
    assert "has x=3" in user.refused("run", "sample", "x=1", "--from=1.2")
    assert "has not completed" in user.refused("run", "sample", "--from=1.5")
    user.stint("run", "train", "x=uniform(1,2)", "--samples=3")
    drawn = user.run("4.best")["params"]["x"]
    assert user.stint("run", "sample", "--from=4.best").stdout.endswith(f"] {drawn} {drawn}\n")


def test_mending_a_stage_redoes_only_what_depends_on_it(user):
    user.configure(PIPELINE)
    user.write("train.sh", REPORT)
    user.stint("run", "sample", "x=1,0", status=1)
    assert "run 1.3 is failed; name it too" in user.refused("rerun", "1.2")
    user.write("train.sh", "echo mended >>model")
    user.stint("rerun", 1, "--state=failed", "--new-code", "--continue", "--wait")
    assert reused(user, 2) == ["1.1", "1.2", None, "1.4", None]
    assert user.output("2.5") == "0 0 mended\n"


def test_a_shell_leaves_the_runs_history_as_it_was(user):
    user.configure("defaults: {env: {RATE: 'at {x}'}, setup: [export READY=yes]}")
    user.finish(user.submit(*SWEEP))
    before = user.json("report", 1)["runs"], user.logs(1)
    script = f"echo $RATE $READY; pwd; x=9; {REPORT}; exit 3"
    done = user.stint("shell", "1.best", "--", "sh", "-c", script, status=3)
    assert done.stdout == f"at 1 yes\n{os.path.realpath(user.run('1.3')['dir'])}\n"
    assert (user.json("report", 1)["runs"], user.logs(1)) == before
    assert "name it" in user.refused("shell", 1)
    assert "cannot change" in user.refused("shell", "1.1", "x=5")
    user.stint("gc", "1.1")
    assert "has no folder" in user.refused("shell", "1.1")


def test_a_command_in_a_runs_shell_can_name_its_parameters(user):
    user.configure("")
    user.stint("run", "n-embd=8", "name=a 'b $(false)", "--pass-as=flags", "--", "true")
    assert user.stint("shell", 1, "--", "echo", "{n-embd}", "{other}").stdout == "8 {other}\n"
    said = user.stint("shell", 1, "--", "sh", "-c", "echo {name}").stdout
    assert said == "a 'b $(false)\n"


def test_what_judges_one_submission_is_shown_for_those_beside_it(user):
    user.configure("")
    user.stint("run", "x=3,2", "--minimize=min:loss", "--", "sh", "-c", REPORT)
    user.stint("run", "x=1", "--", "sh", "-c", REPORT)
    rows = csv.DictReader(user.stint("ls", 1, 2, "--csv").stdout.splitlines())
    assert sorted(row["min:loss"] for row in rows) == ["1", "2", "3"]
    assert user.run("1.best")["id"] == "1.2"
