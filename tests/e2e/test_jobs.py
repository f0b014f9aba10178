"""Jobs go on whatever the site forbids, and ask little of its controller."""

import signal

import pytest
from support.counting import assert_ended, queued_jobs
from support.waiting import wait_until
from support.workers import HOLD, await_running, kill_inside, marking, marks, release

NOT_ON_N1 = "--health=[ $(hostname) != n1 ] || { echo fan stopped; exit 1; }"
ONLY_FROM_LOGIN = """
    [ $(hostname) = login ] || { echo "sbatch: error: Access/permission denied" >&2; exit 1; }
    exec $REAL "$@"
"""


def limit(user, *words):
    user.cluster.admin("sacctmgr", "-i", "modify", *words)


def await_empty_queue(user):
    wait_until(lambda: not queued_jobs(user), "the queue to empty")


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--workers=1"]], ids=["own job", "worker"])
def test_a_bad_node_is_avoided_also_at_the_sites_limit_on_jobs(start_cluster, flags):
    user = start_cluster(accounting=True, AccountingStorageEnforce="limits")
    limit(user, "user", "researcher", "set", "MaxSubmitJobs=1")
    id = user.submit(NOT_ON_N1, *flags, "--", "hostname")
    assert_ended(user, id, "completed", "node_failure", "exit")
    assert "ExcNodeList=n1" in user.command("scontrol", "show", "job", "1").stdout


@pytest.mark.slow
def test_workers_go_on_where_nodes_may_not_submit(on_cluster):
    user = on_cluster
    user.wrap("sbatch", ONLY_FROM_LOGIN)
    flags = ["--workers=1", "--worker-time=1m", "--time=48s"]
    runs = user.finish(user.submit(*flags, "n=1,2", *marking(user, "sleep 3")))
    assert [run["state"] for run in runs] == ["completed"] * 2 and sorted(marks(user)) == [1, 2]
    assert "Restarts=1 " in user.command("scontrol", "show", "job", "1").stdout


@pytest.mark.slow
def test_a_run_whose_new_kind_of_worker_nobody_may_submit_fails_and_resumes(on_cluster):
    user = on_cluster
    user.wrap("sbatch", ONLY_FROM_LOGIN)
    id = user.submit("--workers=1", "n=1,2", *marking(user, HOLD))
    await_running(user, id, 1)
    user.stint("update", id, "-c2")
    release(user)
    first, second = user.finish(id)
    assert (first["state"], second["state"]) == ("completed", "failed")
    assert "no worker could take it" in second["reason"]
    user.stint("resume", id)
    user.stint("wait", id)
    assert sorted(marks(user)) == [1, 2]


@pytest.mark.slow
def test_a_worker_that_can_start_nothing_does_not_requeue_itself_for_ever(on_cluster):
    user = on_cluster
    user.wrap("sbatch", 'set -- "${@/#--time=*/--time=2}"\n' + ONLY_FROM_LOGIN)
    (run,) = user.finish(user.submit("--workers=1", "--time=30m", "--", "true"))
    assert run["state"] == "failed" and "3 workers in a row" in run["reason"]
    await_empty_queue(user)


@pytest.mark.slow
def test_a_workers_time_is_within_the_limit_of_its_association_or_default_qos(start_cluster):
    user = start_cluster(accounting=True, AccountingStorageEnforce="limits")
    for holder, wall in ((["user", "researcher"], "00:40:00"), (["qos", "normal"], "00:45:00")):
        limit(user, *holder, "set", f"MaxWall={wall}")
        user.submit("--workers=1", "--time=10m", "--sbatch=--hold", "n=1..10", "--", "true")
        assert f"TimeLimit={wall} " in user.command("scontrol", "show", "job").stdout


@pytest.mark.slow
@pytest.mark.slowest
@pytest.mark.parametrize("end", ["lost", "done", "scancel"])
def test_a_standby_carries_on_only_if_the_last_worker_is_lost(on_cluster, end):
    user = on_cluster
    script = f"[ $n$STINT_ATTEMPT != 11 ] || {{ {HOLD}; }}"
    id = user.submit("--workers=1", "n=1,2", *marking(user, script))
    await_running(user, id, 1)
    wait_until(lambda: "2 PENDING" in queued_jobs(user), "the standby", timeout=200, pause=2)
    assert user.json("ls")[0]["workers"] == 1
    if end == "lost":
        kill_inside(user, "n1", "internal-worker", signal.SIGKILL)
    elif end == "scancel":
        user.command("scancel", "1")
    else:
        release(user)
    states = [run["state"] for run in user.finish(id)]
    await_empty_queue(user)
    assert states == ["cancelled" if end == "scancel" else "completed"] * 2
    assert sorted(marks(user)) == {"lost": [1, 1, 2], "done": [1, 2], "scancel": [1]}[end]


def test_an_element_of_an_array_asks_only_about_itself(on_cluster):
    user = on_cluster
    user.wrap("scontrol", '[ "$2 $3" != "show job" ] || echo $4 >>~/asked; exec $REAL "$@"')
    user.finish(user.submit("n=1..3", "--", "true"))
    # The last one has the array's own id.
    assert set((user.home / "asked").read_text().split()) == {"2", "3", "1_3"}


def test_each_rank_reads_all_of_the_stdin_setting(user):
    settings = '{stdin: [one, "t w o"], nproc_per_node: 2}'
    user.stint("run", "--settings", settings, "--", "cat")
    assert [user.output(1, "--rank", rank) for rank in (0, 1)] == ["one\nt w o\n"] * 2
    assert "'gpus'" in user.refused("run", "--settings", '{"gpsu": 1}', "--", "true")
    assert "stint.yaml" in user.refused("run", "--settings", "{needs: a}", "--", "true")


@pytest.mark.slow
def test_a_retry_leaves_an_allocation_in_which_nothing_can_be_launched(on_cluster):
    """Slurm can lose track of a job's resources when it restarts after the job has lost a node."""
    user = on_cluster
    user.wrap("srun", '[ "$SLURM_RESTART_COUNT" ] || exit 1; exec $REAL "$@"')
    (run,) = user.finish(user.submit("--no-snapshot", "--retries=1", "--", "true"))
    assert run["state"] == "completed" and "could not start" in run["attempts"][0]["reason"]
