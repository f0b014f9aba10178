"""Programs that know nothing of stint train on two nodes with two ranks each."""

import json
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from support.counting import add_programs
from support.tools import conda_forge, frameworks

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


def test_jax_runs_in_one_worker_each_have_their_own_coordinator(on_cluster):
    program = """
        import os, pathlib, time, jax
        jax.distributed.initialize()
        print(jax._src.distributed.global_state.coordinator_address, os.environ["MASTER_PORT"])
        (pathlib.Path.home() / f"met-{os.environ['n']}").touch()
        while len(list(pathlib.Path.home().glob("met-*"))) < 2:
            time.sleep(0.1)
    """
    user = on_cluster
    user.write("meet.py", program)
    python = frameworks() / "bin/python"
    runs = user.finish(user.submit("--workers=1", "--slots=2", "n=1,2", "--", python, "meet.py"))
    assert [run["state"] for run in runs] == ["completed"] * 2, user.logs(1)
    ports = [port for run in runs for port in re.findall(r"\d{5}", user.output(run["id"]))]
    assert len(set(ports)) == 4


@pytest.mark.exhaustive
@pytest.mark.parametrize("nodes", [1, 2])
def test_orbax_saves_when_warned_and_an_unfinished_checkpoint_is_not_taken(on_cluster, nodes):
    user = add_programs(on_cluster, "with_orbax.py")
    python = conda_forge("python=3.11", "orbax-checkpoint>=0.11") / "bin/python"
    flags = ["--framework=orbax", f"-N{nodes}", "--time=20", "--retries=1"]
    id = user.submit(*flags, "--", python, "with_orbax.py")
    user.await_log(id, "loaded 0 0", count=nodes)
    user.command("scancel", "--batch", "--signal=USR1", user.run(id)["job_id"])
    (run,) = user.finish(id)
    assert (run["state"], len(run["attempts"])) == ("completed", 3), user.logs(id)
    (step,) = set(re.findall(r"saved (\d+)", user.output(id)))
    assert user.output(id).count(f"loaded {step} {step} {step}\n") == 2 * nodes
    assert list(Path(run["dir"]).glob(f"out/{int(step) + 1}.orbax-checkpoint-tmp*/_CHECK*"))


def lightning_with(user, options, *words):
    """The run of a trainer with these options, and the size of each rank's world."""
    program = f"""
        import os, signal, lightning, problem, torch
        from train_lightning import Regression
        rows = torch.utils.data.DataLoader(problem.torch_dataset(), batch_size=4)
        class Term(lightning.Callback):
            def on_train_batch_start(self, *_):
                os.kill(os.getpid(), signal.SIGTERM)
        trainer = lightning.{options}
        trainer.launch() if "Fabric" in {options!r} else trainer.fit(Regression(), rows)
        print("world", trainer.world_size)
    """
    user.configure("")
    user.write("problem.py", (PROGRAMS / "problem.py").read_text())
    model = (PROGRAMS / "train_lightning.py").read_text().split("\nmodel =")[0]
    user.write("train_lightning.py", model)
    user.write("train.py", program)
    (run,) = user.finish(user.submit("--conda", frameworks(), *words, "train.py"))
    return run, re.findall(r"world (\d)\n", user.output(1))


def costly(*values):
    return pytest.param(*values, marks=pytest.mark.exhaustive)


PYTHON = ["--", "python"]
TWO_NODES = "num_nodes=2 and devices=1"


