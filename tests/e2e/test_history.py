"""The commands that read, repeat and clean up the history."""

import json
import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent.parent


@pytest.fixture
def swept(user):
    user.write("train.sh", 'echo "v1 $lr $*"; echo "$lr" >result; [ "$lr" != 2 ] || exit 3')
    user.configure("tasks: {train: {help: Train it, run: sh train.sh, params: {lr: 1}, time: 1h}}")
    user.stint("run", "train", "lr=1..3", status=1)
    return user


def test_ls_prints_the_promised_json(swept):
    (submission,) = swept.json("ls")
    assert {state: n for state, n in submission["counts"].items() if n} == {
        "completed": 2,
        "failed": 1,
    }
    run = swept.run("1.2")
    expected = {"id": "1.2", "submission": 1, "index": 2, "name": "train", "state": "failed"}
    expected |= {"exit_code": 3, "reason": "exited 3", "params": {"lr": "2"}, "metrics": {}}
    assert {key: run[key] for key in expected} == expected
    (attempt,) = run["attempts"]
    assert run["failure"] == {
        "rank": 0,
        "host": attempt["hosts"][0],
        "exit_code": 3,
        "signal": None,
    }
    assert Path(run["dir"], "result").read_text() == "2\n"


def test_ls_shows_the_latest_and_searches_everything(swept):
    for _ in range(21):
        swept.stint("submit", "--", "true")
    swept.stint("wait", *range(2, 23))
    assert [s["id"] for s in swept.json("ls")] == list(range(3, 23))
    assert len(swept.json("ls", "--all")) == 22
    for search in (["--state", "failed,lost"], ["--grep", "lr=2"], ["--grep", "TRAIN.SH"]):
        assert [s["id"] for s in swept.json("ls", *search)] == [1]
    assert [run["id"] for run in swept.json("ls", 1, "--state", "failed")] == ["1.2"]


def test_reading_defaults_to_this_projects_latest(swept):
    swept.write("../other/stint.yaml", "")
    swept.stint("run", "--", "echo", "other", cwd="../other")
    assert swept.json("show")[0]["id"] == "1.1"
    assert swept.stint("logs", "--stdout", cwd="../other").stdout == "other\n"


@pytest.mark.parametrize(
    "words, message",
    [
        ("cancel", "needs an id"),
        ("show 9", "no submission 9"),
        ("show 1.4", "has 3"),
        ("logs abc", "not an id"),
        ("logs 1.1 --attempt 2", "has had 1"),
        ("show --job 77", "no run in the history"),
        ("resume 1 lr=5", "use rerun"),
        ("rerun 1 --ref main", "add --new-code"),
        ("restore 1 .", "not an empty folder"),
    ],
)
def test_a_bad_id_or_option_is_explained(swept, words, message):
    assert message in swept.refused(*words.split())


def test_logs_name_their_runs_and_can_be_followed_or_read_as_json(swept):
    assert "[1.3] v1 3 \n" in swept.logs(1)
    assert swept.logs("1.1", "-f").splitlines()[1] == "v1 1 "
    assert {
        "run": "1.2",
        "attempt": 1,
        "rank": 0,
        "stream": "stdout",
        "text": "v1 2 ",
    } in swept.json("logs", 1)


def test_resume_carries_on_only_what_did_not_complete(swept):
    swept.stint("resume", 1)
    assert [len(run["attempts"]) for run in swept.finish(1)] == [1, 2, 1]
    assert swept.output("1.2", "--attempt", "2") == "v1 2 \n"


def test_rerun_keeps_code_and_settings_and_takes_overrides(swept):
    swept.write("train.sh", "echo v2")
    swept.configure("this is no longer valid")
    assert swept.stint("rerun", "1.3", "--wait").stdout == "v1 3 \n"
    assert swept.stint("rerun", 1, "lr=9", "-t", "2h", "--wait", "--", "x").stdout == "v1 9 x\n"
    assert swept.stint("rerun", 1).stdout == "4\n"
    assert [run["params"]["lr"] for run in swept.finish(4)] == ["1", "2", "3"]
    assert swept.json("diff", "1.1", 3)["files"] == []
    assert "time: 1h -> 2h\n" in swept.stint("diff", "1.1", 3).stdout


