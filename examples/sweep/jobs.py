#!/usr/bin/env python3
"""Prints the jobs, one JSON object a line. In a command, $STINT_GPUS is that job's GPU count."""

import json

BATCH = "--batch $((32 * STINT_GPUS))"
TORCHRUN = "python -m torch.distributed.run --nnodes 1 --nproc-per-node $STINT_GPUS"


def job(name: str, gpus: int, hours: int, command: str) -> None:
    print(json.dumps({"job_name": name, "gpus": gpus, "time": f"{hours}h", "run": command}))


for width in (8, 64):
    job(f"width-{width}", 1, 1, f"python train.py --width {width} {BATCH}")
job("two-gpus", 2, 4, f"{TORCHRUN} --master-port $((20000 + $$ % 10000)) train.py {BATCH}")
