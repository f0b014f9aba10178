"""`check` finds what would stop a task, says how to fix it, and never runs the task itself."""

import os
import signal

import pytest
from support.cluster import NODES
from support.waiting import wait_until

TASK = """
    tasks:
      train:
        run: touch ~/trained
        params: {lr: [1, 2, 3]}
        notify: touch ~/notified
        time: 1d
        warn: 1h
        retries: 3
"""


def failure(user, *words, **options):
    """The first thing that failed, as one text."""
    findings = user.json("check", *words, status=1, **options)
    first = next(finding for finding in findings if finding["status"] == "failed")
    return "{check} on {host}: {detail}; {fix}".format(**first)


def queue(user):
    return user.command("squeue", "-h", "-t", "pending,running").stdout


def test_a_sound_task_passes_on_each_node_without_being_run(anywhere):
    anywhere.configure(TASK)
    findings = anywhere.json("check", "train", "-N", 2, "--nproc-per-node", 2)
    assert {finding["status"] for finding in findings} == {"ok"}
    hosts = [finding["host"] for finding in findings if finding["check"] == "environment"]
    assert len(hosts) == 2 and (not anywhere.cluster or hosts == ["n1", "n2"])
    assert anywhere.run(1)["name"] == "check-train"
    assert not (anywhere.home / "trained").exists() and not (anywhere.home / "notified").exists()


def test_a_request_that_slurm_refuses_starts_no_job(on_cluster):
    on_cluster.configure(TASK)
    assert "use --time 1h" in failure(on_cluster, "train", "-p", "urgent")
    assert "stint info" in failure(on_cluster, "train", "--gpus", 3)
    on_cluster.stint("check", "train", "--no-job")
    assert on_cluster.json("ls", "--all") == []


@pytest.mark.parametrize(
    "which, option, message",
    [
        ("store", None, "cannot see the store"),
        ("store", "noexec", "may not run programs"),
        ("runs", None, "cannot see the run folder"),
        ("runs", "ro", "cannot write in the run folder"),
    ],
)
def test_a_folder_that_one_node_cannot_use_is_caught(on_cluster, which, option, message):
    folders = {"store": on_cluster.store, "runs": on_cluster.home / "runs"}
    for path in folders.values():
        path.mkdir(mode=0o700)
        on_cluster.own(path)
    node, path = on_cluster.cluster.hosts["n2"], folders[which]
    node.root("mount", "--bind", path if option else "/mnt", path)
    if option:
        node.root("mount", "-o", f"remount,bind,{option}", path)
    said = failure(on_cluster, "-N", 2, "--runs-dir", folders["runs"])
    assert message in said and str(path) in said
    assert ("STINT_HOME" if which == "store" else "runs_dir") in said
    assert not list(folders["runs"].iterdir())


def test_a_broken_environment_names_the_step_or_the_program(user):
    assert "setup: ls /nowhere" in failure(user, "--setup", "ls /nowhere")
    assert "no program pyhton" in failure(user, "--", "pyhton", "train.py")
    assert "no virtual environment" in failure(user, "--venv", "absent")
    user.configure("tasks: {train: {run: 'true', tmie: 1h}}")
    assert "did you mean 'time'" in user.refused("check", "train")


def test_data_is_looked_for_here_and_on_the_nodes_but_not_copied(on_cluster):
    on_cluster.configure(
        """
        defaults:
          scratch: /mnt
          data: {shards: {from: ~/shards, files: "{0..2}.tar"}}
    """
    )
    for number in range(2):
        on_cluster.write(on_cluster.home / f"shards/{number}.tar", "data")
    assert "2 of 3" in failure(on_cluster)
    on_cluster.write(on_cluster.home / "shards/2.tar", "data")
    on_cluster.stint("check", "--setup", 'test -z "$(find /mnt -type f -name "*.tar")"')
    on_cluster.cluster.hosts["n2"].root("mount", "-t", "tmpfs", "tmpfs", on_cluster.home / "shards")
    assert "data shards" in failure(on_cluster, "-N", 2)


@pytest.mark.heavy
def test_the_probe_runs_inside_the_container(user, provide):
    image = provide(user, "docker").image
    user.configure(f"defaults: {{container: {{image: {image}, runtime: docker}}}}")
    assert "it starts on every node" in user.stint("check", "--", "busybox").stdout
    assert "no program python3" in failure(user, "--", "python3")


def test_a_node_whose_gpus_do_not_work_is_named(on_cluster):
    on_cluster.wrap(
        "nvidia-smi",
        """
        [[ $(hostname) != n2 ]] || { echo "Unable to determine the device handle"; exit 15; }
        echo "GPU 0: NVIDIA A40 (UUID: GPU-1)"
        """,
    )
    on_cluster.write("torch.py", "class cuda: device_count = lambda: 1")
    said = failure(on_cluster, "-N", 2, "--gpus-per-node", 1)
    assert said.startswith("gpus on n2: nvidia-smi: Unable") and "--exclude n2" in said
    assert "lists 1 of 2" in failure(on_cluster, "--gpus", 2)


def test_a_framework_that_sees_no_gpu_is_caught(user):
    user.env["CUDA_VISIBLE_DEVICES"] = "0"
    user.wrap("nvidia-smi", "echo 'GPU 0: NVIDIA A40 (UUID: GPU-1)'")
    user.write("torch.py", "class cuda: device_count = lambda: 0")
    assert "PyTorch sees 0 of 1" in failure(user, "--gpus", 1)
    user.write("torch.py", "class cuda: device_count = lambda: 1 # now built for CUDA")
    assert "1 of NVIDIA A40, seen by PyTorch" in user.stint("check", "--gpus", 1).stdout
    parts = "".join(f"; echo '  MIG 1g.5gb Device {n}: (UUID: MIG-{n})'" for n in (0, 1))
    user.wrap("nvidia-smi", "echo 'GPU 0: NVIDIA A100 (UUID: GPU-1)'" + parts)
    user.stint("check", "--gpus", 2, env={"CUDA_VISIBLE_DEVICES": "MIG-0,MIG-1"})


def test_giving_up_leaves_no_job_in_the_queue(on_cluster):
    blocker = on_cluster.submit("-N", len(NODES), "--exclusive", "--", "sleep", "infinity")
    on_cluster.await_states(blocker, "running")
    assert "stopped waiting" in failure(on_cluster, "--max-wait", "1s")
    assert "check" not in queue(on_cluster)
    with on_cluster.start("stint", "check", start_new_session=True) as check:
        wait_until(lambda: "check" in queue(on_cluster), "the job")
        os.killpg(check.pid, signal.SIGINT)
        assert "stopped waiting" in check.communicate()[0]
    assert "check" not in queue(on_cluster)
