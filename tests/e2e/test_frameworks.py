"""Programs that know nothing of stint train on two nodes with two ranks each."""

import json
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from support.tools import frameworks

pytestmark = pytest.mark.heavy
PROGRAMS = Path(__file__).parent.parent / "programs/frameworks"


def expected_loss():
    """What gradient descent on all the data reaches, with no framework."""
    problem = runpy.run_path(PROGRAMS / "problem.py")
    inputs, targets = problem["INPUTS"], problem["TARGETS"]
    weights = np.zeros((4, 1))
    for _ in range(problem["STEPS"]):
        weights -= problem["RATE"] * 2 * inputs.T @ (inputs @ weights - targets) / len(inputs)
    return np.mean((inputs @ weights - targets) ** 2)


def train(user, *words):
    """Each rank's result, in the order of the ranks."""
    for program in PROGRAMS.glob("*.py"):
        user.write(program.name, program.read_text())
    output = user.stint("run", "--conda", frameworks(), "-N", 2, *words).stdout
    results = [json.loads(found) for found in re.findall(r"result (\{.*\})", output)]
    results.sort(key=lambda result: result["rank"])
    layout = [(result["rank"], result["world"], result["host"]) for result in results]
    assert layout == [(0, 4, "n1"), (1, 4, "n1"), (2, 4, "n2"), (3, 4, "n2")]
    return [result["loss"] for result in results]


@pytest.mark.parametrize("framework", ["lightning", "accelerate", "jax"])
def test_four_ranks_reach_the_loss_of_one_process(on_cluster, framework):
    losses = train(on_cluster, "--nproc-per-node", 2, "--", "python", f"train_{framework}.py")
    assert losses == pytest.approx([expected_loss()] * 4, rel=1e-5)


def test_lightning_starts_its_own_processes_in_a_shell(on_cluster):
    user = on_cluster
    user.write("problem.py", (PROGRAMS / "problem.py").read_text())
    program = (PROGRAMS / "train_lightning.py").read_text()
    user.write("train.py", program.replace("num_nodes=2", "num_nodes=1"))
    shown = user.stint("shell", "--conda", frameworks(), "-c2", "--", "python", "train.py").stdout
    results = [json.loads(found) for found in re.findall(r"result (\{.*\})", shown)]
    assert sorted((result["rank"], result["world"]) for result in results) == [(0, 2), (1, 2)]


def test_pytorch_matches_torchrun_exactly(on_cluster):
    torchrun = (
        "torchrun --nnodes 2 --nproc-per-node 2 --node-rank $NODE_RANK"
        " --master-addr $MASTER_ADDR --master-port $MASTER_PORT train_ddp.py"
    )
    ours = train(on_cluster, "--nproc-per-node", 2, "--", "python", "train_ddp.py")
    assert ours == train(on_cluster, "--", "sh", "-c", torchrun)
    assert ours == pytest.approx([expected_loss()] * 4, rel=1e-5)
