"""Every store in tests/stores was written by a release, and must open whole. Never edit one."""

import json
import shutil
from pathlib import Path

import pytest
from support.keep_store import PLACE, STORES, account_of


def assert_holds(now, then, where="account"):
    """A later version may add keys, and nothing else."""
    if isinstance(then, dict):
        for key in then:
            assert_holds(now[key], then[key], f"{where}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for number, pair in enumerate(zip(now, then)):
            assert_holds(*pair, f"{where}.{number}")
    else:
        assert now == then, where


@pytest.fixture(params=sorted(path.name for path in STORES.iterdir()))
def account(request, user):
    user.env["STINT_HOME"] = str(user.home / "store")
    shutil.copytree(STORES / request.param / "store", user.home / "store")
    for plan in user.home.glob("store/submissions/*/*/plan.jsonl"):
        plan.write_text(plan.read_text().replace(PLACE, str(user.home)))
    text = (STORES / request.param / "account.json").read_text()
    return json.loads(text.replace(f'"{PLACE}/store/runs', f'"{user.home}/store/runs'))


def test_an_old_store_says_what_it_said(user, account):
    assert_holds(account_of(user), account)
    for id in account:
        user.stint("show", id)
        user.stint("report", id, "-o", "report.html")


def test_its_states_follow_from_the_jobs_own_records_too(user, account):
    for id in ("1", "2", "4", "5", "6"):
        (user.home / f"store/submissions/0/{id}/results.jsonl").unlink()
        for run, then in zip(user.runs(id), account[id]["runs"]):
            assert_holds(run["attempts"], then["attempts"])


def test_its_code_can_be_restored_and_run_again(user, account):
    user.stint("restore", 1, "old")
    assert "STINT_NEEDS_TRAIN" in (user.project / "old/stint.yaml").read_text()
    user.stint("rerun", 1, "n=2", "-P", "local", "--wait")
    assert Path(user.run(f"{len(account) + 1}.1")["dir"], "model").read_text() == "2\n"
    user.stint("resume", "5", "--time=20s", status=0)
    user.await_states(5, "running")


def test_it_can_be_tagged_filtered_compared_and_ranked(user, account):
    user.stint("tag", 1, "2.1", "kept", "--note", "from the release")
    assert [row["id"] for row in user.json("ls", "--tag", "kept")] == [1, 2]
    assert user.stint("path", "--tag", "kept", "--best", "min:loss").stdout == (
        account["1"]["runs"][0]["dir"] + "\n"
    )
    assert len(user.json("report", *account)["submissions"]) == len(account)
    assert user.json("ls", *list(account)[:7], "--sort", "max:loss")[0]["id"] == "1.3"
    assert user.json("gc", "--tag", "kept", "--state", "failed")["runs"][0] == "1.3"
    labels = {"tags": ["kept"], "note": "from the release"}
    assert_holds(user.runs(1), [{**run, **labels} for run in account["1"]["runs"]])


def test_its_runs_can_be_extended_continued_and_steered(user, account, request):
    for command in (["hold"], ["release"], ["update", "--time=1h"]):
        assert user.json(*command, *account) == []
    assert user.stint("extend", 2, "n=3,4", "--wait").stdout == "2.2\n"
    assert_holds(user.runs(2)[:1], account["2"]["runs"])
    assert user.json("ls")[1]["runs"] == 2

    Path(account["1"]["runs"][3]["dir"]).mkdir(exist_ok=True)  # git keeps no empty folder.
    # Before format 3, nothing shows what a run had of the files that are not frozen.
    said = user.stint("rerun", 1, "n=1", "-P", "local", "--skip-done", "--wait").stderr
    if request.node.callspec.params["account"] in ("format-1", "format-2"):
        assert "0 of" in said and "taking over" not in said
    else:
        assert "2 of 2 runs are done already" in said
    user.stint("rerun", "2.1", "--continue", "n=3", "--wait", status=None)
    assert Path(user.run(len(account) + 2)["dir"], "model").read_text() == "3\n"


@pytest.mark.parametrize("account", ["format-1"], indirect=True)
def test_an_old_scripts_header_still_says_where_its_output_goes(user, account):
    (plan,) = [p for p in user.home.glob("store/*/0/*/plan.jsonl") if '"script"' in p.read_text()]
    head = json.loads(plan.read_text())
    script = head["stages"][0]["task"]["script"]
    script.update(output="task-%a.txt", text="#!/bin/sh\necho $SLURM_ARRAY_TASK_STEP\n")
    written = json.dumps(head) + "\n"
    plan.write_text(written)
    user.stint("rerun", plan.parent.name, "-P", "local", "--wait")
    assert (user.project / "task-5.txt").read_text() == "1\n"
    assert plan.read_text() == written


@pytest.mark.parametrize("account", ["format-2"], indirect=True)
def test_a_job_that_an_old_run_had_in_reserve_is_still_its_own(user, account):
    (record,) = user.home.glob("store/runs/1-*/records/2/attempt-1.jsonl")
    reserve = '{"event":"reserve","reserve_job_id":"77","reserve_token":"t"}\n'
    written = record.read_text() + reserve
    record.write_text(written)
    (user.home / "store/submissions/0/1/results.jsonl").unlink()
    assert [run["id"] for run in user.json("ls", "--job", 77)] == ["1.2"]
    assert record.read_text() == written


def test_a_live_submission_of_an_earlier_format_is_not_steered(user):
    id = user.submit("--max-parallel=1", "n=1,2", "--", "sleep", "999")
    user.await_states(id, "running", "pending")
    plan = user.store / f"submissions/0/{id}/plan.jsonl"
    plan.write_text(plan.read_text().replace('"format":3', '"format":2'))
    assert "let it end first" in user.refused("hold", id)
    user.stint("cancel", id)
    user.await_states(id, "cancelled", "cancelled")
