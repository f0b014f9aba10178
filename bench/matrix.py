"""Every command and output form, the page and the Python package, as one submission grows."""

import contextlib
import os
import shutil
import statistics
from collections.abc import Iterator
from pathlib import Path

from measure import STINT, outcome
from support.histories import RATES, multiply_runs
from support.over_ssh import Network
from support.user import User
from support.wheels import python_with_stint

SIZES = (10, 1000, 10_000, 100_000)
AWKWARD = 1000
SKIPPING = "submit --skip-done lr=RATES seed=SEEDS --retries=4 -- sh train.sh"
WORKS = [
    *(
        "ls",
        "ls --json",
        "ls ID",
        "ls ID --json",
        "ls ID --csv",
        "ls ID --markdown",
        "ls ID --latex",
    ),
    *(
        "ls ID --sort loss",
        "ls ID --sort min:loss",
        "ls ID ID2 --sort loss",
        "ls ID --state failed",
    ),
    *("ls ID --where loss<0.3", "ls ID --grep nowhere", "ls ID --mean-over seed"),
    *("ls ID --at min:loss", "ls ID --columns lr,loss --csv", "ls ID --columns size"),
    *("show ID", "show ID --json", "show ID.5", "logs ID", "logs ID --json", "logs ID --tail 1"),
    *("logs ID.5", "metrics ID", "metrics ID --csv", "metrics ID --json", "report ID -o-"),
    *("report ID --json", "path ID", "path ID --best min:loss", "diff ID.1 ID.2", "wait ID"),
    *("cancel ID", "hold ID", "release ID", "tag ID paper", "tasks", "info", "gc --dry-run"),
    *("gc ID --dry-run", "rerun ID --dry-run", "extend ID seed=0 --dry-run", "fetch ID --to COPY"),
    *("restore ID COPY", "page", "python"),
]
# The most time at the largest size, as a multiple of that of `ls ID`.
TARGETS = {
    "ls ID --json": 4,
    "show ID": 2,
    "report ID -o-": 8,
    "ls ID ID2 --sort loss": 2.8,
    "cancel ID": 1.2,
    "first wait": 4,
    "skip-done": 6,
}
PAGE = """
import json, subprocess, sys, urllib.request
question = {"what": "table", "host": sys.argv[1].rpartition(":")[0] or "local", "ids": sys.argv[1:]}
with subprocess.Popen(["stint", "ui", sys.argv[1]], stdout=subprocess.PIPE, text=True) as server:
    address = server.stdout.readline().partition("#")[0].strip()
    ask = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    while not (news := json.load(ask(address + "watch", json.dumps([[question, ""]]).encode()))):
        pass
    server.terminate()
    assert news[0][2]["count"], news
"""

Cost = tuple[float, float]


def cost_once(user: User, *words: object) -> Cost:
    """Its seconds, and the megabytes of its largest process on this side."""
    timing = 'a=$EPOCHREALTIME; /usr/bin/time -qo ~/size -f%M "$@" >/dev/null; s=$?'
    script = f"rm -rf ~/copy; {timing}; echo $EPOCHREALTIME $a $(<~/size); exit $s"
    done = user.command("bash", "-c", script, "-", *words, status=None, timeout=3000)
    assert done.returncode in (0, words[1] == "wait"), f"{words}: {done.stderr}"
    ended, began, size = map(float, done.stdout.split())
    return ended - began, size / 1024


def cost(user: User, *words: object) -> Cost:
    """The median of three, or one round where that takes long."""
    costs = [cost_once(user, *words)]
    costs += [cost_once(user, *words) for _ in range(2 * (costs[0][0] < 0.3))]
    return statistics.median(one[0] for one in costs), costs[0][1]


def words_of(work: str, user: User, host: str, python: Path) -> list[object]:
    if work in ("page", "python"):
        program = PAGE if work == "page" else "import stint, sys; assert stint.runs(sys.argv[1])"
        return [python, "-c", program, f"{host}1"]
    named = work.replace("ID2", f"{host}2").replace("ID", f"{host}1")
    words: list[object] = ["stint", *named.split()]
    if host and "ID" not in work and work != "tasks":
        words += ["--host", host[:-1]]
    return [user.home / "copy" if word == "COPY" else word for word in words]


