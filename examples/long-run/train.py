"""Learns to tell two tones apart, for longer than one allocation lasts.

On USR1 it finishes its epoch, saves, writes `continue` in its model folder and leaves.
"""

import argparse
import json
import math
import os
import signal
import time
from pathlib import Path

warned = False


def note_warning(*_: object) -> None:
    global warned
    warned = True


def train_epoch(weights: list[float], samples: list[list[float]], batch: int) -> float:
    """Logistic regression. A sample is its label, then its spectrum."""
    loss = 0.0
    for start in range(0, len(samples), batch):
        slopes = [0.0] * len(weights)
        for label, *spectrum in samples[start : start + batch]:
            guess = (1 + math.tanh(sum(w * x for w, x in zip(weights, spectrum)) / 2)) / 2
            loss -= math.log(max(guess if label else 1 - guess, 1e-9))
            slopes = [slope + (guess - label) * x for slope, x in zip(slopes, spectrum)]
        weights[:] = [w - 0.1 * slope / batch for w, slope in zip(weights, slopes)]
    return loss / len(samples)


def main() -> None:
    signal.signal(signal.SIGUSR1, note_warning)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--batch", type=int, required=True)
    parser.add_argument("--cache-gb", type=float, required=True)
    parser.add_argument("--epochs", type=int, default=100)
    args = parser.parse_args()

    files = sorted(args.data.iterdir())
    samples = [sample for path in files for sample in json.loads(path.read_text())]
    print(f"{len(files)} files, batch {args.batch}, up to {args.cache_gb} GB of cache")
    state = args.model / "state.json"
    epoch, weights = 0, [0.0] * (len(samples[0]) - 1)
    if state.exists():
        epoch, weights = json.loads(state.read_text())
    while epoch < args.epochs and not warned:
        loss = train_epoch(weights, samples, args.batch)
        epoch += 1
        print(f"epoch={epoch} loss={loss:.5f}")
        time.sleep(0.1)  # Stands for the hours that a real epoch takes.

    args.model.mkdir(parents=True, exist_ok=True)
    (args.model / "state.new").write_text(json.dumps([epoch, weights]))
    os.replace(args.model / "state.new", state)
    if epoch < args.epochs:
        (args.model / "continue").touch()


if __name__ == "__main__":
    main()
