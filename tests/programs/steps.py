"""Saves as Hugging Face's Trainer does: on TERM, into out/checkpoint-N, and returns normally."""

import argparse
import json
import os
import signal
import time
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("--resume_from_checkpoint")
parser.add_argument("--forget", action="store_true")
options = parser.parse_known_args()[0]
first = 0
if options.resume_from_checkpoint and not options.forget:
    first = json.loads(Path(options.resume_from_checkpoint, "trainer_state.json").read_text())["at"]
last = min(first + 10, 35)
with open(os.environ["STINT_METRICS_FILE"], "a") as metrics:
    for step in range(first + 1, last + 1):
        print(json.dumps({"step": step, "loss": 1 / step}), file=metrics)
print(f"from {first}")
if last < 35:
    warned = []
    for number in (signal.SIGTERM, signal.SIGUSR1):
        signal.signal(number, lambda number, _: warned.append(signal.Signals(number).name))
    while not warned:
        time.sleep(0.01)
    print("heard", *warned)
    Path(f"out/checkpoint-{last}").mkdir(parents=True, exist_ok=True)
    Path(f"out/checkpoint-{last}/trainer_state.json").write_text(json.dumps({"at": last}))
    Path(f"out/checkpoint-{last + 1}").mkdir(exist_ok=True)
    Path(f"out/checkpoint-{last + 1}/model.safetensors").write_text("a save that was cut short")
