"""Functions on the test cluster, against submitit."""

from pathlib import Path

from measure import STINT, compare
from on_slurm import cluster_user
from support.tools import conda_forge
from support.wheels import python_with_stint

CALLS = 1000
PROGRAM = """
import sys, time
began, calls = time.perf_counter(), range(int(sys.argv[2]))
if sys.argv[1] != "submitit":
    import stint
    pool = stint.Executor(workers=3, slots=2)
    results = list(pool.map(lambda n: n * n, calls, chunksize=int(sys.argv[1])))
else:
    import submitit
    pool = submitit.SlurmExecutor(folder="../submitit")  # Or stint would freeze its files.
    pool.update_parameters(array_parallelism=len(calls))
    results = [job.result() for job in pool.map_array(lambda n: n * n, calls)]
assert results == [n * n for n in calls]
print(time.perf_counter() - began)
"""


def python_calls(folder: Path) -> None:
    base = conda_forge("python=3.12", "submitit") / "bin/python"
    python = python_with_stint(STINT, folder, base)
    with cluster_user(folder / "site", 1) as user:

        def seconds(how: object) -> float:
            printed = user.command(python, "-c", PROGRAM, how, CALLS, timeout=3000).stdout
            return float(printed.split()[-1])  # submitit's warnings come before it.

        theirs = seconds("submitit")
        for size in (1, 10):
            what = f"{CALLS:,} small calls on Slurm, stint's in three workers, {size} to a run"
            compare(what, {"stint": seconds(size), "submitit": theirs}, submitit=1 / 5)


PARTS = (python_calls,)
