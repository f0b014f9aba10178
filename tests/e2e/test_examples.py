"""The examples, by the commands of their READMEs. `distributed` has a file of its own."""

import json
import re
import tarfile
from pathlib import Path

import pytest
from support.counting import causes
from support.examples import EXAMPLES, install_example
from support.python_packages import give_conda, wheel
from support.tools import frameworks
from support.user import PYTHON
from support.waiting import wait_until


def test_the_demo_sweeps_and_continues(user):
    env = {"STINT": str(user.bin / "stint"), "STINT_DEMO_HOME": str(user.store)}
    shown = user.command(EXAMPLES.parent / "scripts/demo", env=env).stdout
    losses = [run["metrics"]["loss"] for run in user.runs(1)]
    assert min(losses) < 0.2 < max(losses)
    assert "carrying on from epoch" in shown and user.states(2) == ["completed"]


def install_sweep(user, python):
    install_example(user, "sweep").env["SCRATCH"] = str(user.home / "not made yet")
    user.command(python, "-m", "venv", "--system-site-packages", "--without-pip", ".venv")
    return user


@pytest.mark.heavy
def test_a_pytorch_sweep_keeps_its_code_through_an_edit_and_a_deletion(anywhere):
    user = install_sweep(anywhere, PYTHON)
    id = user.submit("train", "lr=0.003,0.01,0.03", "width=8,64", "--max-parallel=2")
    user.write("train.py", "raise SystemExit('edited')")
    runs = user.finish(id)
    assert [run["state"] for run in runs] == ["completed"] * 6
    assert len({run["metrics"]["loss"] for run in runs}) == 6
    for name in ("train.py", "jobs.py", "stint.yaml"):
        (user.project / name).unlink()
    (again,) = user.finish(int(user.stint("rerun", f"{id}.4").stdout))
    assert again["metrics"]["loss"] == runs[3]["metrics"]["loss"] < 0.05


@pytest.mark.heavy
def test_a_list_of_jobs_is_kept_for_good(on_cluster):
    user = install_sweep(on_cluster, frameworks() / "bin/python")
    sent = user.command("sh", "-c", "./jobs.py | stint submit --commands - -P campus --verbose")
    assert "--job-name=two-gpus --partition=batch --time=240 --gpus=2" in sent.stderr
    runs = user.finish(1)
    assert all(run["metrics"]["loss"] < 0.05 for run in runs), user.logs(1)
    assert all(run["dir"].startswith(user.env["SCRATCH"]) for run in runs)
    assert "project sine, batch 64, ranks 2" in user.logs("--job", runs[2]["job_id"])
    assert "batch 64" in next(Path(user.env["SCRATCH"]).glob("logs/two-gpus-*.out")).read_text()
    assert [found["id"] for found in user.json("ls", "--grep", "two-gpus")] == [1]
    assert [found["id"] for found in user.json("ls", 1, "--grep", "two-gpus")] == ["1.3"]
    again = user.stint("rerun", "1.3", "--time", "8h", "-P", "national", "--dry-run").stdout
    assert "--account=lab --time=480" in again


@pytest.mark.slow
def test_the_long_run_continues_until_it_is_done(on_cluster):
    user = give_conda(install_example(on_cluster, "long-run", ("/scratch/", "/mnt/")))
    user.write("environment.yml", "dependencies: [snake]")
    wheel(user.folder / "wheels", "tqdm", "1")
    user.env.update(PIP_NO_INDEX="1", PIP_FIND_LINKS=str(user.folder / "wheels"), USER="researcher")
    user.stint("run", "corpus")
    id = user.submit("train", "model=small", "--time=1", "--warn=44s")
    user.write("train.py", "raise SystemExit('edited')")
    (run,) = user.finish(id)

    log = user.logs(id)
    assert run["state"] == "completed" and set(causes(run)[:-1]) == {"asked"}, log
    assert re.findall(r"epoch=(\d+)", log) == [str(epoch) for epoch in range(1, 101)]
    assert run["metrics"]["loss"] < 0.15 and "4 files, batch 64" in log
    assert (run["name"], run["dir"]) == ("speech-small", f"{user.project}/models/small")
    copied = (user.project / "logs/speech-small-1.out").read_text()
    assert "epoch=100 " in copied and copied.count("with status 0") == len(run["attempts"])
    assert "copied" in user.stint("show", id).stdout
    assert not any("n3" in attempt["hosts"] for attempt in run["attempts"])
    assert not list(user.cluster.folder.glob("disk-*/**/read.json*"))
    wait_until(lambda: any("Ended" in mail for mail in user.cluster.mails()), "mail")


@pytest.mark.heavy
def test_the_benchmark_scores_five_trials_in_containers(anywhere, provide):
    nodes = 2 if anywhere.cluster else 1
    podman = provide(anywhere, "podman", ("n1", "n2"))
    stand_in = f"{podman.image}, runtime: podman, mounts: ['/usr:ro', '/lib:ro', '/lib64:ro']"
    user = install_example(anywhere, "benchmark", ('"python:3.12-slim"', stand_in))
    place = ["--exclude=n3"] if user.cluster else ["--backend=local"]
    user.stint("run", "bench", "-P", "cpu", "-N", nodes, "-e", "PATH=/bin:/usr/bin", *place)
    story = user.stint("show").stdout
    assert len(re.findall(r"trial \d: .* from run_start", story)) == 5 and "score: " in story
    assert user.logs(1, "--trial", 3).count("STINT_TRIAL=3 ") == 2 * nodes
    assert user.logs(1).count("evicted 1 data file") == 5 * nodes
    assert "lr=0.0005" in user.logs(1) and podman.containers() == []


@pytest.mark.slow
def test_the_pipeline_delivers_a_model_that_took_two_attempts(anywhere):
    limit = "time: 1m\n    warn: 53s" if anywhere.cluster else "time: 60s\n    warn: 56s"
    user = install_example(anywhere, "pipeline", ("time: 24h", limit))
    user.write("configs/cubic.json", '{"degree": 3, "steps": 300}')
    runs = user.finish(user.submit("deliver", "model=line,cubic"))
    assert [run["state"] for run in runs] == ["completed"] * 9
    assert len(runs[1]["attempts"]) > 1
    errors = {}
    for model in ("line", "cubic"):
        with tarfile.open(Path(user.project, f"pickup/{model}.tar")) as archive:
            errors[model] = json.load(archive.extractfile("metrics.json"))["error"]
    assert errors["cubic"] < 0.05 < errors["line"]
