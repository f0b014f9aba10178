"""Slow commands and runs that wait hold up nothing else, and repeated work costs no more."""

import json

import pytest
from support.ticking import processes_with
from support.waiting import wait_until

GATE = "until [ -e ~/go ]; do sleep 0.05; done"


def test_a_run_that_waits_for_its_needs_holds_up_no_ready_one(user):
    user.configure(
        f"""
        tasks:
          train: {{params: {{n: 1}}, run: '[ $n = 2 ] || {GATE}'}}
          test: {{needs: train, run: 'true'}}
        """
    )
    id = user.submit("test", "n=1,2")
    user.await_states(id, "running", "completed", "pending", "completed")
    user.write(user.home / "go", "")
    assert {run["state"] for run in user.finish(id)} == {"completed"}


def test_a_slow_notice_holds_up_neither_the_next_run_nor_a_cancel(user):
    user.configure("")
    notify = f"touch ~/began-$STINT_RUN_ID; {GATE}; touch ~/told-$STINT_RUN_ID"
    command = ["--", "sh", "-c", "[ {n} = 1 ] || sleep 999"]
    id = user.submit("n=1..4", "--max-parallel=1", "--notify", notify, *command)
    user.await_states(id, "completed", "running", "pending", "pending")
    user.stint("cancel", id)
    assert user.states(id) == ["completed"] + ["cancelled"] * 3
    assert (user.home / "began-1.1").exists() and not list(user.home.glob("told-*"))
    user.write(user.home / "go", "")
    wait_until(lambda: len(list(user.home.glob("told-*"))) == 4, "every notice")


def test_a_slow_drop_caches_command_holds_up_neither_the_warning_nor_a_cancel(anywhere):
    user = anywhere
    user.configure("")
    warn = "--warn=3565s" if user.cluster else "--warn=3599s"
    id = user.submit("--drop-caches", "sleep 987", "--time=60", warn, "--", "true")
    wait_until(lambda: processes_with(user, "sleep\x00987"), "the command")
    wait_until(lambda: user.run(id)["attempts"][0]["warned_at"], "the warning")
    user.stint("cancel", id)
    assert user.states(id) == ["cancelled"]
    wait_until(lambda: not processes_with(user, "sleep\x00987"), "the command to be ended")


@pytest.mark.slow
def test_a_command_that_closes_its_streams_and_hangs_is_given_up(user):
    user.wrap("nvidia-smi", "exec sleep 999 <&- >&- 2>&-")
    user.configure("")
    del user.env["CUDA_VISIBLE_DEVICES"]
    assert "has 0" in user.refused("run", "--gpus=1", "--", "true")
    assert not processes_with(user, "sleep\x00999")


def test_each_trial_adds_the_same_to_the_record(user):
    user.configure("")
    (run,) = user.finish(user.submit("--trials=30", "--", "true"))
    (record,) = user.store.glob("runs/*/records/1/attempt-1.jsonl")
    lines = record.read_text().splitlines()
    events = [line for line in lines if json.loads(line)["event"] == "trial"]
    assert len(events) == 30 and len(events[-1]) < 1.5 * len(events[1])
    (attempt,) = run["attempts"]
    assert [trial["number"] for trial in attempt["trials"]] == list(range(1, 31))
    assert attempt["trial_stats"]["count"] == 30
