"""Submitting, against bare sbatch and submitit, and the cost of an idle supervisor."""

import contextlib
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from measure import STINT, compare, cpu_seconds, medians, outcome, report_growth, seconds_on_host
from support.cluster import UID, Cluster
from support.tools import conda_forge
from support.user import User

IDLE_SECONDS = 240
SUBMITIT = """
import submitit, sys, time
executor = submitit.SlurmExecutor(folder=sys.argv[1])
executor.update_parameters(additional_parameters={"hold": True})
began, count = time.perf_counter(), int(sys.argv[2])
executor.map_array(abs, range(count)) if count > 1 else executor.submit(abs, 0)
print(time.perf_counter() - began)
"""


def fill_project(user: User, files: int) -> None:
    for number in range(files):
        parent = user.project / f"package{number // 50}"
        parent.mkdir(exist_ok=True)
        (parent / f"module{number}.py").write_text(f"NUMBER = {number}\n" * 200)
    user.write("job.sh", "#!/bin/sh\ntrue\n")
    user.own(user.project)
    user.commit()
    time.sleep(3)  # git and stint both read a file anew while it is only just written.
    user.git("status")


@contextlib.contextmanager
def cluster_user(folder: Path, files: int) -> Iterator[User]:
    folder.mkdir(exist_ok=True)
    binary = Path(shutil.copy(STINT, folder))
    with Cluster(folder / "cluster", MaxArraySize=10001, MaxJobCount=1000000) as cluster:
        user = User(folder, binary, cluster, UID)
        fill_project(user, files)
        yield user


def seconds_of(user: User, command: str) -> float:
    user.command("scancel", "--me")
    return seconds_on_host(user, command)


def submit_line(runs: int) -> str:
    return f"stint submit --sbatch=--hold n=1..{runs} -- true"


def submit(folder: Path) -> None:
    python = conda_forge("python=3.12", "submitit") / "bin/python"
    with cluster_user(folder, 1000) as user:
        seconds_of(user, submit_line(1))
        for what, runs, array in (("one job", 1, ""), ("a 1,000-run sweep", 1000, "-a 0-999")):
            submitit = [python, "-c", SUBMITIT, user.home / "submitit", runs]
            times = medians(
                21,
                stint=lambda: seconds_of(user, submit_line(runs)),
                sbatch=lambda: seconds_of(user, f"sbatch --hold {array} job.sh"),
            )
            times |= medians(3, submitit=lambda: float(user.command(*submitit).stdout))
            compare(f"Submit {what} from 1,000 files", times, sbatch=2)
        floor = medians(21, git=lambda: seconds_of(user, "git status --porcelain --ignored"))
        print(f"    of which git status takes {floor['git']:.4f} s")


def submit_tenfold(folder: Path) -> None:
    figures = []
    for size in (1000, 10000):
        with cluster_user(folder / str(size), size) as user:
            seconds_of(user, submit_line(1))
            taken = medians(7, stint=lambda: seconds_of(user, submit_line(size)))["stint"]
            peak = user.command("/usr/bin/time", "-f", "%M", *submit_line(size).split())
            figures.append((taken, int(peak.stderr.split()[-1]) / 1024))
    report_growth("Submit 10,000 runs from 10,000 files", figures)


def idle(folder: Path) -> None:
    with cluster_user(folder, 1) as user:
        calls = user.write(user.home / "calls", "")
        for program in ("scontrol", "squeue", "sacct", "sinfo"):
            user.wrap(program, f'echo >>"{calls}"; exec $REAL "$@"')
        id = user.submit("--time", "2h", "--", "sh", "-c", "echo up; sleep 9999")
        user.await_log(id, "up\n")
        calls.write_text("")
        before = cpu_seconds(user.home)
        time.sleep(IDLE_SECONDS)
        share = (cpu_seconds(user.home) - before) / IDLE_SECONDS
        count = len(calls.read_text())
        print(
            f"An idle run, in {IDLE_SECONDS} s: {count} Slurm queries, {share:.3%} of a CPU",
            outcome(count <= 1 and share < 0.001, "1 query, 0.1%"),
        )


PARTS = (submit, submit_tenfold, idle)
