"""Unmodified Transformers and Lightning, on the real packages, and their two examples."""

import json
import re
from pathlib import Path

import pytest
from support.counting import PROGRAMS, causes
from support.examples import install_example
from support.tools import frameworks
from support.uv_projects import give_uv, lend_packages
from support.waiting import wait_until
from support.wandb_server import wandb_server

pytestmark = pytest.mark.heavy
EXHAUSTIVE = pytest.mark.exhaustive
PATIENCE = 900
OFFLINE = dict(HF_HUB_OFFLINE="1", WANDB_MODE="offline", WANDB_ERROR_REPORTING="false")


def with_trainers(user):
    user.configure("")
    for program in (PROGRAMS / "trainers").glob("*.py"):
        user.write(program.name, program.read_text())
    user.env.update(OFFLINE, PATH=f"{user.bin}:{frameworks()}/bin:/usr/bin:/bin")
    return user


def train(user, *words, **variables):
    """The run, the steps that it took, and each rank's weights."""
    id = user.submit(*words, env=variables)
    (run,) = user.json("wait", id, status=None, timeout=PATIENCE)
    assert run["state"] == "completed", user.logs(id)
    output = user.output(id)
    steps = [int(step) for step in re.findall(r"step (\d+)\n", output)]
    return run, steps, set(re.findall(r"weights .*", output))


@EXHAUSTIVE
@pytest.mark.parametrize("nodes", [1, 2])
@pytest.mark.parametrize("framework", ["transformers", "lightning"])
def test_warnings_and_a_death_leave_the_weights_of_an_unbroken_run(anywhere, framework, nodes):
    """Step 4 ends an epoch. The trainer's own save is at step 7."""
    user = with_trainers(anywhere)
    words = [
        f"--nodes={nodes}",
        f"-eGROUPS_OF_RANKS={nodes}",
        "--",
        "python",
        f"with_{framework}.py",
    ]
    _, _, unbroken = train(user, *words)
    flags = ["--framework", framework, "--retries=1"]
    run, steps, weights = train(user, *flags, *words, CUTS="2 4", DEATH="9")
    assert causes(run) == ["asked", "asked", "exit", "exit"]
    assert steps == [*range(1, 10), *range(8, 13)]
    assert weights == unbroken and len(weights) == 1


TORCHRUN = ["torchrun", "--standalone", "--nproc-per-node=2"]


@EXHAUSTIVE
@pytest.mark.parametrize(
    "framework, launcher, variables",
    [
        ("transformers", TORCHRUN, {}),
        ("lightning", ["python"], dict(DEVICES="2", PACKAGE="pytorch_lightning")),
        ("lightning", ["python"], dict(DEVICES="2", STRATEGY="ddp_spawn")),
    ],
    ids=["torchrun", "subprocess", "spawn"],
)
def test_ranks_that_a_launcher_starts_hear_the_warning(user, framework, launcher, variables):
    words = ["--framework", framework, "--time=900s", "--warn=899s", "--max-attempts=2"]
    id = with_trainers(user).submit(*words, "--", *launcher, f"with_{framework}.py", env=variables)
    (run,) = user.json("wait", id, status=None, timeout=PATIENCE)
    assert causes(run) == ["asked", "asked"], user.logs(id)
    assert re.findall(r"step (\d+)\n", user.output(id)) == ["1", "2"]


@EXHAUSTIVE
def test_lightning_cli_goes_on_in_the_folder_that_it_has_used(user):
    # It checks for a newer typeshed-client than conda-forge has, and this model needs none.
    user.write("typeshed_client-3.dist-info/METADATA", "Name: typeshed-client\nVersion: 3\n")
    options = [
        "--trainer.max_steps=5",
        "--trainer.logger=false",
        "--trainer.enable_progress_bar=false",
    ]
    words = ["--framework=lightning", "--", "python", "with_cli.py", "fit", *options]
    _, steps, _ = train(with_trainers(user), *words, CUTS="2")
    assert steps == [1, 2, 3, 4, 5]


@EXHAUSTIVE
def test_a_rerun_continues_from_the_checkpoint_of_a_training_that_finished(user):
    user.write("typeshed_client-3.dist-info/METADATA", "Name: typeshed-client\nVersion: 3\n")
    options = [
        "--trainer.max_steps={until}",
        "--trainer.logger=false",
        "--trainer.enable_progress_bar=false",
    ]
    words = ["until=3", "--framework=lightning", "--", "python", "with_cli.py", "fit", *options]
    assert train(with_trainers(user), *words)[1] == [1, 2, 3]
    user.stint("rerun", 1, "--continue", "until=5", "--wait", timeout=PATIENCE)
    assert re.findall(r"step (\d+)\n", user.output(2)) == ["4", "5"]


def test_weights_and_biases_continues_one_run(user):
    program = """
        import os, wandb
        with wandb.init(project="test") as run:
            for _ in range(2):
                run.log({"loss": 1})
        raise SystemExit(0 if os.environ["STINT_ATTEMPT"] == "2" else 75)
    """
    with_trainers(user).write("log.py", program)
    with wandb_server(user) as runs:
        train(user, "--resumable", "--", "python", "log.py")
    (history,) = runs.values()
    assert [json.loads(line)["_step"] for line in history] == [0, 1, 2, 3]


LAST_STEP = '$(cat ~/"steps-$STINT_RUN_ID" 2>/dev/null || echo 1000000)'


