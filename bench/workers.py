"""Workers on the test cluster: their cost for each run, how full they are, and their size."""

import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import measure
from measure import STINT, compare, medians, outcome
from on_slurm import cluster_user, seconds_of
from support.user import User
from support.waiting import wait_until

XARGS = "seq 2000 | xargs -P 2 -I @ sh -c 'exec /bin/true >$0/@.log 2>&1' $(mktemp -dp ~)"
# `sbatch --wait` looks only every few seconds, which would flatter stint.
IN_ONE_JOB = "{ sbatch -c 2 -o /dev/null xargs.sh; until rm ~/done 2>&1; do sleep 0.01; done; }"
# Their numbers in NFS 4.
NFS_OPERATIONS = {
    "CLOSE": 4,
    "COMMIT": 5,
    "CREATE": 6,
    "DELEGRETURN": 8,
    "LINK": 11,
    "LOOKUP": 15,
    "OPEN": 18,
    "READ": 25,
    "READDIR": 26,
    "REMOVE": 28,
    "RENAME": 29,
    "SETATTR": 34,
    "WRITE": 38,
}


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
        compare("2,000 trivial runs in one worker, start-up included", times, xargs=1.1)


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
        report_fullness(user, ["--workers=3", "--slots=8"], runs=500, slots=3 * 8, target=0.97)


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


def many_nodes(folder: Path) -> None:
    """The file server's load is simulated. The controller's is counted in a real sweep."""
    with cluster_user(folder, 1) as user:
        print("Simulated nodes of 8 slots, with runs of 30 to 90 s. For each run they read:")
        for runs, nodes in ((100_000, 100), (1_000_000, 100), (1_000_000, 1000)):
            id = user.submit("--workers=1", "--sbatch=--hold", f"n=1..{runs}", "--", "true")
            words = [STINT.parent / "many_nodes", user.store, str(id), str(nodes)]
            records, look_ups, files, size = map(float, subprocess.check_output(words).split())
            print(
                f"    {runs:>9,} runs on {nodes:>5,} nodes: {records:.1f} runs' records,",
                f"{look_ups:.1f} names, and {files:.2f} shared files with {size:.0f} bytes",
                flush=True,
            )
            user.stint("cancel", id)
        calls = user.write(user.home / "calls", "")
        for program in ("sbatch", "srun", "scontrol", "squeue", "sacct", "sinfo", "scancel"):
            user.wrap(program, f'echo >>"{calls}"; exec $REAL "$@"')
        for runs in (60, 600):
            calls.write_text("")
            user.submit("--workers=3", "--slots=8", f"n=1..{runs}", "--", "sleep", "0.5")
            wait_until(lambda: not user.command("/usr/bin/squeue", "-h").stdout, "the end", 600, 1)
            print(f"{runs} real runs in three workers call Slurm {len(calls.read_text())} times")


def nfs_requests(folder: Path) -> None:
    """In the guest of scripts/site. The difference of two sweeps leaves out the worker's own."""

    def count(runs: int, flag: str) -> Counter[str]:
        def so_far() -> Counter[str]:
            lines = Path("/proc/net/rpc/nfsd").read_text().splitlines()
            fields = {name: rest for name, *rest in map(str.split, lines)}
            kinds = {name: int(fields["proc4ops"][1 + op]) for name, op in NFS_OPERATIONS.items()}
            return Counter(all=int(fields["rpc"][0]), **kinds)

        before = so_far()
        id = user.submit("--workers=1", "--slots=1", flag, f"n=1..{runs}", "--", "true")
        wait_until(lambda: not user.command("squeue", "-h").stdout, "the end", 3000, 3)
        taken = so_far() - before
        assert user.states(id) == ["completed"] * runs
        return taken

    with cluster_user(folder, 0) as user:
        for what, flag in (
            ("in place", "--no-snapshot"),
            ("of one frozen file and git", "--snapshot"),
        ):
            more = count(45, flag) - count(5, flag)
            each = more.pop("all") / 40
            print(f"A trivial run {what}: {each:.0f} requests", outcome(each <= 40, "40"))
            kinds = ", ".join(f"{name} {total / 40:.1f}" for name, total in more.most_common())
            print(f"    {kinds}; the rest only ask for attributes")


PARTS = (one_worker, full_workers, large_worker, many_nodes)
BY_NAME = (nfs_requests,)