@contextlib.contextmanager
def history(folder: Path, runs: int, awkward: int) -> Iterator[tuple[User, User]]:
    """A workstation with that history, and a laptop that reaches it as `box`."""
    folder.mkdir()
    with contextlib.ExitStack() as stack:
        network = Network(folder, Path(shutil.copy(STINT, folder)), stack)
        box = network.workstation("box")
        box.env["STINT_PROFILE"] = "local"
        multiply_runs(box, runs, awkward=awkward)
        box.stint("run", "--", "true")
        network.laptop.configure("")
        os.sync()
        yield box, network.laptop


def beside_bare_tools(box: User, costs: dict[str, Cost], runs: int) -> None:
    (root,) = box.store.glob("runs/1-*")
    listing = box.write(box.home / "logs", "\n".join(map(str, root.glob("records/*/*.log"))))
    cat, _ = cost(box, "xargs", "-a", listing, "-d\n", "cat")
    ratio = cost(box, "stint", "logs", 1)[0] / cat
    print(f"logs ID takes {ratio:.2f}x the time of cat", outcome(ratio <= 2, "2x"))
    size = len(box.stint("report", 1, "-o-").stdout) / 1e6
    print(f"The report has {size:.1f} MB", outcome(size < 10, "10 MB"))
    size = costs["ls ID ID2 --sort loss"][1]
    print(f"ls ID ID2 --sort loss takes {size:.0f} MB", outcome(size <= 60, "60 MB"))
    box.command("cp", "-a", root, box.home / "twin")
    os.sync()
    removing, _ = cost_once(box, "rm", "-r", box.home / "twin")
    os.sync()
    freeing, _ = cost_once(box, "stint", "gc", 1, "--force")
    assert not root.exists()
    print(
        f"gc of {runs:,} runs takes {freeing:.1f} s, {freeing / removing:.2f}x the time of rm -r",
        outcome(freeing <= 1.3 * removing, "1.3x"),
    )


def measure_history(box: User, laptop: User, runs: int, python: Path) -> list[dict[str, Cost]]:
    """Here, and over SSH."""
    here, there = {}, {}
    # So that all is in the page cache.
    box.command("find", box.store, "-type", "f", "-exec", "cksum", "{}", "+")
    here["first wait"] = cost_once(box, "stint", "wait", 1)
    for work in WORKS:
        here[work] = cost(box, *words_of(work, box, "", python))
        if runs != SIZES[-2]:
            there[work] = cost(laptop, *words_of(work, laptop, "box:", python))
    words = SKIPPING.replace("RATES", ",".join(RATES)).replace("SEEDS", f"1..{runs // 10}").split()
    here["skip-done"] = cost(box, "stint", *words[:2], "--dry-run", *words[2:])
    return [here, there]


def matrix(folder: Path) -> None:
    python = python_with_stint(STINT, folder)
    shapes = {f"{runs:,}": (runs, 100) for runs in SIZES[:-1]}
    shapes |= {"awkward": (AWKWARD, 1), f"{SIZES[-1]:,}": (SIZES[-1], 100)}
    here, there = {}, {}
    for name, (runs, awkward) in shapes.items():
        with history(folder / name.replace(",", ""), runs, awkward) as (box, laptop):
            here[name], there[name] = measure_history(box, laptop, runs, python)
            if runs == SIZES[-1]:
                beside_bare_tools(box, here[name], runs)
    small, middle, tenth, _, large = shapes
    columns = (small, middle, "awkward", large)
    print("Seconds by the number of runs, here and then over SSH. Growth is from a tenth.")
    print(f"{'':30}", *(f"{name:>8}" for name in (*columns, "MB", "growth", *columns)))
    for work, (seconds, size) in sorted(here[large].items(), key=lambda item: -item[1][0]):
        figures = [f"{here[name][work][0]:8.3f}" for name in columns]
        figures += [f"{size:8.0f}", f"{seconds / here[tenth][work][0]:7.1f}x"]
        figures += [f"{there[name][work][0]:8.3f}" for name in columns if work in there[name]]
        ratio = seconds / here[large]["ls ID"][0]
        if work in TARGETS:
            figures += [f"{ratio:.1f}x ls ID", outcome(ratio <= TARGETS[work], f"{TARGETS[work]}x")]
        print(f"{work:30}", *figures, flush=True)


PARTS = (matrix,)
