"""Working on a cluster from another machine, with 50 ms of round trip and an open connection."""

import contextlib
import itertools
import os
import shutil
from pathlib import Path

from measure import STINT, compare, medians, outcome
from on_slurm import fill_project
from support.cluster import UID, Cluster
from support.over_ssh import Network
from support.user import User

FILES = 10000
MOST_BYTES = 50000
SHARED = "ControlMaster auto\nControlPath /run/shared-%C\nControlPersist 1h\n"


def seconds_of(me: User, command: str) -> float:
    script = f"a=$EPOCHREALTIME; ({command}) >/dev/null; echo $EPOCHREALTIME $a"
    ended, began = me.command("bash", "-ec", script).stdout.split()
    return float(ended) - float(began)


def ssh(folder: Path) -> None:
    binary = Path(shutil.copy(STINT, folder))
    with contextlib.ExitStack() as stack:
        network = Network(folder, binary, stack)
        cluster = stack.enter_context(Cluster(folder / "cluster"))
        campus = network.serve("campus", User(folder, binary, cluster, UID))
        (campus.home / ".bashrc").unlink()  # rsync cannot work with one that prints.
        me, line = network.laptop, network.lines["campus"]
        with open(me.home / ".ssh/config", "a") as config:
            config.write(SHARED)
        fill_project(me, FILES)
        submit = "stint submit --host campus --sbatch=--hold -- true"
        by_hand = "rsync -a --exclude=.git ./ campus:copy/ && "
        by_hand += f"ssh campus SLURM_CONF={cluster.conf} sbatch --hold copy/job.sh"
        for command in (submit, by_hand):
            seconds_of(me, command)
        os.sync()
        line.delay = 0.025
        edits = itertools.count()
        sent = []

        def after_an_edit(command: str) -> float:
            with open(me.project / "package7/module350.py", "a") as module:
                module.write(f"EDIT = {next(edits)}\n")
            before = line.carried["up"]
            seconds = seconds_of(me, command)
            if command == submit:
                sent.append(line.carried["up"] - before)
            return seconds

        times = medians(
            9, stint=lambda: after_an_edit(submit), rsync=lambda: after_an_edit(by_hand)
        )
        compare(f"submit over SSH after a one-line edit in {FILES} files", times, rsync=0.5)
        print(f"    it sent {max(sent)} bytes", outcome(max(sent) < MOST_BYTES, "under 50 KB"))
        times = medians(
            9,
            stint=lambda: seconds_of(me, "stint ls"),
            ssh=lambda: seconds_of(me, "ssh campus true"),
        )
        compare("ls over SSH, against ssh true", times, ssh=2)


PARTS = (ssh,)