def hydra_example(user, nodes):
    command = f"-m waves.train trainer.max_steps={LAST_STEP} trainer.log_every_n_steps=1"
    install_example(user, "hydra-lightning", ("-m waves.train", command))
    give_uv(user, frameworks() / "bin/python")
    lend_packages(user, frameworks(), "hydra-core", "lightning", "tensorboard", "torch")
    user.command("uv", "lock")
    return ["model=small,large" if nodes == 1 else "trainer.num_nodes=2"]


def transformers_example(user, nodes):
    changes = [("requirements: requirements.txt", f"conda: {frameworks()}")]
    changes += [("3000 --logging_steps 10", f"{LAST_STEP} --logging_steps 1")]
    install_example(user, "transformers", *changes)
    return ["use_cpu=true", "learning_rate=1e-3,3e-3" if nodes == 1 else "learning_rate=1e-3"]


READ_STEPS = """
import glob, sys
from tensorboard.backend.event_processing.event_file_loader import EventFileLoader
for folder in sys.argv[1:]:
    events = [
        event
        for path in glob.glob("**/events.out.tfevents.*", root_dir=folder, recursive=True)
        for event in EventFileLoader(f"{folder}/{path}").Load()
        if any(value.tag == "train/loss" for value in event.summary.value)
    ]
    print([event.step for event in sorted(events, key=lambda event: event.wall_time)])
"""


def saved_steps(user, run):
    return [int(step) for step in re.findall(r"saved at step (\d+)", user.logs(run["id"]))]


def has_logged_steps(run, attempts):
    files = list(Path(run["dir"]).glob("**/events.out.tfevents.*"))
    return (
        len(files) >= attempts
        and max(files, key=lambda path: path.stat().st_mtime).stat().st_size > 3000
    )


@EXHAUSTIVE
@pytest.mark.parametrize("nodes", [1, 2])
@pytest.mark.parametrize("install", [hydra_example, transformers_example], ids=lambda f: f.__name__)
def test_an_example_is_swept_cut_off_preempted_and_continued(on_cluster, install, nodes):
    user = on_cluster
    user.env.update(OFFLINE)
    # The first attempt's warning is due at once, and so comes after its first step.
    id = user.submit(
        "train", *install(user, nodes), f"--nodes={nodes}", "--time=20", "--warn=1165s"
    )
    runs = [run for run in user.runs(id) if run["name"] == "train"]
    assert len(runs) == 3 - nodes
    waiting = [run["id"] for run in runs]

    def extend_those_that_saved():
        for run in map(user.run, list(waiting)):
            assert run["state"] in ("pending", "running"), user.logs(id)
            if saved_steps(user, run):
                user.cluster.admin("scontrol", "update", f"JobId={run['job_id']}", "TimeLimit=120")
                waiting.remove(run["id"])
        return not waiting

    wait_until(extend_those_that_saved, "a save at the time limit", PATIENCE)
    for run in runs:
        user.await_log(run["id"], "continuing from", timeout=PATIENCE)
        wait_until(lambda: has_logged_steps(user.run(run["id"]), 2), "steps", PATIENCE)
    hold = "--wrap=until [ -e ~/go ]; do sleep 0.2; done"
    user.command("sbatch", "-p", "urgent", "-N3", "--exclusive", "-o", "/dev/null", hold)
    last = {}
    for run in runs:
        user.await_states(run["id"], "pending", timeout=PATIENCE)
        assert "preempted" in user.run(run["id"])["attempts"][-1]["reason"], user.logs(id)
        last[run["id"]] = saved_steps(user, run)[-1] + 20
        user.write(user.home / f"steps-{run['id']}", str(last[run["id"]]))
    user.write(user.home / "go", "")
    user.stint("wait", id, timeout=PATIENCE)

    runs = [user.run(run["id"]) for run in runs]
    logged = user.command(
        frameworks() / "bin/python", "-c", READ_STEPS, *[run["dir"] for run in runs]
    )
    for run, steps in zip(runs, map(json.loads, logged.stdout.splitlines()), strict=True):
        assert len(run["attempts"]) == 3, user.stint("show", run["id"]).stdout
        assert steps == list(range(steps[0], steps[0] + last[run["id"]]))
        assert (
            re.findall(r"trained for (\d+)", user.output(run["id"]))
            == [str(last[run["id"]])] * nodes
        )
        assert run["metrics"]["train/loss"] > 0
    assert "train/loss" in user.stint("ls", id).stdout
    reported = {run["id"]: run["curves"] for run in user.json("report", id)["runs"]}
    for run in runs:
        curve = reported[run["id"]]["train/loss"]
        assert [number for number, _ in curve["attempts"]] == [1, 2, 3]
        assert curve["x"] == sorted(set(curve["x"])) and curve["x"][-1] >= last[run["id"]] - 1


@EXHAUSTIVE
def test_lightnings_best_checkpoint_is_the_best_of_all_attempts(user):
    program = """
        import lightning, torch
        from with_lightning import Model, Rate
        class GetsWorse(Model):
            def validation_step(self, batch):
                self.log("error", float(self.current_epoch))
        best = lightning.pytorch.callbacks.ModelCheckpoint(monitor="error")
        trainer = lightning.Trainer(max_epochs=3, callbacks=best, accumulate_grad_batches=2)
        rows = torch.utils.data.DataLoader(torch.ones(8, 2))
        trainer.fit(GetsWorse(Rate()), rows, rows)
        print("weights of", best.best_model_path.split("/")[-1])
    """
    with_trainers(user).write("best.py", program)
    run, _, best = train(user, "--framework=lightning", "--", "python", "best.py", CUTS="6")
    assert (causes(run), best) == (["asked", "exit"], {"weights of epoch=0-step=4.ckpt"})
