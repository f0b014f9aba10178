"""A real Slurm cluster of a login host and three nodes, sealed in namespaces. Needs root."""

import functools
import os
import shutil
import stat
import subprocess
from pathlib import Path

import pytest

from . import guest
from .host import Host
from .waiting import wait_until

USER = "researcher"
UID = 43210
NODES = ("n1", "n2", "n3")
ADDRESS = {"login": "10.0.0.254", "n1": "10.0.0.1", "n2": "10.0.0.2", "n3": "10.0.0.3"}
PROGRAMS = ("slurmctld", "slurmd", "slurmdbd", "sbatch", "munged", "mariadbd", "ip", "unshare")
CONFINED = ("RAMSpace", "SwapSpace", "Cores", "Devices")
# Set aside for experiments, so opening one gives ENXIO, or EPERM where a cgroup forbids it.
GPU_MAJOR = 60


def why_unavailable():
    if os.geteuid() != 0:
        return "starting a Slurm cluster needs root"
    missing = [name for name in PROGRAMS if not shutil.which(name, path="/usr/sbin:/usr/bin:/bin")]
    return f"not installed: {', '.join(missing)}" if missing else None


def with_cluster(name):
    """A parameter for which a test asks for a cluster only as it runs."""
    return pytest.param(name, marks=pytest.mark.cluster)


@functools.cache
def slurm_version():
    """Such as (24, 11)."""
    listing = ["dpkg-query", "--show", "--showformat=${Version}", "slurmd"]
    return tuple(map(int, subprocess.check_output(listing, text=True).split(".")[:2]))


class Hosts:
    """A login host and nodes on one switch, with an ordinary user. A subclass adds a scheduler."""

    def __init__(self, folder, env):
        self.folder = folder
        self.env = env
        self.hosts = {}

    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        while self.hosts:
            self.hosts.popitem()[1].power_off()

    @property
    def login(self):
        return self.hosts["login"]

    def admin(self, *words, check=True):
        return self.login.root(*words, env=self.env, check=check)

    def kill_node(self, name):
        self.hosts.pop(name).power_off()

    def set_link(self, name, state):
        """Pulls a node's cable ("down"), or puts it back ("up")."""
        self.hosts[name].root("ip", "link", "set", "eth0", state)

    def _daemon(self, host, *words, before=()):
        log = self.folder / f"{words[0]}-{host.name}.log"
        return host.daemon(*before, *words, log=log, env=self.env)

    def _add_host(self, name, binds, launcher=()):
        system = ("hosts", "passwd", "shadow", "group")
        shared = {f"/etc/{file}": self.folder / file for file in system}
        self.hosts[name] = Host(name, {**shared, **binds}, launcher)
        return self.hosts[name]

    def _add_login(self):
        names = "".join(f"{address} {name}\n" for name, address in ADDRESS.items())
        files = {
            "hosts": "127.0.0.1 localhost\n" + names,
            "passwd": Path("/etc/passwd").read_text() + f"{USER}:x:{UID}:{UID}::/:/bin/bash\n",
            "shadow": f"root:*:20000::::::\n{USER}:*:20000::::::\n",
            "group": Path("/etc/group").read_text() + f"{USER}:x:{UID}:\n",
        }
        for name, text in files.items():
            (self.folder / name).write_text(text)
        login = self._add_host("login", {})
        login.root("ip", "link", "add", "switch", "address", "02:00:00:00:00:fe", "type", "bridge")
        login.root("ip", "address", "add", f"{ADDRESS['login']}/24", "dev", "switch")
        login.root("ip", "link", "set", "switch", "up")
        return login

    def _add_node(self, name, launcher=()):
        disk = self.folder / f"disk-{name}"
        disk.mkdir(exist_ok=True)
        disk.chmod(0o1777)
        node = self._add_host(name, {"/mnt": disk}, launcher)
        link = f"to{node.pid}"
        # Made from outside, where both hosts' first processes can be named.
        create = ["ip", "link", "add", link, "netns", str(self.login.pid), "type", "veth"]
        subprocess.run([*create, "peer", "name", "eth0", "netns", str(node.pid)], check=True)
        self.login.root("ip", "link", "set", link, "master", "switch", "up")
        mac = f"02:00:00:00:00:0{name[1]}"
        node.root("ip", "link", "set", "eth0", "address", mac, "up")
        node.root("ip", "address", "add", f"{ADDRESS[name]}/24", "dev", "eth0")
        return node


