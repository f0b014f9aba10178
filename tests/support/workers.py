"""Programs that leave a mark each time they start, and the jobs that carried them."""

import contextlib
import os
from pathlib import Path

from .waiting import wait_until

HOLD = 'until [ -e "$HOME/go" ]; do sleep 0.2; done'


def marking(user, script):
    """The words of a command that marks the start of run `$n`, and then runs the script."""
    (user.home / "marks").mkdir(exist_ok=True)
    user.own(user.home / "marks")
    return ["--", "sh", "-c", f': >"$HOME/marks/$n-$STINT_ATTEMPT-$$"; {script}']


def marks(user):
    return [int(path.name.split("-")[0]) for path in (user.home / "marks").iterdir()]


def release(user):
    user.write(user.home / "go", "")


def await_running(user, id, count):
    def are_running():
        states = user.states(id)
        assert set(states) & {"pending", "running"}, user.stint("ls", id).stdout
        return states.count("running") >= count and len(marks(user)) >= count

    wait_until(are_running, f"{count} runs of {id} to start")


def all_jobs(user):
    return user.command("squeue", "--noheader", "--states=all", "--format=%i").stdout.split()


def kill_inside(user, host, role, number):
    """Signals the user's processes on that host that have this role."""
    for pid in user.processes():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            words = Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")
            if role.encode() in words and user.cluster.hosts[host].holds(pid):
                os.kill(pid, number)
