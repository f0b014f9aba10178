"""A lab's machines against bare ssh, and PBS against bare qsub."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from measure import STINT, compare, medians, seconds_on_host
from on_slurm import fill_project
from support.cluster import UID
from support.lab import Lab
from support.user import User
from workers import report_fullness

LAB = "--machines n1 --machines n2 --machines n3"


@contextlib.contextmanager
def lab_user(folder: Path, files: int) -> Iterator[User]:
    with Lab(folder / "lab") as lab:
        user = User(folder, Path(shutil.copy(STINT, folder)), lab, UID)
        fill_project(user, files)
        yield user


def submit_on_machines(folder: Path) -> None:
    with lab_user(folder, 1000) as user:

        def settled(command: str) -> float:
            seconds = seconds_on_host(user, command)
            user.stint("wait", status=None)
            return seconds

        times = medians(
            7,
            stint=lambda: settled(f"stint submit {LAB} -- true"),
            ssh=lambda: settled("for m in n1 n2 n3; do ssh $m true & done; wait"),
        )
        compare("Submit to three machines from 1,000 files, against ssh to each", times, ssh=2)


def full_machines(folder: Path) -> None:
    with lab_user(folder, 1) as user:
        report_fullness(user, [*LAB.split(), "--gpus=1"], runs=200, slots=6, target=0.95)


def submit_on_pbs(folder: Path) -> None:
    """On the PBS that this shell reaches, so it runs only by name. Its jobs are held."""
    user = User(folder, Path(shutil.copy(STINT, folder)))
    user.env |= {name: text for name, text in os.environ.items() if name.startswith("PBS_")}
    user.env |= {"PATH": f"{user.bin}:{os.environ['PATH']}", "STINT_PROFILE": "pbs"}
    fill_project(user, 1)

    def by_stint(runs: int) -> float:
        seconds = seconds_on_host(user, f"stint submit --no-snapshot --qsub=-h n=1..{runs} -- true")
        user.cancel_all()
        return seconds

    def by_qsub(options: str) -> float:
        seconds = seconds_on_host(user, f"qsub -h {options} job.sh >~/id")
        user.command("qdel", (user.home / "id").read_text().strip())
        return seconds

    for what, runs, array in (("one job", 1, ""), ("a 1,000-run sweep", 1000, "-J 1-1000")):
        # Without -f, qsub leaves a process behind that keeps its login for the next call.
        times = medians(
            7,
            stint=lambda: by_stint(runs),
            qsub=lambda: by_qsub(array),
            qsub_f=lambda: by_qsub(f"-f {array}"),
        )
        compare(f"Submit {what} to PBS, with no snapshot", times, qsub=2, qsub_f=2)


PARTS = (submit_on_machines, full_machines)
BY_NAME = (submit_on_pbs,)
