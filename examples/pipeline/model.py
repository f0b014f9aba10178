"""Usage: model.py train CONFIG FOLDER, or model.py evaluate CONFIG FOLDER. Fits a polynomial."""

import json
import math
import os
import sys
import time
from pathlib import Path

XS = [n / 20 - 1 for n in range(41)]


def errors(weights: list[float], xs: list[float]) -> list[float]:
    return [sum(w * x**n for n, w in enumerate(weights)) - math.sin(2 * x) for x in xs]


def train(config: dict[str, int], path: Path) -> None:
    step, weights = 0, [0.0] * (config["degree"] + 1)
    if path.exists():
        step, weights = json.loads(path.read_text())
    while step < config["steps"] and not os.path.exists(os.environ["STINT_STOP_FILE"]):
        wrong = errors(weights, XS)
        slopes = [sum(e * x**n for e, x in zip(wrong, XS)) for n in range(len(weights))]
        weights = [w - slope / len(XS) for w, slope in zip(weights, slopes)]
        step += 1
        time.sleep(0.02)  # So that there is something to watch.
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps([step, weights]))
    print(f"saved step {step} of {config['steps']}")
    if step < config["steps"]:
        sys.exit(75)  # Asks for another attempt.


def evaluate(config: dict[str, int], path: Path) -> None:
    step, weights = json.loads(path.read_text())
    assert step == config["steps"], "the training is not finished"
    print(f"error={max(abs(e) for e in errors(weights, [-0.77, 0.13, 0.61])):.4f}")


if __name__ == "__main__":
    action = {"train": train, "evaluate": evaluate}[sys.argv[1]]
    action(json.loads(Path(sys.argv[2]).read_text()), Path(sys.argv[3], "model.json"))