def test_diff_compares_with_today(swept):
    assert swept.json("diff", 1) == {"settings": [], "files": []}
    swept.write("train.sh", "echo v2\n")
    swept.write("new", "")
    swept.configure((swept.project / "stint.yaml").read_text().replace("1h", "3h"))
    changes = swept.json("diff", 1)
    assert changes["settings"] == [{"setting": "time", "before": "1h", "after": "3h"}]
    assert [(f["path"], f["change"]) for f in changes["files"]] == [
        ("new", "added"),
        ("stint.yaml", "changed"),
        ("train.sh", "changed"),
    ]
    assert "\n+echo v2\n" in swept.stint("diff").stdout


def test_restore_writes_the_frozen_code(swept):
    original = (swept.project / "train.sh").read_text()
    swept.write("train.sh", "")
    swept.stint("restore", 1, "../old")
    assert (swept.home / "old/train.sh").read_text() == original


def test_tasks_lists_descriptions(swept):
    assert re.search(r"train +Train it +lr=1", swept.stint("tasks").stdout)


def test_history_outlives_a_purge_of_the_runs(swept):
    before = swept.runs(1)
    shutil.rmtree(swept.store / "runs")
    assert swept.runs(1) == before
    swept.stint("resume", 1)
    runs = swept.finish(1)
    assert [[a["number"] for a in run["attempts"]] for run in runs] == [[1], [1, 2], [1]]


def test_gc_frees_only_what_nothing_refers_to(swept):
    swept.write("train.sh", "echo v2")
    swept.stint("run", "train")
    stored = set(swept.store.glob("objects/*/*"))
    swept.stint("gc", "--grace", "0")
    assert set(swept.store.glob("objects/*/*")) == stored
    assert Path(swept.run("1.1")["dir"], "result").exists()

    swept.stint("gc", "--forget", 2)
    assert set(swept.store.glob("objects/*/*")) == stored
    swept.stint("gc", "--grace", "0")
    assert len(stored - set(swept.store.glob("objects/*/*"))) == 1
    assert swept.stint("rerun", "1.1", "--wait").stdout == "v1 1 \n"
    assert swept.stint("run", "train").stdout == "v2\n"
    assert [s["id"] for s in swept.json("ls")] == [1, 3, 4]


def test_gc_deletes_a_runs_files_only_when_told_which(swept):
    folders = [Path(run["dir"]) for run in swept.runs(1)]
    assert swept.json("gc", "1.2", "--dry-run")["bytes"] > 0 and folders[1].exists()
    swept.stint("gc", "1.2")
    assert [folder.exists() for folder in folders] == [True, False, True]
    assert swept.states(1) == ["completed", "failed", "completed"]
    assert "has not ended" in swept.refused("gc", swept.submit("--", "sleep", "999"))


@pytest.mark.parametrize("damage", [b"", b"\0" * 300, b'{"format":1,"stages":[{}]', b"[1]\n"])
@pytest.mark.parametrize("name", ["plan", "journal-1", "results"])
def test_one_damaged_record_never_hides_the_rest(swept, name, damage):
    swept.stint("run", "--", "true")
    (swept.store / f"submissions/0/1/{name}.jsonl").write_bytes(damage)
    listing = swept.stint("ls", "--json")
    assert json.loads(listing.stdout)[-1]["counts"]["completed"] == 1
    if name == "plan":
        assert "submission 1: its plan is damaged" in listing.stderr
    else:
        assert swept.states(1) == ["completed", "failed", "completed"]
    assert swept.submit("--", "true") == 3


def test_a_store_from_a_newer_stint_is_named_as_such(swept):
    plan = swept.store / "submissions/0/1/plan.jsonl"
    plan.write_text(plan.read_text().replace('"format":3', '"format":99'))
    assert "newer stint" in swept.stint("show", 1, status=125).stderr


def test_no_inherited_value_is_written_and_no_one_else_can_write(anywhere):
    anywhere.configure("defaults: {env: {KEY: $TOKEN}, setup: 'true'}")
    run = 'umask 0; stint run -- sh -c \'[ "$KEY" = "$TOKEN" ]\''
    anywhere.command("sh", "-c", run, env={"TOKEN": "hunter2-secret"})
    for path in anywhere.store.rglob("*"):
        assert not path.stat().st_mode & 0o022, path
        assert path.is_dir() or b"hunter2-secret" not in path.read_bytes()
