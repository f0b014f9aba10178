"""Fits a line until the error is small enough, and logs the start and the stop as MLPerf does."""

import json
import os
import random
import sys
import time

TARGET = 1e-6


def mllog(key: str, **metadata: str) -> None:
    event = {"key": key, "time_ms": int(time.time() * 1000), "metadata": metadata}
    if os.environ["RANK"] == "0":
        print(":::MLLOG", json.dumps(event))


def main(lr: float) -> None:
    names = ("STINT_TRIAL", "RANK", "NODE_RANK", "MASTER_ADDR", "MASTER_PORT")
    print(*(f"{name}={os.environ[name]}" for name in names))
    chance = random.Random(os.environ["STINT_TRIAL"] + os.environ["RANK"])
    mllog("run_start")
    slope = offset = 0.0
    while (slope - 3) ** 2 + (offset + 1) ** 2 > TARGET:
        x = chance.uniform(-1, 1)
        error = slope * x + offset - (3 * x - 1)
        slope, offset = slope - lr * error * x, offset - lr * error
    mllog("run_stop", status="success")


if __name__ == "__main__":
    main(float(sys.argv[1]))
