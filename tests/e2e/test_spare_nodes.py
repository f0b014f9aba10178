"""A job with a spare node goes on without a new wait in the queue."""

import os
import re
import signal

import pytest
from support.counting import add_programs, assert_ended, causes, queued_jobs
from support.ticking import TICKING, assert_no_overlap, await_tick, finishers, processes_with
from support.user import PYTHON
from support.waiting import wait_until

pytestmark = pytest.mark.slow
TWO_SOCKETS = "Name=gpu File={folder}/gpu0 Cores=0-3\nName=gpu File={folder}/gpu1 Cores=4-7\n"
WITH_SPARE = ["--nodes=2", "--spare-nodes=1"]


def hosts_of(run):
    return [attempt["hosts"] for attempt in run["attempts"]]


def restarts(user, job=1):
    return int(re.search(r"Restarts=(\d+)", user.command("scontrol", "show", "job", job).stdout)[1])


def start_ticking(user, *flags):
    user.configure("")
    user.submit(*WITH_SPARE, *flags, *TICKING)
    await_tick(user, "1.1", 1, rank=1)


def finish_ticking(user, attempt):
    await_tick(user, "1.1", attempt, rank=1)
    user.write(user.home / "finish", "")
    (run,) = user.finish(1)
    assert run["state"] == "completed" and finishers(user, "1.1") == {"0", "1"}
    assert_no_overlap(user, "1.1")
    return run


@pytest.mark.slowest
def test_pytorch_loses_a_node_and_ends_with_the_same_weights_in_the_same_job(start_cluster):
    user = add_programs(start_cluster(SlurmdTimeout=300), "ddp_checkpoints.py")
    train = ["--checkpoint=state.pt", "--", PYTHON, "ddp_checkpoints.py"]
    undisturbed = user.submit("--nodes=2", *train, "-1")
    id = user.submit(*WITH_SPARE, *train, "25")
    user.await_log(id, "at step 25", count=2, timeout=400)
    assert_ended(user, undisturbed, "completed", "exit")
    user.cluster.kill_node("n2")

    run = assert_ended(user, id, "completed", "node_failure", "exit")
    assert hosts_of(run) == [["n1", "n2"], ["n1", "n3"]]
    assert {attempt["job_id"] for attempt in run["attempts"]} == {"2"} and not restarts(user, 2)
    assert user.logs(id).count("loaded 20") == 2
    weights = [re.findall("weights .*", user.logs(each)) for each in (id, undisturbed)]
    assert weights[0] == weights[1] and len(weights[0]) == 2
    assert "lost node n2; the run continues in the same" in user.stint("show", id).stdout


@pytest.mark.slowest
def test_the_spare_has_the_data_and_the_program_never_sees_it(on_cluster):
    user = on_cluster
    user.write(user.home / "set/shard", "x" * 100000)
    user.configure(
        f"""
        tasks:
          train:
            scratch: /mnt
            gpus: 2
            data: {{set: {{from: {user.home}/set, wait: false}}}}
            run: |
              echo "on $SLURM_JOB_NODELIST $SLURM_JOB_NUM_NODES with $STINT_GPUS"
              [ $STINT_ATTEMPT = 2 ] || sleep 999
        """
    )
    id = user.submit("train", *WITH_SPARE)
    user.await_log(id, "on n1,n2 2 with 1\n", count=2)
    spare_disk = user.cluster.folder / "disk-n3"

    def has_copy():
        return any(not path.is_symlink() for path in spare_disk.rglob("files/shard"))

    wait_until(has_copy, "the spare to stage the data")
    user.cluster.kill_node("n2")
    user.cluster.admin("scontrol", "update", "NodeName=n2", "State=DOWN", "Reason=dead")
    run = assert_ended(user, id, "completed", "node_failure", "exit")
    assert user.logs(id).count("on n1,n3 2 with 1\n") == 2 and not restarts(user)
    staged = run["attempts"][1]["nodes"][1]["data.set"]
    assert (staged["copied"], staged["reused"]) == (0, 100000)
    assert not has_copy()


@pytest.mark.slowest
def test_a_node_that_is_cut_off_never_works_beside_its_spare(start_cluster):
    # With GPUs that are tied to cores, a step beside the one that lingers might get only some.
    user = start_cluster(SlurmdTimeout=300, files={"gres.conf": TWO_SOCKETS})
    start_ticking(user, "--gpus-per-node=2", "-c1", "--setup=echo sees $CUDA_VISIBLE_DEVICES")
    user.cluster.set_link("n2", "down")
    await_tick(user, "1.1", 2, rank=1)
    user.cluster.set_link("n2", "up")
    assert hosts_of(finish_ticking(user, 2)) == [["n1", "n2"], ["n1", "n3"]]
    shown = user.command("scontrol", "show", "job", "1").stdout
    assert "Restarts=0" in shown and "stint-over=1" in shown
    assert user.logs(1).count("sees 0,1\n") == 4


