"""An iteration counts as a minute. $HOLD makes the first one wait for a signal."""

import os
import signal
import sys
import time
from pathlib import Path
from types import SimpleNamespace

from .arguments import parse_args

TRACKER = "latest_checkpointed_iteration.txt"
torch = SimpleNamespace(distributed=SimpleNamespace(is_initialized=lambda: False))
args = parse_args()
signals = []


def get_args():
    return args


def load_checkpoint():
    tracker = Path(args.load or "nowhere", TRACKER)
    if not tracker.exists() or args.finetune:
        return 0
    return int(tracker.read_text()) if tracker.read_text().isdigit() else sys.exit()


def save_checkpoint(iteration):
    os.makedirs(args.save, exist_ok=True)
    Path(args.save, TRACKER).write_text(str(iteration))


def train(first):
    for iteration in range(first + 1, args.train_iters + 1):
        print("iteration", iteration)
        while iteration == 1 and "HOLD" in os.environ and not signals:
            time.sleep(0.05)
        is_due = args.exit_interval and iteration % args.exit_interval == 0
        if signals or is_due or iteration - first == args.exit_duration_in_mins:
            if args.save:
                save_checkpoint(iteration)
            sys.exit(0)


def pretrain():
    if args.exit_signal_handler:
        signal.signal(signal.SIGTERM, lambda *_: signals.append(True))
    train(load_checkpoint())
