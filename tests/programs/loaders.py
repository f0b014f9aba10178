"""Trains from a DataLoader's workers, and needs them and a manager for its save on TERM.

With `late`, it has no handler until the warning has been due for a while.
"""

import multiprocessing
import os
import signal
import sys
import time

import torch

if __name__ == "__main__":
    if os.environ["STINT_ATTEMPT"] != "1":
        sys.exit()
    heard = []
    shared = multiprocessing.Manager().list()
    batches = iter(torch.utils.data.DataLoader(range(10**6), num_workers=2))

    def train(steps):
        for _ in range(steps):
            shared.append(int(next(batches)))
            time.sleep(0.05)

    train(2)
    if "late" in sys.argv:
        while not os.path.exists(os.environ["STINT_STOP_FILE"]):
            train(1)
        train(20)
    signal.signal(signal.SIGTERM, lambda *_: heard.append(True))
    print("listening")
    while not heard:
        train(1)
    train(10)
    print("saved after", len(heard), "signal")
    open(os.environ["STINT_CONTINUE_FILE"], "w").close()
