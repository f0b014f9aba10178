"""hold, release and update, and cancel and resume by state."""

import re

import pytest
from support.cluster import with_cluster
from support.counting import queued_jobs
from support.waiting import wait_until
from support.workers import HOLD, await_running, marking, marks, release

PIPELINE = """
tasks:
  first:
    run: 'until [ -e ~/go ]; do sleep 0.1; done; echo $OMP_NUM_THREADS'
    params: {n: [1, 2]}
  second: {needs: first, run: 'echo $OMP_NUM_THREADS'}
"""


@pytest.fixture(params=["local", with_cluster("arrays"), with_cluster("workers")])
def place(request):
    """A user, and the flags by which runs go one at a time."""
    user = request.getfixturevalue("user" if request.param == "local" else "on_cluster")
    return user, "--workers=1" if request.param == "workers" else "--max-parallel=1"


def ids(runs):
    return [run["id"] for run in runs]


def test_a_held_run_waits_while_others_pass_it(place):
    user, one_at_a_time = place
    id = user.submit(one_at_a_time, "n=1..3", *marking(user, HOLD))
    await_running(user, id, 1)
    assert "but not the 1 running" in user.stint("hold", f"{id}.1-2").stderr
    release(user)
    user.await_states(id, "completed", "pending", "completed")
    if "workers" in one_at_a_time:
        wait_until(lambda: not queued_jobs(user), "the worker to leave")
    held = user.run(f"{id}.2")
    assert held["held"] and held["reason"] == f"held until 'stint release {id}'"
    assert sorted(marks(user)) == [1, 3]

    assert ids(user.json("release", id)) == [f"{id}.2"]
    assert {run["state"] for run in user.finish(id)} == {"completed"}
    assert sorted(marks(user)) == [1, 2, 3]
    assert "nothing of submission 1 is held" in user.stint("release", id).stderr


def test_an_update_reaches_the_runs_that_wait_and_keeps_a_hold(place):
    user, one_at_a_time = place
    script = f"{HOLD}; echo $OMP_NUM_THREADS $A"
    id = user.submit(one_at_a_time, "-c1", "n=1..3", *marking(user, script))
    await_running(user, id, 1)
    user.stint("hold", f"{id}.3")
    assert ids(user.json("update", id, "-e", "A=a")) == [f"{id}.2", f"{id}.3"]
    user.stint("update", id, "-c2")
    release(user)
    user.await_states(id, "completed", "completed", "pending")
    user.stint("release", id)
    user.finish(id)
    assert [user.output(f"{id}.{n}") for n in "123"] == ["1\n", "2 a\n", "2 a\n"]
    assert sorted(marks(user)) == [1, 2, 3]
    if user.cluster:
        wait_until(lambda: not queued_jobs(user), "the old jobs to be gone")


def test_what_needs_a_held_or_updated_run_still_follows_it(place):
    user, one_at_a_time = place
    user.configure(PIPELINE + ("defaults: {workers: 1}" if "workers" in one_at_a_time else ""))
    id = user.submit("second", one_at_a_time, "-c1")
    wait_until(lambda: "running" in user.states(id), "a run to start")
    waiting = 1 + user.states(id).index("pending")
    user.stint("hold", f"{id}.{waiting}")
    user.stint("update", f"{id}.{waiting}", "-c2")
    release(user)
    wait_until(lambda: user.states(id).count("completed") == 2, "the others to complete")
    if "workers" in one_at_a_time:
        wait_until(lambda: not queued_jobs(user), "the worker to leave")
    assert user.states(id).count("pending") == 2
    user.stint("release", id)
    assert {run["state"] for run in user.finish(id)} == {"completed"}
    assert [user.output(f"{id}.{n}") for n in (waiting, waiting + 2)] == ["2\n", "1\n"]


def test_slurm_jobs_keep_their_place_where_scontrol_can_change_them(on_cluster):
    user = on_cluster
    id = user.submit("--max-parallel=1", "-t10", "n=1..4", *marking(user, HOLD))
    await_running(user, id, 1)
    before = [run["job_id"] for run in user.runs(id)]
    user.stint("update", f"{id}.2,4", "-t20", "--mem=50M")
    user.stint("update", id, "--max-parallel=3")
    await_running(user, id, 2)
    assert [run["job_id"] for run in user.runs(id)] == before
    shown = [user.command("scontrol", "show", "job", job).stdout for job in before]
    assert [re.search(r"TimeLimit=00:(\d+)", text)[1] for text in shown] == ["10", "20", "10", "20"]
    assert "MinMemoryNode=50M" in shown[3]


def test_an_update_that_cannot_work_changes_nothing(place):
    user, one_at_a_time = place
    id = user.submit(one_at_a_time, "n=1,2", *marking(user, HOLD))
    await_running(user, id, 1)
    assert "give the settings" in user.refused("update", id)
    assert "use extend or rerun" in user.refused("update", id, "n=3")
    assert re.search("needs 99 GPUs|nothing was changed", user.refused("update", id, "--gpus=99"))
    release(user)
    assert {run["state"] for run in user.finish(id)} == {"completed"}


def test_a_held_run_can_be_cancelled_and_resume_ends_the_hold(place):
    user, one_at_a_time = place
    id = user.submit(one_at_a_time, "n=1,2", *marking(user, HOLD))
    await_running(user, id, 1)
    user.stint("hold", id)
    user.stint("cancel", id, "--state=pending")
    assert user.states(id) == ["running", "cancelled"]
    release(user)
    user.stint("resume", id)
    assert {run["state"] for run in user.finish(id)} == {"completed"}


def test_resume_takes_only_the_states_that_are_named(user):
    script = f'[ $n != 1 ] || [ -e "$HOME/go" ] || exit 3; {HOLD}'
    id = user.submit("n=1,2", *marking(user, script))
    user.await_states(id, "failed", "running")
    assert "no run of submission 1 is pending" in user.stint("cancel", id, "--state=pending").stderr
    user.stint("cancel", id, "--state=running,pending")
    release(user)
    assert "is not a state" in user.refused("resume", id, "--state=faild")
    assert "--state is empty" in user.refused("cancel", id, "--state=")
    user.stint("resume", id, "--state=failed", "--wait")
    assert user.states(id) == ["completed", "cancelled"]


def test_workers_take_the_runs_that_are_added_while_they_work_and_after(on_cluster):
    user = on_cluster
    id = user.submit("--workers=2", "n=1,2", *marking(user, HOLD))
    await_running(user, id, 2)
    user.stint("extend", id, "n=1..6")
    assert len(queued_jobs(user)) == 2
    release(user)
    user.finish(id)
    wait_until(lambda: not queued_jobs(user), "the workers to leave")
    user.stint("extend", id, "n=7", "--wait")
    assert sorted(marks(user)) == list(range(1, 8))
