"""gc deletes only what it knows to be unneeded."""

import json
import math
import re
import time
from pathlib import Path
import signal

import pytest

SAVE = ["--", "touch", "model"]


def have_models(user, id):
    return [Path(run["dir"], "model").exists() for run in user.runs(id)]


@pytest.mark.parametrize("below", ["", "/tuned"])
@pytest.mark.parametrize("words", [[1], ["1.1-2"], [1, "--forget"], ["--before=0s"]])
def test_a_folder_that_is_or_holds_another_runs_dir_stays(user, below, words):
    user.configure("")
    first, second, _ = [run["dir"] for run in user.finish(user.submit("n=1..3", *SAVE))]
    user.stint("run", "--dir", first + below, "--", "touch", "better")
    said = user.stint("gc", *words)
    assert "run 1.1 stay" in said.stderr and "1.1" not in said.stdout
    assert Path(first + below, "better").exists() and not Path(second).exists()


def test_a_copy_of_a_named_folder_is_no_reason_to_stay(user):
    user.configure("")
    user.stint("run", "--dir", user.home / "named", *SAVE)
    user.stint("run", "--", "cp", "-r", user.home / "named", "copy")
    user.stint("gc", 2)
    assert not Path(user.run(2)["dir"]).exists() and have_models(user, 1) == [True]


def test_a_search_remembers_its_points_and_its_budget(user):
    user.configure("")
    search = ["--samples=2", "--max-parallel=1", "x=a,b,c,d", "--minimize=loss", "--sample-seed=1"]
    script = 'touch model; echo \'{"loss": 1}\' >>"$STINT_METRICS_FILE"'
    user.finish(user.submit(*search, "--", "bash", "-c", script))
    user.finish(user.submit("--budget=1s", "--max-parallel=1", "n=1,2", "--", "sleep", "1"))
    user.stint("gc", 1, 2)
    assert have_models(user, 1) == [False] * 2

    user.stint("extend", 1, "--samples=2", "--wait")
    (study,) = user.store.glob("runs/1-*/records/study-1")
    assert {json.loads(path.read_text())["run"] for path in study.glob("*.json")} == {1, 2, 3, 4}
    user.stint("extend", 2, "n=3", "--wait")
    user.stint("resume", 2, "--budget=1s", "--wait")
    assert user.states(2) == ["completed", "stopped", "stopped"]

    user.stint("gc", 1, 2, "--forget")
    assert list(user.store.glob("runs/*")) == []


def test_an_age_says_whether_it_is_minutes_or_months(user):
    user.configure("")
    user.stint("run", *SAVE)
    plan = user.store / "submissions/0/1/plan.jsonl"
    head = json.loads(plan.read_text())
    plan.write_text(json.dumps({**head, "time": head["time"] - 100 * 86400}) + "\n")
    for words in (["gc", "--before=6m"], ["ls", "--since=6M"], ["gc", "--grace=6m"]):
        assert "write 6min or 6mo" in user.refused(*words)
    for age, is_older in {"6min": True, "1h30m": True, "3mo": True, "4mo": False}.items():
        assert bool(user.json("ls", "--before", age)) == is_older
    user.stint("gc", "--grace=10min")


def test_a_run_is_as_old_as_its_end(user):
    user.configure("")
    user.stint("run", "n=1", *SAVE)
    between = math.ceil(time.time())
    time.sleep(between - time.time())
    user.stint("extend", 1, "n=2", "--wait")
    user.stint("gc", "--before", time.strftime("%F %T", time.localtime(between)))
    assert have_models(user, 1) == [False, True]


@pytest.mark.parametrize("naming", [[1, 2], ["--tag=paper"]])
def test_a_tagged_run_stays_unless_its_id_or_tag_is_named(user, naming):
    user.configure("")
    user.stint("run", "n=1,2", *SAVE)
    user.stint("run", "--tag=paper", *SAVE)
    user.stint("tag", "1.2", "paper")
    said = user.stint("gc", "--before=0s")
    assert len(re.findall("1 tagged run, which gc keeps", said.stderr)) == 2
    user.stint("gc", "--state=completed", "--forget", status=1)
    assert have_models(user, 1) + have_models(user, 2) == [False, True, True]
    user.stint("gc", "--before=0s", *naming)
    assert have_models(user, 1) + have_models(user, 2) == [False] * 3


def test_a_run_whose_tags_are_damaged_may_have_one(user):
    user.configure("")
    user.stint("run", *SAVE)
    user.stint("tag", 1, "paper")
    (user.store / "submissions/0/1/labels-1.jsonl").write_text("")
    assert user.json("gc", "--before=0s")["runs"] == []


def test_a_filter_leaves_a_run_that_a_later_submission_reuses(user):
    user.configure("tasks: {make: {run: touch model}, use: {needs: [make], run: 'true'}}")
    user.stint("run", "make")
    user.stint("run", "use", "--from=1", "--tag=paper")
    assert "submission 2 reuses run 1.1" in user.stint("gc", "--before=0s", status=1).stderr
    assert have_models(user, 1) == [True]
    assert "warning" in user.stint("gc", 1).stderr and have_models(user, 1) == [False]


def test_a_command_that_missed_a_gc_does_not_wipe_those_runs_from_the_history(user):
    user.configure("")
    script = 'until [ -e "$HOME/go-$n" ]; do sleep 0.1; done'
    id = user.submit("n=1,2", "--", "sh", "-c", script)
    user.await_states(f"{id}.1", "running")
    follower = user.start("stint", "logs", "--follow", id)
    assert "attempt 1" in follower.stdout.readline()
    follower.send_signal(signal.SIGSTOP)
    user.write(user.home / "go-1", "")
    user.await_states(f"{id}.1", "completed")
    user.stint("gc", f"{id}.1")
    user.write(user.home / "go-2", "")
    user.await_states(f"{id}.2", "completed")
    follower.send_signal(signal.SIGCONT)
    follower.communicate()
    assert user.states(id) == ["completed"] * 2
