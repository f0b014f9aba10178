"""Logs three steps in each of two attempts, through the usual packages' own writers."""

import sys
from pathlib import Path

import mlflow
import torch
from lightning.fabric.loggers import CSVLogger
from torch.utils.tensorboard import SummaryWriter
from transformers.trainer_callback import TrainerState

saved = Path("out/checkpoint-3/trainer_state.json")
state = TrainerState.load_from_json(saved) if saved.exists() else TrainerState()
board, table = SummaryWriter(), CSVLogger(".")
board.add_scalar("hp_metric", -1, 0)
board.add_text("settings", "none")
for step in range(state.global_step + 1, state.global_step + 4):
    board.add_scalar("board/old", step / 10, step)
    board.add_scalar("board/new", step / 4, step, new_style=True)
    board.add_scalar("board/double", 1e40 * step, step, new_style=True, double_precision=True)
    board.add_scalars("board/pair", {"a": step, "b": -step}, step)
    board.add_histogram("weights", torch.randn(50), step)
    board.add_tensor("matrix", torch.ones(2, 2), step)
    table.log_metrics({"table": step / 10, **({'a "late", one': step} if step % 3 else {})}, step)
    table.save()
    mlflow.log_metric("flow/top 1", step / 10, step)
    state.log_history.append({"state": step / 10, "norm": float("nan"), "step": step})
state.global_step = step
Path(f"out/checkpoint-{step}").mkdir(parents=True)
state.save_to_json(f"out/checkpoint-{step}/trainer_state.json")
board.close()
sys.exit(75 if step == 3 else 0)
