"""A trainer that counts steps. It saves and leaves when warned, and tells all that it does."""

import argparse
import fcntl
import os
import signal
import sys
import time
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("--attempts", type=int, default=2, help="finish in this attempt")
parser.add_argument("--leave-with", type=int, default=0, help="exit status after saving")
parser.add_argument("--late-handler", action="store_true", help="install it after the warning")
parser.add_argument("--stop-file", action="store_true", help="watch that, and use no signal")
parser.add_argument("--on-term", choices=["die", "exit-0", "save"], default="die")
parser.add_argument("--save-needs", help="a save lasts until this file exists")
parser.add_argument("--save-every", type=int, default=0)
args = parser.parse_args()

rank = os.environ.get("RANK", "0")
attempt = int(os.environ["STINT_ATTEMPT"])
stop_file = Path(os.environ["STINT_STOP_FILE"])
checkpoint = Path(f"step-{rank}")
warnings = []


def say(text):
    os.write(1, f"{text}\n".encode())


def save(step):
    while args.save_needs and not os.path.exists(args.save_needs):
        say("saving")
        time.sleep(0.5)
    Path(f"{checkpoint}.new").write_text(str(step))
    os.replace(f"{checkpoint}.new", checkpoint)
    say(f"rank {rank} saved {step}")


lock = open(f"lock-{rank}", "w")
try:
    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
except OSError:
    say("OVERLAP")

if args.late_handler and attempt < args.attempts:
    while not stop_file.exists():
        time.sleep(0.05)
    time.sleep(1)
if not args.stop_file:
    signal.signal(signal.SIGUSR1, lambda *_: warnings.append("USR1"))
if args.on_term == "exit-0":
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
if args.on_term == "save":
    signal.signal(signal.SIGTERM, lambda *_: warnings.append("TERM"))

step = int(checkpoint.read_text()) if checkpoint.exists() else 0
say(f"rank {rank} loaded {step} in attempt {attempt}")
while attempt < args.attempts:
    step += 1
    time.sleep(0.1)
    if warnings or (args.stop_file and stop_file.exists()):
        save(step)
        say(f"rank {rank} heard {warnings}")
        sys.exit(args.leave_with)
    if args.save_every and step % args.save_every == 0:
        save(step)
say(f"rank {rank} finished")
