"""Logs three steps in each of two attempts, through W&B and MLflow as they are by default."""

import os
import sys

import mlflow
import wandb

first = 3 * int(os.environ["STINT_ATTEMPT"]) - 2
run = wandb.init(config={"lr": 1e-05, "model": {"dims": [1, 2]}, "hub_token": "swordfish"})
run.config.update({"late": "yes"})
mlflow.log_param("optimizer", "sgd")
for step in range(first, first + 3):
    run.log({"train/loss": step / 10, "val": {"top 1": step}, "note": "text"}, step=step)
    run.log({"spread": wandb.Histogram(np_histogram=([1], [0, 1])), "long": "x" * 70000}, step=step)
    mlflow.log_metric("flow", step / 10, step)
    mlflow.log_metrics({"norm": float("nan"), "peak": float("inf")}, step)
run.summary["test/acc"] = 0.75
run.finish()
sys.exit(75 if first == 1 else 0)