class Cluster(Hosts):
    """Each node has 8 nominal CPUs, 2 nominal GPUs and its own disk at /mnt.

    Partition "urgent" preempts "batch". The ordinary user exists only inside the namespaces.
    In the guest, each node is an NFS client of its own, and cgroups confine jobs.

    `overrides` are settings of slurm.conf. `files` replace or join those beside it, by name;
    "{folder}" in one stands for their folder.
    """

    def __init__(self, folder, accounting=False, files=None, **overrides):
        folder = guest.local_folder(Path(folder)) if guest.INSIDE else Path(folder)
        self.conf = folder / "slurm.conf"
        super().__init__(folder, {"SLURM_CONF": str(self.conf)})
        self.files = files or {}
        self.accounting = accounting
        self.overrides = overrides
        self.controller = None

    def start_controller(self):
        self.controller = self._daemon(self.login, "slurmctld", "-D")
        wait_until(lambda: "UP" in self.admin("scontrol", "ping", check=False).stdout, "slurmctld")

    def stop_controller(self):
        self.signal_controller("TERM")
        wait_until(lambda: not self.login.has_process(self.controller), "slurmctld to end")

    def signal_controller(self, name):
        self.login.root("sh", "-c", f"kill -{name} {self.controller}")

    def start_node(self, name):
        node = self._add_node(name, guest.own_cgroups() if guest.INSIDE else ())
        as_service = []
        if guest.INSIDE:
            guest.make_nfs_client(node)
            as_service = guest.arrange_cgroups(node)
        self._daemon(node, "slurmd", "-D", "-b", "-N", name, before=as_service)

    def empty_queue(self):
        def is_empty():
            return not self.admin("squeue", "--noheader").stdout

        if not is_empty():
            self.admin("scancel", f"--user={USER}")
            wait_until(is_empty, "the queue to empty")

    def mails(self):
        path = self.folder / "mail.log"
        return path.read_text().splitlines() if path.exists() else []

    def _start(self):
        self._write_system_files()
        self._write_slurm_conf()
        login = self._add_login()
        munge = [f"--{kind}-file={self.folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        self._daemon(login, "munged", "-F", "--force", f"--socket={self.folder}/munge", *munge)
        wait_until((self.folder / "munge").exists, "munged")
        if self.accounting:
            self._start_accounting()
        self.start_controller()
        for name in NODES:
            self.start_node(name)
        idle = ["sinfo", "-h", "-p", "batch", "-o", "%t %D"]
        wait_until(lambda: self.admin(*idle).stdout == "idle 3\n", "three idle nodes")

    def _write_system_files(self):
        (self.folder / "state").mkdir(parents=True)
        files = {
            "gres.conf": f"Name=gpu File={self.folder}/gpu[0-1]\n",
            "mail": f'#!/bin/sh\necho "$*" >>{self.folder}/mail.log\n',
            "munge.key": os.urandom(64).hex(),
        }
        if guest.INSIDE:
            confined = "".join(f"Constrain{what}=yes\n" for what in CONFINED)
            files["cgroup.conf"] = "IgnoreSystemd=yes\n" + confined
        elif slurm_version() >= (24, 5):
            # It would stop at start-up for want of cgroup v2.
            files["cgroup.conf"] = "CgroupPlugin=disabled\n"
        for name, text in self.files.items():
            files[name] = text.replace("{folder}", str(self.folder))
        for name, text in files.items():
            (self.folder / name).write_text(text)
        (self.folder / "mail").chmod(0o755)
        (self.folder / "munge.key").chmod(0o600)
        for number in range(8):
            device = self.folder / f"gpu{number}"
            os.mknod(device, stat.S_IFCHR, os.makedev(GPU_MAJOR, number))
            device.chmod(0o666)

    def _write_slurm_conf(self):
        settings = {
            "ClusterName": "testbed",
            "SlurmctldHost": "login",
            "SlurmUser": "root",
            # A requeued job waits cred_expire seconds; sites leave it at 120.
            "AuthInfo": f"socket={self.folder}/munge,cred_expire=10",
            "StateSaveLocation": f"{self.folder}/state",
            "SlurmdSpoolDir": f"{self.folder}/spool-%n",
            "SlurmctldPidFile": f"{self.folder}/slurmctld.pid",
            "SlurmdPidFile": f"{self.folder}/slurmd-%n.pid",
            "SlurmdParameters": "config_overrides",
            "ProctrackType": "proctrack/linuxproc",
            "TaskPlugin": "task/none",
            "MpiDefault": "none",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_Core_Memory",
            "DefMemPerCPU": 1000,
            "SchedulerParameters": "batch_sched_delay=0,sched_interval=1,bf_interval=2",
            "PreemptType": "preempt/partition_prio",
            "PreemptMode": "REQUEUE",
            "GresTypes": "gpu",
            "ReturnToService": 2,
            "SlurmdTimeout": 20,
            "KillWait": 10,
            "MailProg": f"{self.folder}/mail",
        }
        if guest.INSIDE:
            settings.update(ProctrackType="proctrack/cgroup", TaskPlugin="task/cgroup")
            # An emulated machine that is busy answers late.
            settings.update(MessageTimeout=60, SlurmdTimeout=120)
        if self.accounting:
            settings["AccountingStorageType"] = "accounting_storage/slurmdbd"
            settings["AccountingStorageHost"] = "login"
            settings["AccountingStoragePass"] = f"{self.folder}/munge"
        lines = [f"{key}={value}" for key, value in {**settings, **self.overrides}.items()]
        lines += [
            "NodeName=n[1-3] Sockets=2 CoresPerSocket=4 RealMemory=16000 Gres=gpu:2",
            "PartitionName=batch Nodes=ALL Default=YES PriorityTier=1 GraceTime=10 MaxTime=2-0",
            "PartitionName=urgent Nodes=ALL PriorityTier=2 PreemptMode=OFF MaxTime=60",
        ]
        self.conf.write_text("\n".join(lines) + "\n")

    def _start_accounting(self):
        options = ["--no-defaults", "--user=root", f"--datadir={self.folder}/db"]
        options += ["--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0"]
        # A server that starts deletes the temporary tables that it finds, also those of others.
        (self.folder / "db-tmp").mkdir()
        options += [f"--tmpdir={self.folder}/db-tmp"]
        socket = f"--socket={self.folder}/db.socket"
        self.admin("mariadb-install-db", *options)
        self._daemon(self.login, "mariadbd", *options, "--skip-grant-tables", socket)
        ping = ["mariadb-admin", "--no-defaults", socket, "ping"]
        wait_until(lambda: self.admin(*ping, check=False).returncode == 0, "the database")
        conf = self.folder / "slurmdbd.conf"
        conf.write_text(
            f"DbdHost=login\nSlurmUser=root\nAuthInfo=socket={self.folder}/munge\n"
            "StorageType=accounting_storage/mysql\nStorageHost=127.0.0.1\nStorageUser=root\n"
            f"PidFile={self.folder}/slurmdbd.pid\n"
        )
        conf.chmod(0o600)
        self._daemon(self.login, "slurmdbd", "-D")
        add = ["sacctmgr", "-i", "add"]
        listing = ["sacctmgr", "-n", "list", "cluster"]
        wait_until(lambda: self.admin(*listing, check=False).returncode == 0, "slurmdbd")
        self.admin(*add, "cluster", "testbed")
        self.admin(*add, "account", "lab")
        self.admin(*add, "user", USER, "account=lab")
