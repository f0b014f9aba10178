"""Using tests/programs, and the promises that every continued run must keep."""

import re
from pathlib import Path

from .user import PYTHON

PROGRAMS = Path(__file__).parent.parent / "programs"
COUNTER = [PYTHON, "counter.py"]


def add_programs(user, *names):
    user.configure("")
    for name in names or ["counter.py"]:
        user.write(name, (PROGRAMS / name).read_bytes())
    return user


def causes(run):
    return [attempt["ended_by"] for attempt in run["attempts"]]


def assert_unbroken(user, run):
    """No saved step is lost, no attempt overlaps another, and every attempt's log is kept."""
    log = user.logs(run["id"])
    assert "OVERLAP" not in log
    saved = {}
    for rank, verb, step in re.findall(r"rank (\d+) (loaded|saved) (\d+)", log):
        if verb == "saved":
            saved[rank] = int(step)
        else:
            assert int(step) >= saved.get(rank, 0), log
    attempts = run["attempts"]
    for earlier, later in zip(attempts, attempts[1:]):
        assert (earlier["ended"] or 0) <= later["started"]
    for attempt in attempts:
        assert f"run {run['id']} attempt {attempt['number']} |" in log


def assert_ended(user, id, state, *ended_by):
    (run,) = user.finish(id)
    assert (run["state"], causes(run)) == (state, list(ended_by)), user.stint("show", id).stdout
    assert_unbroken(user, run)
    return run


def queued_jobs(user):
    return user.command("squeue", "--noheader", "--array", "--format=%i %T").stdout.splitlines()
