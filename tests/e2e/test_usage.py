"""What `show` says an attempt used. nvidia-smi is a stand-in that prints the real one's format."""

import json
from pathlib import Path

import pytest
from support.user import PYTHON
from support.waiting import wait_until

MIB = 1 << 20
UNTIL_GO = 'until [ -e "$HOME/go" ]; do sleep 0.2; done'
GPUS = """
    echo "0, GPU-aaaa-0, 100, 70000, 81920"
    echo "1, GPU-bbbb-1, 90, 20480, 81920"
    echo "2, GPU-cccc-2, 0, 4, 81920"
    echo "3, GPU-dddd-3, [N/A], [N/A], [N/A]"
"""
SHARING = """
    import os, time
    shared = b"x" * (60 << 20)
    worker = os.fork()
    while time.process_time() < 0.3:
        pass
    own = b"y" * (60 << 20)
    while not os.path.exists(os.path.expanduser("~/go")):
        time.sleep(0.1)
    if worker:
        os.wait()
"""


def usage(user, id=1):
    attempts = user.run(id)["attempts"]
    return (attempts[-1]["usage"] if attempts else None) or {}


def finish_when(user, condition):
    """Lets run 1 end once its live figures meet the condition."""
    wait_until(lambda: condition(usage(user)), "the run to be measured")
    user.write(user.home / "go", "")
    assert user.finish(1)[0]["state"] == "completed"
    return usage(user)


def as_if_it_had_used(user, id, **figures):
    """Rewrites an ended run's record, since advice takes attempts of a minute or more."""
    (run,) = user.finish(id)
    wait_until(lambda: not user.processes(), "the queue to save its results and leave")
    record = Path(run["attempts"][0]["log"]).with_name("attempt-1.jsonl")
    nodes = [{"usage": {**run["attempts"][0]["nodes"][0]["usage"], "seconds": 3600, **figures}}]
    record.write_text(record.read_text() + json.dumps({"nodes": nodes}) + "\n")
    user.delete_results(id)
    return user.json("show", id)[0]["advice"]


def test_cpu_and_memory_cover_all_processes_and_count_shared_pages_once(user):
    user.write("train.py", SHARING)
    user.submit("-c", 2, "--", PYTHON, "train.py")
    used = finish_when(user, lambda used: used.get("peak_memory", 0) > 180 * MIB)
    assert 180 * MIB < used["peak_memory"] < 225 * MIB
    assert 0.55 < used["cpu_seconds"] and used["cpus"] == 2
    assert "of 2 CPUs on average" in user.stint("show", 1).stdout
    assert not list(user.store.glob("**/*.usage"))


def test_a_short_run_is_measured_without_a_sampler(user):
    user.stint("run", "--", PYTHON, "-S", "-c", "b'x' * (50 << 20)")
    used = usage(user)
    assert 50 * MIB < used["peak_memory"] < 90 * MIB
    assert (used["gpus"], used["gpu_loads"], used["gpu_hours"]) == (None, [], 0)


@pytest.mark.parametrize("visible", ["1,2,3", "GPU-bbbb,GPU-cccc-2,GPU-dddd"])
def test_only_the_assigned_gpus_are_counted(user, visible):
    user.wrap("nvidia-smi", GPUS)
    user.submit("--gpus", 3, "--", "sh", "-c", UNTIL_GO, env={"CUDA_VISIBLE_DEVICES": visible})
    used = finish_when(user, lambda used: used.get("gpu_loads"))
    assert (used["gpu_loads"], used["gpu_peak_memory"]) == ([90, 0], 20480 * MIB)
    (attempt,) = user.run(1)["attempts"]
    hours = 3 * (attempt["ended"] - attempt["started"]) / 3600
    assert user.run(1)["gpu_hours"] == pytest.approx(hours, abs=1e-5)
    story = user.stint("show", 1).stdout
    assert "3 GPUs: 45% load on average, 20G of 80G memory at the peak" in story
    assert "advice" not in story


def test_a_hung_nvidia_smi_neither_gets_the_warning_nor_holds_up_the_run(user):
    script = 'trap "touch $HOME/warned" USR1; touch "$HOME/asked"; while :; do sleep 0.2; done'
    user.wrap("nvidia-smi", script)
    program = """
        until [ -e "$HOME/asked" ]; do sleep 0.2; done
        trap "exit 0" USR1
        while :; do sleep 0.2; done
    """
    options = ["--gpus", 1, "--time", "600s", "--warn", "599s"]
    user.submit(*options, "--", "bash", "-c", program, env={"CUDA_VISIBLE_DEVICES": "0"})
    assert user.finish(1)[0]["attempts"][0]["exit_code"] == 0
    assert "sent USR1 to 1 process\n" in user.logs(1) and "left running" not in user.logs(1)
    assert "1 GPU: load not measured" in user.stint("show", 1).stdout
    wait_until(lambda: not user.processes(), "nvidia-smi to be gone")
    assert not (user.home / "warned").exists()


def test_slurms_allotment_is_summed_over_the_nodes(on_cluster):
    on_cluster.wrap("nvidia-smi", GPUS)
    request = ["-N", 2, "-c", 4, "--mem", "12G", "--gpus-per-node", 2]
    on_cluster.submit(*request, "--", "sh", "-c", UNTIL_GO)
    used = finish_when(on_cluster, lambda used: used.get("nodes") == 2)
    assert (used["cpus"], used["memory"], used["gpus"]) == (8, 12288 * MIB, 4)
    assert used["gpu_loads"] == [100, 90, 100, 90]
    assert "of 12G memory at the peak on one node" in on_cluster.stint("show", 1).stdout
    on_cluster.stint("run", "-c", 2, "--", "true")
    assert usage(on_cluster, 2)["memory"] == 2000 * MIB


@pytest.mark.parametrize(
    "figures, advice",
    [
        ({}, []),
        ({"cpu_seconds": 3600}, ["it had 8 CPUs and used 1.0; --cpus-per-task 2 would do"]),
        ({"peak_memory": 2048 * MIB}, ["it had 64G of memory and used 2G; --mem 3G would do"]),
        ({"peak_memory": MIB, "memory": 2048 * MIB}, []),
        ({"gpu_loads": [0, 0]}, ["every GPU sat idle"]),
        ({"gpu_loads": [95, 0]}, ["1 of 2 GPUs sat idle"]),
        ({"gpu_loads": [10, 20]}, ["GPU load was only 15%; try more loader workers"]),
        ({"gpu_loads": [9, 9], "cpu_seconds": 28000}, ["GPU load was only 9%; the CPUs were all"]),
        ({"gpu_loads": [0, 0], "cpu_seconds": 0, "seconds": 30}, []),
    ],
)
def test_advice_comes_only_when_a_request_is_far_off(user, figures, advice):
    sound = {"cpu_seconds": 4 * 3600, "peak_memory": 40000 * MIB, "memory": 65536 * MIB}
    sound |= {"gpus": 2, "gpu_loads": [90, 95]}
    given = as_if_it_had_used(user, user.submit("-c", 8, "--", "true"), **sound | figures)
    assert len(given) == len(advice) and all(map(str.startswith, given, advice)), given
    assert all(f"advice: {line}" in user.stint("show", 1).stdout for line in given)
