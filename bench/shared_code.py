"""What the frozen code of a large project costs while a sweep's runs are live."""

import os
import time
from pathlib import Path

from measure import STINT, outcome
from support.user import User
from support.waiting import wait_until

FOLDERS = 300
FILES_IN_FOLDER = 50
LIVE_RUNS = 16


def usage(folder: Path) -> tuple[int, float]:
    """Inodes and megabytes, with each file counted once however many names it has."""
    blocks = {}
    for parent, folders, files in os.walk(folder):
        for name in folders + files:
            info = os.lstat(os.path.join(parent, name))
            blocks[info.st_ino] = info.st_blocks
    return len(blocks), sum(blocks.values()) / 2048


def while_live(user: User, runs: int, flag: str) -> tuple[int, float]:
    began = time.perf_counter()
    id = user.submit(flag, f"n=1..{runs}", "--", "sh", "-c", "echo up {n}; exec sleep 3000")
    root = Path(user.runs(id)[0]["dir"]).parent
    wait_until(lambda: len(list(root.glob("records/*/filled"))) == runs, "the code", 3000)
    seconds = time.perf_counter() - began
    inodes, size = usage(root)
    print(f"    {runs:3} live {flag:17}{inodes:7} inodes {size:6.1f} MB {seconds:5.1f} s")
    user.stint("cancel", id)
    user.finish(id)
    return inodes, size


def shared_code(folder: Path) -> None:
    user = User(folder, STINT)
    user.env["STINT_LOCAL_CPUS"] = str(LIVE_RUNS)
    user.configure("")
    for number in range(FOLDERS * FILES_IN_FOLDER):
        user.write(f"part{number % FOLDERS}/module{number}.py", f"value = {number}\n" * 100)
    print(f"A sweep of a project of {FOLDERS * FILES_IN_FOLDER} files")
    user.stint("run", "--", "true")
    private = while_live(user, 1, "--no-share-code")
    one, many = (while_live(user, runs, "--share-code") for runs in (1, LIVE_RUNS))
    for what, shares in (
        ("each further run", [(all - first) / (LIVE_RUNS - 1) for all, first in zip(many, one)]),
        (f"each of {LIVE_RUNS} runs", [all / LIVE_RUNS for all in many]),
    ):
        inodes, size = (share / whole for share, whole in zip(shares, private))
        print(
            f"    {what} has {inodes:.3f} of a private copy's inodes and {size:.3f} of its space",
            outcome(max(inodes, size) <= 0.1, "a tenth"),
        )


PARTS = (shared_code,)
