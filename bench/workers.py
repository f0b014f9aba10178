"""Workers on the test cluster: their cost for each run, how full they are, and their size."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import measure
from measure import compare, medians, outcome
from on_slurm import cluster_user, seconds_of
from support.user import User

XARGS = "seq 2000 | xargs -P 2 -I @ sh -c 'exec /bin/true >$0/@.log 2>&1' $(mktemp -dp ~)"
# `sbatch --wait` looks only every few seconds, which would flatter stint.
IN_ONE_JOB = "{ sbatch -c 2 -o /dev/null xargs.sh; until rm ~/done 2>&1; do sleep 0.01; done; }"


def trivial_runs(count: int) -> str:
    return f"stint wait $(stint submit --no-snapshot --workers 1 --slots 2 n=1..{count} -- true)"


def settled_seconds(user: User, command: str) -> float:
    """Slurm schedules about once a second, so each rival starts at the same point of one."""
    while user.command("squeue", "--noheader").stdout:
        time.sleep(0.1)
    time.sleep(2 - time.time() % 1)
    return seconds_of(user, command)


def one_worker(folder: Path) -> None:
    with cluster_user(folder, 1) as user:
        user.write("xargs.sh", f"#!/bin/sh\n{XARGS}\ntouch ~/done\n")
        times = medians(
            5,
            stint=lambda: settled_seconds(user, trivial_runs(2000)),
            xargs=lambda: settled_seconds(user, IN_ONE_JOB),
        )
        compare("2,000 trivial runs in one worker, start-up included", times, xargs=2.5)


def report_fullness(user: User, flags: list[str], runs: int, slots: int, target: float) -> None:
    seconds = 2
    id = user.submit(*flags, f"n=1..{runs}", "--", "sleep", seconds)
    assert {run["state"] for run in user.finish(id)} == {"completed"}
    (row,) = user.json("ls")
    ended = max(run["attempts"][-1]["ended"] for run in user.runs(id))
    share = runs * seconds / (slots * (ended - row["submitted"]))
    print(
        f"{runs} runs of {seconds} s in {slots} slots: {share:.1%} of the time from submission",
        f"to the last end was in the programs {outcome(share >= target, f'{target:.0%}')}",
    )


def full_workers(folder: Path) -> None:
    with cluster_user(folder, 1) as user:
        report_fullness(user, ["--workers=3", "--slots=8"], runs=500, slots=3 * 8, target=0.9)


def large_worker(folder: Path) -> None:
    figures = []
    for runs in (10000, 100000):
        with cluster_user(folder / str(runs), 1) as user, ThreadPoolExecutor() as pool:
            began = time.perf_counter()
            flags = ["--no-snapshot", "--workers=1", "--slots=2"]
            id = user.submit(*flags, f"n=1..{runs}", "--", "true")
            waiting = pool.submit(user.stint, "wait", id, timeout=3000)
            size = measure.peak_megabytes(f"SLURM_SUBMIT_DIR={user.project}", waiting.done, pause=1)
            waiting.result()
            figures.append((time.perf_counter() - began, size))
    measure.report_growth("100,000 trivial runs in one worker", figures)
    print(f"    all its processes together {outcome(figures[1][1] < 30, 'under 30 MB')}")


PARTS = (one_worker, full_workers, large_worker)
