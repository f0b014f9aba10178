"""A lab with no scheduler: a login host, and three machines with a real sshd. Needs root."""

import contextlib
import os
import signal
import stat
import subprocess
from pathlib import Path

from .cluster import NODES, UID, Hosts
from .gridengine import SLURM_COMMANDS
from .waiting import wait_until

# A line "GPU-0, PID, python" in /mnt/computing puts a process on a machine's first GPU.
NVIDIA_SMI = """#!/bin/sh
case $(hostname) in
login) exit 9 ;;
n3) type="NVIDIA GeForce RTX 3090" ;;
*) type="NVIDIA RTX A6000" ;;
esac
case $1 in
--query-gpu=index) seq 0 1 ;;
--query-gpu=index,uuid*) for n in 0 1; do echo "$n, GPU-$n, 0, 0, 49140"; done ;;
--query-compute-apps=*) cat /mnt/computing 2>/dev/null || true ;;
-L) seq -f "GPU %g: $type (UUID: none)" 0 1 ;;
esac
"""


class Lab(Hosts):
    """n1 and n2 have two nominal A6000s, and n3 two 3090s. Each has its own disk at /mnt.

    The user can log in from any host to any machine, and every shell prints a greeting.
    """

    def __init__(self, folder):
        super().__init__(Path(folder), {})

    def start_node(self, name):
        node = self._add_node(name)
        settings = [f"HostKey={self.folder}/host", f"AuthorizedKeysFile={self.folder}/user.pub"]
        settings += ["StrictModes=no", "PidFile=none", "MaxStartups=100"]
        log = self.folder / f"sshd-{node.pid}.log"
        sshd = ["/usr/sbin/sshd", "-D", "-e", "-f", os.devnull, *(f"-o{s}" for s in settings)]
        node.daemon(*sshd, log=log)
        wait_until(lambda: log.exists() and "listening" in log.read_text(), "sshd")

    def processes_on(self, name):
        """The ordinary user's, by their ids outside."""
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if entry.stat().st_uid == UID and self.hosts[name].holds(entry.name):
                    found.append(int(entry.name))
        return found

    def signal_machine(self, name, number):
        for pid in self.processes_on(name):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def empty_queue(self):
        for name in NODES:
            self.signal_machine(name, signal.SIGKILL)

    def _add_host(self, name, binds, launcher=()):
        # Machines do not share /tmp, where each has its ledger.
        ledgers = Path(f"/tmp/stint-{UID}")
        ledgers.mkdir(mode=0o700, exist_ok=True)
        os.chown(ledgers, UID, UID)
        files = {"/etc/ssh/ssh_config": "ssh_config", "/etc/bash.bashrc": "bashrc"}
        own = {target: self.folder / source for target, source in files.items()}
        host = super()._add_host(name, {**binds, **own}, launcher)
        mounts = f"""
            mount -t overlay -o lowerdir={self.folder}/hidden:/usr overlay /usr
            mount -t tmpfs -o uid={UID},mode=700 own {ledgers}
            mount -t tmpfs run /run; mkdir /run/sshd
        """
        host.root("sh", "-ec", mounts)
        return host

    def _start(self):
        programs = self.folder / "hidden/bin"
        programs.mkdir(parents=True)
        for name in SLURM_COMMANDS:
            os.mknod(programs / name, stat.S_IFCHR, os.makedev(0, 0))
        (programs / "nvidia-smi").write_text(NVIDIA_SMI)
        (programs / "nvidia-smi").chmod(0o755)
        for key in (self.folder / "host", self.folder / "user"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        os.chown(self.folder / "user", UID, UID)
        (self.folder / "known").write_text("* " + (self.folder / "host.pub").read_text())
        (self.folder / "bashrc").write_text("echo Welcome; printf unfinished\n")
        (self.folder / "ssh_config").write_text(
            f"IdentityFile {self.folder}/user\nUserKnownHostsFile {self.folder}/known\n"
            "KexAlgorithms curve25519-sha256\n"
        )
        self._add_login()
        for name in NODES:
            self.start_node(name)
