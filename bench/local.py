"""The local backend: many runs, ranks, output and a long history."""

import os
import random
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import measure
from measure import STINT, compare, medians, report_growth, timed
from support.tools import frameworks
from support.user import User

PRINTER = "yes 'step 123456 loss 0.123456 lr 0.000300 tokens/s 123456.7' | head -c"
RUNS_IN_A_SUBMISSION = 5


def new_user(folder: Path) -> User:
    user = User(folder, STINT)
    del user.env["STINT_LOCAL_CPUS"]
    return user


def shell(user: User, script: str) -> Callable[[], object]:
    return lambda: user.command("sh", "-c", script, stdout=subprocess.DEVNULL, timeout=3000)


def in_background(words: str) -> str:
    return f"stint wait $(stint submit --no-snapshot {words})"


def trivial_runs(count: int) -> str:
    return in_background(f"--max-parallel 2 n=1..{count} -- true")


def many_runs(folder: Path) -> None:
    user = new_user(folder)
    rivals = {
        "stint": trivial_runs(2000),
        "xargs": "seq 2000 | xargs -P 2 -I @ sh -c 'exec /bin/true >$0/@.log 2>&1' $(mktemp -dp .)",
        "parallel": "seq 2000 | parallel -j 2 /bin/true {} '>'$(mktemp -dp .)/{}.log",
        "spooler": "export TMPDIR=$(mktemp -dp $PWD) TS_SOCKET=$HOME/socket; tsp -S 2; "
        "for n in $(seq 2000); do tsp true; done; tsp -w; tsp -K",
    }
    times = medians(3, **{name: timed(shell(user, script)) for name, script in rivals.items()})
    compare("2,000 trivial runs, two at a time", times, xargs=1, spooler=1)


def pipeline(folder: Path) -> None:
    user = new_user(folder)
    user.configure("tasks: {a: {params: {n: 1}, run: 'true'}, b: {needs: a, run: 'true'}}")
    times = medians(
        3,
        **{
            name: timed(shell(user, in_background(f"b n=1..{points}")))
            for name, points in (("stint", 1600), ("a quarter", 400))
        },
    )
    compare("A two-stage pipeline of 3,200 runs", times, **{"a quarter": 4.4})


def ranks(folder: Path) -> None:
    user = new_user(folder)
    torchrun = [frameworks() / "bin/torchrun", "--standalone", "--no-python"]
    times = medians(
        9,
        stint=timed(lambda: user.stint("run", "--nproc-per-node=4", "--", "true")),
        torchrun=timed(lambda: user.command(*torchrun, "--nproc-per-node=4", "true")),
    )
    compare("Start and reap four ranks", times, torchrun=1 / 50)
    with user.start("stint", "run", "--nproc-per-node=4", "--", "sleep", "14"):
        time.sleep(12)
        own = measure.stint_processes(f"HOME={user.home}\0")
        size = sum(measure.kilobytes(own, "smaps_rollup", "Pss:").values()) / 1024
    print(f"    its {len(own)} processes use {size:.1f} MB", measure.outcome(size <= 5, "5 MB"))


def output(folder: Path) -> None:
    user = new_user(folder)
    clear = shell(user, 'rm -rf log "$STINT_HOME/runs"; sync -f .')
    for size, rounds in (("1G", 5), ("10G", 1)):
        printing = shell(user, in_background(f'-- sh -c "{PRINTER} {size} || true"'))
        redirected = shell(user, f"{PRINTER} {size} >log")
        times = medians(rounds, stint=timed(printing, clear), redirected=timed(redirected, clear))
        compare(f"A rank prints {size}", times, redirected=1.5)
    clear()
    with ThreadPoolExecutor() as pool:
        peak = measure.peak_megabytes(f"HOME={user.home}\0", pool.submit(printing).done)
    print(f"    stint's processes peak at {peak:.1f} MB together")


def first_run(folder: Path) -> None:
    user = new_user(folder)
    sizes = random.Random(1)
    for number in range(19_000):
        text = f"NUMBER = {number}\n" * sizes.randrange(20, 600)
        user.write(f"code/package{number // 1000}/part{number // 40}/module{number}.py", text)
    user.git("init", "-q")
    user.git("config", "gc.auto", "0")
    user.commit()
    works = {
        "stint": "STINT_HOME=$(mktemp -dp ~) stint run -- true",
        "cp": "cp -r --reflink=never code $(mktemp -dp ~)",
    }
    times = medians(3, **{name: timed(shell(user, work), os.sync) for name, work in works.items()})
    compare("The first run of a project with 19,000 files", times, cp=1.5)


def user_with_history(folder: Path, runs: int) -> User:
    """One real submission, and copies of its records under the other ids."""
    user = new_user(folder / str(runs))
    user.stint("run", f"n=1..{RUNS_IN_A_SUBMISSION}", "--", "true")
    user.stint("ls")
    files = {path.name: path.read_bytes() for path in user.store.glob("submissions/0/1/*.json*")}
    for id in range(2, runs // RUNS_IN_A_SUBMISSION + 1):
        copy = user.store / f"submissions/{id // 500 * 500}/{id}"
        copy.mkdir(parents=True)
        for name, content in files.items():
            (copy / name).write_bytes(content)
    assert user.json("ls")[-1]["counts"]["completed"] == RUNS_IN_A_SUBMISSION
    return user


def history(folder: Path) -> None:
    short, long, longer = (user_with_history(folder, runs) for runs in (100, 100000, 1000000))
    for runs, user in (("100,000", long), ("1,000,000", longer)):
        times = medians(
            51, stint=timed(lambda: user.stint("ls")), with_100=timed(lambda: short.stint("ls"))
        )
        compare(f"ls with {runs} runs in the history", times, with_100=2)


def tenfold(folder: Path) -> None:
    works: dict[str, Callable[[int], str]] = {
        "20,000 trivial runs": lambda times: trivial_runs(2000 * times),
        "40 ranks that sleep 1 s": lambda times: in_background(
            f"--nproc-per-node {4 * times} -- sleep 1"
        ),
    }
    for number, (what, script) in enumerate(works.items()):
        figures = []
        for times in (1, 10):
            user = new_user(folder / f"{number}-{times}")
            with ThreadPoolExecutor() as pool:
                taken = pool.submit(timed(shell(user, script(times))))
                size = measure.peak_megabytes(f"HOME={user.home}\0", taken.done)
            figures.append((taken.result(), size))
        report_growth(what, figures)


PARTS = (many_runs, pipeline, ranks, output, first_run, history, tenfold)
