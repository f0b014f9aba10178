"""Filters over 20,000 submissions."""

import shutil
import statistics
import subprocess
import time
from pathlib import Path

from local import user_with_history
from measure import outcome
from support.user import User

RUNS = 100_000


def cost(user: User, words: str) -> tuple[float, float, float]:
    """The seconds, the CPU seconds and the peak megabytes of one command."""
    began = time.perf_counter()
    done = user.command(
        "time", "-qf%U %S %M %x", "stint", *words.split(), stdout=subprocess.DEVNULL, status=None
    )
    own, system, size, status = map(float, done.stderr.split()[-4:])
    assert status == 0, done.stderr
    return time.perf_counter() - began, own + system, size / 1024


def tell(user: User, words: str, seconds: float = 0, rounds: int = 5) -> None:
    costs = [cost(user, words) for _ in range(rounds)]
    taken, cpu, size = (statistics.median(one[part] for one in costs) for part in range(3))
    verdicts = [outcome(taken <= seconds, f"{seconds:g} s")] if seconds else []
    print(f"    {words:28}{taken:7.3f} s, CPU {cpu:5.2f} s {size:6.1f} MB", *verdicts, flush=True)


def filters(folder: Path) -> None:
    user = user_with_history(folder, RUNS)
    user.stint("tag", *range(1000, 20001, 1000), "paper")
    # A folder that has only just changed is not trusted to the cache.
    time.sleep(2.5)
    print(f"Filters over {RUNS:,} runs in 20,000 submissions; the first fills the cache")
    shutil.rmtree(user.store / "cache", ignore_errors=True)
    tell(user, "ls --tag paper", rounds=1)
    assert len(user.json("ls", "--tag", "paper")) == 20
    for words in ("--tag paper", "--tag paper --runs", "--state failed", "--project . --since 1d"):
        tell(user, f"ls {words}", 0.2)
    tell(user, "gc --tag paper --dry-run", rounds=3)


PARTS = (filters,)
