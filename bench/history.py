"""Reading the history: one submission of 100,000 runs, and filters over 20,000 submissions."""

import shutil
import statistics
import subprocess
import time
from pathlib import Path

from local import new_user, user_with_history
from measure import kilobytes, outcome, stint_processes
from support.histories import multiply_runs
from support.user import User

RUNS = 100_000


def cost(user: User, words: str) -> tuple[float, float, float]:
    """The seconds, the CPU seconds and the peak megabytes of one command."""
    began = time.perf_counter()
    done = user.command(
        "time", "-qf%U %S %M %x", "stint", *words.split(), stdout=subprocess.DEVNULL, status=None
    )
    own, system, size, status = map(float, done.stderr.split()[-4:])
    assert status == words.startswith("wait"), done.stderr
    return time.perf_counter() - began, own + system, size / 1024


def tell(user: User, words: str, seconds: float = 0, megabytes: float = 0, rounds: int = 5) -> None:
    costs = [cost(user, words) for _ in range(rounds)]
    taken, cpu, size = (statistics.median(one[part] for one in costs) for part in range(3))
    verdicts = [outcome(taken <= seconds, f"{seconds:g} s")] if seconds else []
    verdicts += [outcome(size <= megabytes, f"{megabytes:g} MB")] if megabytes else []
    print(f"    {words:28}{taken:7.3f} s, CPU {cpu:5.2f} s {size:6.1f} MB", *verdicts, flush=True)


def worker_peak(user: User) -> float:
    """Resumes one run. When its worker ends, it copies every run's records into the history."""
    results = user.store / "submissions/0/1/results.jsonl"
    peak = 0
    user.stint("resume", "1.1000", "--setup", f"rm '{results}'")
    workers = stint_processes(f"HOME={user.home}\0")
    while sizes := kilobytes(workers, "status", "VmHWM:"):
        peak = max(peak, *sizes.values())
        time.sleep(0.02)
    assert results.exists()
    return peak / 1024


def large_submission(folder: Path) -> None:
    user = new_user(folder)
    multiply_runs(user, RUNS)
    print(f"A submission of {RUNS:,} runs that have ended, with two parameters and three metrics")
    tell(user, "wait 1", megabytes=30, rounds=1)
    size = worker_peak(user)
    print(f"    {'a worker that settles them':50}{size:6.1f} MB", outcome(size <= 30, "30 MB"))
    tell(user, "ls 1", 0.5, 50)
    tell(user, "ls 1 --sort loss", megabytes=50)
    tell(user, "ls 1 --state failed", 0.2)
    tell(user, "show 1", 0.5)
    tell(user, "show 1.5", megabytes=30)
    for words in ("ls 1 --sort min:loss", "ls 1 --json"):
        tell(user, words, megabytes=50, rounds=1)
    tell(user, "report 1", megabytes=100, rounds=1)
    print(f"    its page has {(user.project / 'report-1.html').stat().st_size >> 20} MB")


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


PARTS = (large_submission, filters)