@pytest.mark.slowest
def test_when_the_batch_node_dies_the_job_is_requeued_on_the_nodes_that_are_left(on_cluster):
    start_ticking(on_cluster)
    wait_until(lambda: on_cluster.command("squeue", "-s").stdout.count("stint-st") == 2, "both")
    on_cluster.cluster.kill_node("n1")
    run = finish_ticking(on_cluster, 2)
    assert hosts_of(run) == [["n1", "n2"], ["n2", "n3"]] and restarts(on_cluster) == 1
    assert run["attempts"][0]["reason"] == "lost node n1"


@pytest.mark.slowest
def test_only_resume_requeues_a_job_that_lost_its_batch_node_and_its_watchdogs(on_cluster):
    user = on_cluster
    start_ticking(user)
    # Each has two sruns on the batch node.
    wait_until(lambda: len(processes_with(user, "internal-watchdog")) == 6, "the watchdogs")
    user.cluster.kill_node("n1")
    for pid in processes_with(user, "internal-watchdog"):
        os.kill(pid, signal.SIGKILL)
    user.cluster.admin("scontrol", "update", "NodeName=n1", "State=DOWN", "Reason=dead")
    # A watchdog, which would also ask for fewer nodes, gets its turn first.
    assert user.states(1) == ["running"] and queued_jobs(user) == ["1 RUNNING"]
    user.cluster.start_node("n1")
    wait_until(lambda: "'stint resume' requeues it" in (user.run("1.1")["reason"] or ""), "a hint")
    user.wrap("scontrol", '[ "$1" != requeue ] || [ -e ~/may ] || touch ~/did; exec $REAL "$@"')

    def resumes():
        assert user.states(1) == ["running"] and not (user.home / "did").exists()
        user.write(user.home / "may", "")
        user.stint("resume", 1, status=None)
        (user.home / "may").unlink()
        return restarts(user)

    wait_until(resumes, "the requeue", timeout=120, pause=2)
    run = finish_ticking(user, 2)
    assert restarts(user) == 1 and len(run["attempts"]) == 2


@pytest.mark.slowest
def test_with_no_spare_left_the_job_is_requeued(start_cluster):
    user = start_cluster(accounting=True)
    start_ticking(user)
    for node in ("n3", "n2"):
        user.cluster.kill_node(node)
        user.cluster.admin("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=dead")
    wait_until(lambda: queued_jobs(user) == ["1 PENDING"], "the requeue")
    user.cluster.start_node("n3")
    run = finish_ticking(user, 2)
    assert causes(run) == ["node_failure", "exit"] and hosts_of(run)[1] == ["n1", "n3"]


def test_a_spare_that_dies_disturbs_nothing_and_a_retry_still_starts(on_cluster):
    user = on_cluster
    script = "echo up $STINT_ATTEMPT; until [ -e ~/go ]; do sleep 0.2; done; [ $STINT_ATTEMPT = 3 ]"
    id = user.submit(*WITH_SPARE, "--gpus-per-node=2", "--retries=2", "--", "sh", "-c", script)
    user.await_log(id, "up 1", count=2)
    user.cluster.kill_node("n3")
    user.cluster.admin("scontrol", "update", "NodeName=n3", "State=DOWN", "Reason=dead")
    user.write(user.home / "go", "")
    user.await_log(id, "up 3", count=2)
    assert_ended(user, id, "completed", "exit", "exit", "exit")
    assert not restarts(user)


def test_a_job_that_continues_has_its_spare_again(on_cluster):
    script = "[ $STINT_ATTEMPT = 2 ] || exit 75; squeue -h -j $SLURM_JOB_ID -o 'has %D'"
    id = on_cluster.submit(*WITH_SPARE, "--nproc-per-node=2", "-c2", "--", "sh", "-c", script)
    assert_ended(on_cluster, id, "completed", "asked", "exit")
    assert on_cluster.output(id).count("has 3") == 4


def test_check_and_shell_take_a_task_that_has_spares_and_time_min(on_cluster):
    task = "{run: 'true', nodes: 2, spare_nodes: 1, time: 2h, time_min: 1h, resumable: true}"
    on_cluster.configure(f"tasks:\n  train: {task}\n")
    on_cluster.stint("check", "train")
    asked = on_cluster.stint("shell", "train", "--", "printenv", "SLURM_JOB_NUM_NODES")
    assert asked.stdout.strip() == "2"


def test_spares_count_against_the_partition_and_a_script_cannot_have_them(on_cluster):
    user = on_cluster
    assert "needs 4 nodes" in user.refused("submit", "--nodes=3", "--spare-nodes=1", "--", "true")
    user.write("job.sh", "#!/bin/sh\n#SBATCH -N 2\nsrun true\n")
    assert "make it a task" in user.refused("submit", "--spare-nodes=1", "job.sh")


@pytest.mark.slowest
def test_the_spare_takes_over_from_a_node_that_dies_before_its_first_word(start_cluster):
    user = start_cluster(SlurmdTimeout=300)
    check = '--health=[ $(hostname) != n2 ] || { : >"$HOME/checking"; sleep 900; }'
    user.configure("")
    user.submit(*WITH_SPARE, check, "--health-time=10m", *TICKING)
    wait_until((user.home / "checking").exists, "n2 to begin")
    user.cluster.kill_node("n2")
    assert hosts_of(finish_ticking(user, 2)) == [["n1", "n2"], ["n1", "n3"]]
    assert not restarts(user)
