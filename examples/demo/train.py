"""Usage: train.py LR EPOCHS. A small network learns which points lie in a circle.

It needs only Python. When told to stop, it saves and leaves; started again, it carries on.
"""

import json
import math
import os
import random
import sys
import time
from pathlib import Path

HIDDEN = 8
CHECKPOINT = Path("model.json")


def learn(units: list[list[float]], x: float, y: float, lr: float) -> float:
    """One step on one point, whose loss it returns. A unit is two weights, a bias and an output."""
    inside = x * x + y * y < 0.5
    active = [math.tanh(a * x + b * y + bias) for a, b, bias, _ in units]
    guess = (1 + math.tanh(sum(h * unit[3] for h, unit in zip(active, units)) / 2)) / 2
    for h, unit in zip(active, units):
        back = (guess - inside) * unit[3] * (1 - h * h)
        for i, slope in enumerate((back * x, back * y, back, (guess - inside) * h)):
            unit[i] -= lr * slope
    return -math.log(max(guess if inside else 1 - guess, 1e-9))


def main(lr: float, epochs: int) -> None:
    chance = random.Random(0)
    points = [(chance.uniform(-1, 1), chance.uniform(-1, 1)) for _ in range(300)]
    epoch, units = 0, [[chance.gauss(0, 1) for _ in range(4)] for _ in range(HIDDEN)]
    if CHECKPOINT.exists():
        epoch, units = json.loads(CHECKPOINT.read_text())
        print(f"carrying on from epoch {epoch}")
    while epoch < epochs and not os.path.exists(os.environ.get("STINT_STOP_FILE", "")):
        loss = sum(learn(units, x, y, lr) for x, y in points) / len(points)
        epoch += 1
        if epoch % 10 == 0:
            print(f"epoch={epoch} loss={loss:.4f}")
        time.sleep(0.02)  # So that there is something to watch.
    CHECKPOINT.write_text(json.dumps([epoch, units]))
    if epoch < epochs:
        sys.exit(75)  # Asks for another attempt.


if __name__ == "__main__":
    main(float(sys.argv[1]), int(sys.argv[2]))
