"""Metrics and configuration from W&B's run file and MLflow's database."""

import contextlib
import random
import sqlite3
from pathlib import Path

import pytest
from support.event_files import nested
from support.metric_files import HOLD, curves_of, left_by_a_run, start, stock
from support.tools import TRACKERS_OFFLINE, trackers
from support.tracker_files import BLOCK, mlflow_database, wandb_file, wandb_history
from support.waiting import wait_until

RUN_FOLDER = "wandb/offline-run-20250101_120000-abc"
RUN_FILE = f"{RUN_FOLDER}/run-abc.wandb"


@pytest.mark.heavy
def test_what_the_real_clients_write_is_read_across_attempts(user):
    user.configure("")
    user.write("train.py", (Path(__file__).parents[1] / "programs/trackers.py").read_text())
    user.stint("run", "--", trackers() / "bin/python", "train.py", env=TRACKERS_OFFLINE)
    (run,) = user.json("report")["runs"]
    steps = [1, 2, 3, 4, 5, 6]
    tenths = [step / 10 for step in steps]
    for name, values in {"train/loss": tenths, "val/top 1": steps, "flow": tenths}.items():
        curve = run["curves"][name]
        assert (curve["x"], curve["y"], curve["attempts"]) == (steps, values, [[1, 0], [2, 3]])
    from_wandb = {"train/loss": 0.6, "val/top 1": 6, "test/acc": 0.75, "step": 6}
    assert run["metrics"] == {**from_wandb, "flow": 0.6, "norm": "NaN", "peak": "Infinity"}
    assert run["metric_notes"] == []
    assert user.run(1)["config"] == {
        "lr": "1e-05",
        "model.dims": "[1,2]",
        "hub_token": "***",
        "late": "yes",
        "optimizer": "sgd",
    }


def test_a_run_file_is_read_while_it_is_written(user):
    records = [wandb_history(loss=1, _step=1), wandb_history(loss=2, _step=2, text="x" * BLOCK)]
    whole = wandb_file(records)
    folder = start(user, HOLD)
    user.write(folder / RUN_FILE, wandb_file(records[:1]))
    wait_until(lambda: user.run(1)["metrics"], "the file to be found")
    for cut in (60, BLOCK, BLOCK + 3, len(whole) - 1):
        user.write(folder / RUN_FILE, whole[:cut])
        run = user.run(1)
        assert (run["metrics"], run["metric_notes"]) == ({"loss": 1, "step": 1}, [])
    user.write(folder / RUN_FILE, whole)
    user.write(user.home / "go", "")
    assert user.finish(1)[0]["metrics"] == {"loss": 2, "step": 2}


def test_the_programs_own_step_goes_before_wandbs_count_of_calls(user):
    rows = [{"loss": 1, "trainer/global_step": 50 * call, "_step": call} for call in (1, 2)]
    files = {RUN_FILE: wandb_file(wandb_history(**row) for row in rows)}
    files[f"{RUN_FOLDER}/files/config.yaml"] = "lr: {value: 1}\n"
    run = left_by_a_run(user, files)
    assert (run["curves"]["loss"]["x"], run["curves"]["loss"]["axis"]) == ([50, 100], "global_step")
    assert not user.run(1)["config"]


def test_a_damaged_run_file_loses_only_the_rest_of_that_block(user):
    rows = (wandb_history(loss=step, _step=step, text="x" * 1000) for step in range(100))
    data = bytearray(wandb_file(rows))
    data[BLOCK + 5000] ^= 1
    foreign = random.Random(0).randbytes(3 * BLOCK)
    run = left_by_a_run(user, {RUN_FILE: bytes(data), "other.wandb": foreign})
    curve = run["curves"]["loss"]
    assert curve["x"] == curve["y"] == [*range(35), *range(63, 100)]
    told = user.stint("ls", 1).stderr
    assert f"{RUN_FILE} has damaged records" in told and "other.wandb does not begin as" in told


def test_a_huge_record_is_named_and_stepped_over(user):
    large = wandb_history(loss=2, _step=2, text="x" * (2 << 20))
    huge = nested(2, bytes(17 << 20))
    run = left_by_a_run(user, {RUN_FILE: wandb_file([large, huge, wandb_history(loss=3, _step=3)])})
    assert run["curves"]["loss"]["y"] == [2, 3] and "over 16 MB" in run["metric_notes"][0]


def test_a_database_is_read_while_its_writer_has_it_locked(user):
    path = start(user, HOLD) / "mlflow.db"
    mlflow_database(path, [("loss", 5, 1)])
    with contextlib.closing(sqlite3.connect(path)) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        wait_until(lambda: user.run(1)["metrics"] == {"loss": 5, "step": 1}, "the first row")
    mlflow_database(path, [("loss", 4, 2)])
    user.write(user.home / "go", "")
    assert user.finish(1)[0]["metrics"] == {"loss": 4, "step": 2}
    assert curves_of(user, 1) == {"loss": [5, 4]}


def test_only_the_rows_that_a_run_adds_to_a_database_are_its_own(user):
    user.configure("defaults: {dir: models/a}")
    scripts = []
    for name, losses in [("grows", [1, 2]), ("grows", [3]), ("anew", [4, 5, 6, 7, 8])]:
        data = mlflow_database(user.home / name, [("loss", loss, loss) for loss in losses])
        scripts.append(stock(user, f"{name}-{len(losses)}", {"mlflow.db": data}))
    for script in [*scripts, "true"]:
        user.stint("run", "--", "sh", "-c", script)
    found = [curves_of(user, id) for id in (1, 2, 3, 4)]
    assert found == [{"loss": [1, 2]}, {"loss": [3]}, {"loss": [4, 5, 6, 7, 8]}, {}]


def test_a_damaged_or_foreign_database_is_named_and_the_rest_is_read(user):
    rows = [("loss", step, step) for step in range(1, 1001)]
    torn = bytearray(mlflow_database(user.home / "torn", rows))
    torn[4096 * 4 : 4096 * 5] = bytes(4096)
    with contextlib.closing(sqlite3.connect(user.home / "endless")) as database:
        database.execute(
            "CREATE VIEW metrics AS WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n) "
            "SELECT i AS rowid, i AS run_uuid FROM n"
        )
    endless = (user.home / "endless").read_bytes()
    files = {"torn/mlflow.db": bytes(torn), "text/mlflow.db": "no database"}
    files |= {"view/mlflow.db": endless, "optuna.db": endless, "log.csv": "step,acc\n1,1\n"}
    run = left_by_a_run(user, files)
    told = sorted(note.split(" is damaged")[0] for note in run["metric_notes"])
    assert told == ["text/mlflow.db", "torn/mlflow.db", "view/mlflow.db"]
    assert run["metrics"]["acc"] == 1 and run["curves"]["loss"]["y"][0] == 1
