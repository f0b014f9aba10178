"""The gap between attempts on a site with Slurm's own requeue delay, and a simulated month."""

import contextlib
import re
import shutil
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

from measure import STINT, outcome
from support.cluster import UID, Cluster
from support.tools import conda_forge
from support.user import User
from support.waiting import wait_until

ROOT = Path(__file__).resolve().parent.parent
GAPS = 7
MONTHS = 5
SCHEDULERS = {
    "a scheduling pass each second": "batch_sched_delay=0,sched_interval=1,bf_interval=2",
    "default scheduling": "bf_window=1440",
}
# It notes when it begins and ends. Its length varies, since Slurm counts whole seconds.
WORK = 'date +%s.%N >>"$0"; sleep 4.$(shuf -i 0-9 -n 1); date +%s.%N >>"$0"'
PLAIN = f"""#!/bin/sh
sh -c '{WORK}' "$1"
[ "$SLURM_RESTART_COUNT" ] || scontrol requeue "$SLURM_JOB_ID"
"""
SUBMITIT = f"""
import os, signal, subprocess, submitit, sys, time
class Work(submitit.helpers.Checkpointable):
    def __call__(self, notes):
        subprocess.run(["sh", "-c", {WORK!r}, notes])
        if "SLURM_RESTART_COUNT" not in os.environ:
            os.kill(os.getpid(), signal.SIGUSR2)
            time.sleep(60)
executor = submitit.SlurmExecutor(folder="submitit")
executor.update_parameters(time=60)
executor.submit(Work(), sys.argv[1])
"""


@contextlib.contextmanager
def usual_site(folder: Path, scheduling: str) -> Iterator[User]:
    folder.mkdir()
    binary = Path(shutil.copy(STINT, folder))
    munge = f"socket={folder}/cluster/munge"
    with Cluster(folder / "cluster", AuthInfo=munge, SchedulerParameters=scheduling) as cluster:
        yield User(folder, binary, cluster, UID)


def await_gaps(notes: Path, count: int) -> list[float]:
    def times() -> list[float]:
        return [float(word) for word in notes.read_text().split()] if notes.exists() else []

    wait_until(lambda: len(times()) > 2 * count + 1, f"the gaps in {notes.name}", 600, 1)
    return [begun - ended for ended, begun in zip(times()[1::2], times()[2::2])]


def gap(folder: Path) -> None:
    python = conda_forge("python=3.12", "submitit") / "bin/python"
    for number, (site, scheduling) in enumerate(SCHEDULERS.items()):
        with usual_site(folder / str(number), scheduling) as user:
            user.configure("")
            script = f"{WORK}; [ $STINT_ATTEMPT -gt {GAPS} ] || exit 75"
            user.submit("--", "sh", "-c", script, user.home / "stint")
            gaps = await_gaps(user.home / "stint", GAPS)
            median = statistics.median(gaps)
            print(
                f"The gap between attempts, with {site}: stint {median:.1f} s,",
                f"at most {max(gaps):.1f} s {outcome(median <= 3, '3 s')}",
            )
            user.command("sbatch", user.write("plain.sh", PLAIN), user.home / "requeue")
            user.command(python, "-c", SUBMITIT, user.home / "submitit")
            for rival in ("requeue", "submitit"):
                (taken,) = await_gaps(user.home / rival, 1)
                print(f"    {rival:10}{taken:9.1f} s   {taken / median:.0f}x as long", flush=True)


def month(folder: Path) -> None:
    subprocess.run(["make", "-C", ROOT, "simulator"], check=True, capture_output=True)
    words = [str(ROOT / "build/simulate"), "--days", "30", "--seeds", str(MONTHS)]
    told = subprocess.run(words, check=True, capture_output=True, text=True).stdout
    print(f"The productive share of 30 days on 128 nodes, simulated with {MONTHS} seeds:")
    for who in ("stint", "plain requeue"):
        shares = [float(share) for share in re.findall(rf"^{who}: ([\d.]+)%", told, re.M)]
        print(
            f"    {who:15}{statistics.mean(shares):.1f}%, {min(shares):.1f} to {max(shares):.1f}",
            outcome(min(shares) >= 94, "94%") if who == "stint" else "",
        )


PARTS = (gap, month)
