"""Large histories, multiplied from small real ones, since the real runs would take minutes."""

import json
import random

from .user import User
from .waiting import wait_until

# Its metrics have all their digits, as a real trainer's do.
TRAINER = 'echo \'{"step": 9, "loss": 0.5, "accuracy": 0.5}\' >>"$STINT_METRICS_FILE"'


def multiply_runs(user: User, count: int, failing: int = 1000) -> None:
    """Makes submission 1 a grid of `count` ended runs, with their events but no history's copy.

    Each is a copy of one of two real runs, with metrics of its own. Every `failing`th has failed.
    """
    script = f'{TRAINER}; [ "$seed" = 1 ]'
    user.finish(user.submit("lr=0.1", "seed=1..2", "--", "sh", "-c", script))
    wait_until(lambda: not user.processes(), "the queue to save its results and leave")
    folder = user.store / "submissions/0/1"
    (records,) = user.store.glob("runs/1-*/records")
    good, bad = ((records / f"{index}/attempt-1.jsonl").read_text() for index in (1, 2))
    rates = json.dumps([f"{rate}e-4" for rate in range(1, 11)])
    for name in ("plan.jsonl", "journal-1.jsonl"):
        text = (folder / name).read_text().replace('["0.1"]', rates)
        text = text.replace('"seed":[[1,2,', f'"seed":[[1,{count // 10},')
        text = text.replace('"runs":2', f'"runs":{count}').replace('"1-2"', f'"1-{count}"')
        (folder / name).write_text(text)
    draw = random.Random(1).random
    for index in range(1, count + 1):
        text = good if index % failing else bad
        for metric in ("loss", "accuracy"):
            text = text.replace(f'"{metric}":0.5', f'"{metric}":{draw()}')
        (records / str(index)).mkdir(exist_ok=True)
        (records / f"{index}/attempt-1.jsonl").write_text(text)
    user.delete_results(1)
