"""Large histories, multiplied from small real ones, since the real runs would take minutes."""

import json
import os
import random

from .user import User
from .waiting import wait_until

RATES = [f"{rate}e-4" for rate in range(1, 10)] + ["0." + "1234567890" * 30]
# Seed 1 completes, and 2 fails. 3 is awkward: five attempts, 200 metrics and a deep folder.
TRAINER = """
    echo "training with seed $seed"
    [ $seed != 3 ] || more=$(seq -f ', "layer%g/norm": 0.123456789' 197 | tr -d '\\n')
    echo "{\\"step\\": 9, \\"loss\\": 0.5, \\"accuracy\\": 0.5$more}" >>"$STINT_METRICS_FILE"
    [ $seed != 3 ] || { d=a/b/c/d/e/f/g/h/i/j/k/l; mkdir -p $d; echo 1 >$d/model.pt; }
    [ $seed = 1 ] || [ $seed$STINT_ATTEMPT = 35 ]
"""


def files_in(folder):
    return {str(f.relative_to(folder)): f.read_text() for f in folder.rglob("*") if f.is_file()}


def multiply_runs(user: User, count: int, failing: int = 1000, awkward: int = 0) -> None:
    """Makes submission 1 a grid of `count` ended runs, with their events but no history's copy.

    Each is a copy of a real run, with metrics of its own. Every `failing`th has failed. With
    `awkward`, every so manyth is that, and all get their logs and folders too.
    """
    user.configure("")
    user.write("train.sh", TRAINER)
    retries = ["--retries=4"] if awkward else []
    user.finish(user.submit("lr=0.1", "seed=1..3", *retries, "--", "sh", "train.sh"))
    wait_until(lambda: not user.processes(), "the queue to save its results and leave")
    folder = user.store / "submissions/0/1"
    (root,) = user.store.glob("runs/1-*")
    rates = RATES if awkward else [*RATES[:-1], "10e-4"]
    for name in ("plan.jsonl", "journal-1.jsonl"):
        text = (folder / name).read_text().replace('["0.1"]', json.dumps(rates))
        text = text.replace('"seed":[[1,3,', f'"seed":[[1,{count // 10},')
        text = text.replace('"runs":3', f'"runs":{count}').replace('"1-3"', f'"1-{count}"')
        (folder / name).write_text(text)
    records = [files_in(root / f"records/{index}") for index in (1, 2, 3)]
    outputs = [files_in(root / str(index)) for index in (1, 2, 3)]
    user.command("sh", "-c", "rm -r [123] records/[123]", cwd=root)
    draw = random.Random(1).random
    for index in range(1, count + 1):
        kind = 1 if index % failing == 0 else 2 if awkward and index % awkward == 0 else 0
        values = {name: draw() for name in ("loss", "accuracy")}
        os.mkdir(f"{root}/records/{index}")
        for name, text in records[kind].items():
            if name != "attempt-1.jsonl" and (not awkward or name == "metrics.cursor"):
                continue
            for metric, value in values.items():
                text = text.replace(f'"{metric}":0.5', f'"{metric}":{value}')
                text = text.replace(f'"{metric}": 0.5', f'"{metric}": {value}')
            with open(f"{root}/records/{index}/{name}", "w") as file:
                file.write(text)
        if awkward:
            os.mkdir(f"{root}/{index}")
            for name, text in outputs[kind].items():
                user.write(root / str(index) / name, text)
    user.delete_results(1)
    user.own(root)