@pytest.mark.parametrize(
    "options, words, advice",
    [
        ("Trainer(max_epochs=1)", ["-N2", *PYTHON], TWO_NODES),
        costly("Trainer(max_epochs=1)", ["-N2", "--no-snapshot", *PYTHON], TWO_NODES),
        costly("Trainer(max_epochs=1)", ["-N2", "--framework=lightning", *PYTHON], TWO_NODES),
        costly("Trainer(devices=2)", ["-N2", *PYTHON], TWO_NODES),
        costly("Trainer(max_epochs=1)", ["--nproc-per-node=2", *PYTHON], "=1 and devices=2"),
        costly("Trainer(devices=2)", ["-N1", *PYTHON], "num_nodes=1 and devices=1"),
        costly("Fabric()", ["-N2", *PYTHON], TWO_NODES),
        costly("Trainer(max_epochs=1)", ["-N2", "--", "torchrun", "--standalone"], "--nnodes"),
    ],
)
def test_lightning_that_disagrees_with_the_ranks_is_told_what_to_set(user, options, words, advice):
    run, worlds = lightning_with(user, options, *words)
    assert (run["state"], worlds) == ("failed", []) and advice in user.stint("show", 1).stdout


@pytest.mark.exhaustive
def test_lightning_on_slurm_trains_no_model_for_each_node(on_cluster):
    run, _ = lightning_with(on_cluster, "Trainer(max_epochs=1)", "-N2", *PYTHON)
    assert run["state"] == "failed" and TWO_NODES in on_cluster.logs(1)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "options, words, expected",
    [
        ("Trainer(max_epochs=1)", ["--framework=none", *PYTHON], "11"),
        ("Trainer(max_epochs=1, num_nodes=2)", PYTHON, "22"),
        ("Fabric(num_nodes=2, devices=2)", ["--", "env", "-u", "LOCAL_RANK", "python"], "4444"),
    ],
)
def test_lightning_whose_layout_is_meant_is_left_alone(user, options, words, expected):
    run, worlds = lightning_with(user, options, "-N2", *words)
    assert (run["state"], "".join(worlds)) == ("completed", expected), user.logs(1)


@pytest.mark.exhaustive
def test_lightning_that_leaves_on_term_has_not_completed(user):
    run, _ = lightning_with(user, "Trainer(max_epochs=9, callbacks=Term())", *PYTHON)
    assert (run["state"], run["exit_code"]) == ("failed", 143)


def test_a_share_of_a_gpu_keeps_jax_and_tensorflow_from_taking_it_all(user):
    ask_jax = "from jaxlib.xla_client import generate_pjrt_gpu_plugin_options as options"
    ask_jax += "; print(options().get('preallocate'))"
    show = f'echo $STINT_GPU_SHARE $TF_FORCE_GPU_ALLOW_GROWTH $({frameworks()}/bin/python -c "$0")'
    user.env["CUDA_VISIBLE_DEVICES"] = "0"

    def seen(*flags):
        return user.stint("run", *flags, "--", "sh", "-c", show, ask_jax).stdout.split()

    assert seen("--gpus=0.25") == ["0.25", "true", "False"]
    assert seen("--gpus=1") == ["None"]
    own = ["-eXLA_PYTHON_CLIENT_PREALLOCATE=true", "-eTF_FORCE_GPU_ALLOW_GROWTH=false"]
    assert seen("--gpus=0.5", *own) == ["0.5", "false", "True"]


@pytest.mark.exhaustive
@pytest.mark.parametrize("cuda, expected", [(None, "['0', '1']"), ("1", "['1']")])
def test_ray_takes_the_gpus_that_rocm_shows(user, cuda, expected):
    program = "from ray._private.accelerators import AMDGPUAcceleratorManager as amd"
    program += "; print(amd.get_current_process_visible_accelerator_ids())"
    python = conda_forge("python=3.12", "ray-core") / "bin/python"
    env = {"CUDA_VISIBLE_DEVICES": cuda, "ROCR_VISIBLE_DEVICES": "4,6"}
    assert "HIP_VISIBLE" in user.command(python, "-c", program, env=env, status=1).stderr
    assert user.stint("run", "--", python, "-c", program, env=env).stdout.strip() == expected


def test_a_run_in_place_imports_the_project_where_it_is(user):
    user.configure("")
    user.write("mine.py", "")
    words = ["--no-snapshot", "--framework=lightning", "--", "python3", "-Pc", "import mine"]
    user.stint("run", *words, env={"PYTHONPATH": str(user.project)})
