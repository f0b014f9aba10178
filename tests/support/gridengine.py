"""A real Grid Engine of a login host and three nodes, sealed in namespaces. Needs root."""

import os
import re
import stat
from pathlib import Path

from .cluster import NODES, USER, Hosts
from .tools import debian_files
from .waiting import wait_until

SLURM_COMMANDS = ("sbatch", "srun", "salloc", "squeue", "sinfo", "scontrol", "scancel", "sacct")
PARALLEL_ENVIRONMENTS = {"smp": "$pe_slots", "mpi": "$round_robin", "mpi2": 2, "mpi8": 8}
# The nodes have two nominal GPUs, on which nobody computes.
NVIDIA_SMI = """#!/bin/sh
[ "$(hostname)" != login ] || exit 9
case $1 in
--query-gpu=index) seq 0 1 ;;
-L) seq -f "GPU %g: Nominal" 0 1 ;;
esac
"""


def changed(text, **values):
    """One of qconf's files, with other values."""
    text = text.replace("\\\n", "")
    for key, value in values.items():
        text, count = re.subn(rf"(?m)^{key}\s.*", lambda _: f"{key} {value}", text)
        assert count, key
    return text


class GridEngine(Hosts):
    """Each node has 8 slots, 2 of the consumable "gpu" and its own disk at /mnt.

    The queues are all.q, and short.q for up to an hour. The parallel environment "smp" stays on one
    node, "mpi" deals its slots out over them, and "mpi2" and "mpi8" put that many on each. The
    project is "lab". Only these hosts have Grid Engine's commands, and they lack Slurm's. Without
    `nodes_submit`, no job can call qsub or qstat. `overrides` are settings of `qconf -sconf`.
    """

    def __init__(self, folder, nodes_submit=True, **overrides):
        folder = Path(folder)
        ports = {"SGE_QMASTER_PORT": "6444", "SGE_EXECD_PORT": "6445"}
        super().__init__(folder, {"SGE_ROOT": f"{folder}/root", "SGE_CELL": "default", **ports})
        self.nodes_submit = nodes_submit
        self.overrides = overrides
        self.files = debian_files("gridengine")

    def start_node(self, name):
        self._daemon(self._add_node(name), "sge_execd")

    def empty_queue(self):
        def is_empty():
            return not self.admin("qstat", "-u", USER).stdout

        if not is_empty():
            self.admin("qdel", "-u", USER, check=False)
            wait_until(is_empty, "the queue to empty")

    def configure(self, option, text, name="global"):
        (self.folder / name).write_text(text)
        self.admin("qconf", option, self.folder / name)

    def _add_host(self, name, binds, launcher=()):
        host = super()._add_host(name, binds, launcher)
        layers = f"lowerdir={self.folder}/hidden:{self.files}/usr:/usr"
        host.root("mount", "-t", "overlay", "overlay", "-o", layers, "/usr")
        return host

    def _start(self):
        (self.folder / "hidden/bin").mkdir(parents=True)
        for name in SLURM_COMMANDS:
            os.mknod(self.folder / "hidden/bin" / name, stat.S_IFCHR, os.makedev(0, 0))
        (self.folder / "hidden/bin/nvidia-smi").write_text(NVIDIA_SMI)
        (self.folder / "hidden/bin/nvidia-smi").chmod(0o755)
        # Debian's wrapper takes a tenth of a second, to set variables that these hosts have.
        for program in self.files.glob("usr/lib/gridengine/q*"):
            link = self.folder / "hidden/bin" / program.name
            link.symlink_to(f"../lib/gridengine/{program.name}")
        self._add_login()
        self._start_master()
        self._describe_site()
        for name in NODES:
            self.start_node(name)
        usable = ["qselect", "-q", "all.q", "-qs", "u"]
        wait_until(lambda: not self.admin(*usable, check=False).stdout, "three idle nodes")

    def _start_master(self):
        defaults = self.files / "usr/share/gridengine"
        common = self.folder / "root/default/common"
        self.admin("cp", "-a", self.files / "var/lib/gridengine", self.folder / "root")
        for path in (common, *(self.folder / name for name in ("db", "master", "nodes"))):
            path.mkdir(parents=True)
        bootstrap = changed(
            (defaults / "default-bootstrap").read_text(),
            admin_user="root",
            spooling_params=self.folder / "db",
            qmaster_spool_dir=self.folder / "master",
        )
        (common / "bootstrap").write_text(bootstrap)
        (common / "act_qmaster").write_text("login\n")
        (common / "cluster_name").write_text("testbed\n")
        create = "/usr/share/gridengine/scripts/init_cluster"
        self.admin(create, self.env["SGE_ROOT"], "default", self.folder / "db", "root")
        self._daemon(self.login, "sge_qmaster")
        wait_until(lambda: self.admin("qconf", "-sh", check=False).returncode == 0, "sge_qmaster")

    def _describe_site(self):
        def shown(option):
            return self.admin("qconf", option).stdout

        self.admin("qconf", "-as", ",".join(["login", *(NODES if self.nodes_submit else ())]))
        cluster = changed(
            shown("-sconf"),
            execd_spool_dir=self.folder / "nodes",
            mailer="/bin/true",
            load_report_time="0:0:2",
            reporting_params="accounting=true accounting_flush_time=00:00:00",
        )
        self.configure("-Mconf", changed(cluster, **self.overrides))
        at_once = dict(schedule_interval="0:0:1", flush_submit_sec=1, flush_finish_sec=1)
        self.configure("-Msconf", changed(shown("-ssconf"), **at_once))
        # Counted once for each slot, as most sites have it.
        self.configure("-Mc", shown("-sc") + "gpu gpu INT <= YES YES 0 0\n")
        self.configure("-Aprj", "name lab\noticket 0\nfshare 0\nacl NONE\nxacl NONE\n")
        for name, rule in PARALLEL_ENVIRONMENTS.items():
            self.add_parallel_environment(name, rule)
        for name in NODES:
            lists = "load_scaling user_lists xuser_lists projects xprojects usage_scaling"
            unset = "".join(f"{key} NONE\n" for key in [*lists.split(), "report_variables"])
            self.configure("-Ae", f"hostname {name}\ncomplex_values slots=8,gpu=2\n{unset}")
        for number, (name, limit) in enumerate({"all.q": "48:0:0", "short.q": "1:0:0"}.items()):
            queue = changed(
                shown("-sq"),
                qname=name,
                seq_no=number,
                hostlist=" ".join(NODES),
                slots=8,
                pe_list=" ".join(PARALLEL_ENVIRONMENTS),
                tmpdir="/mnt",
                load_thresholds="NONE",
                h_rt=limit,
            )
            self.configure("-Aq", queue)

    def add_parallel_environment(self, name, rule):
        unset = "user_lists xuser_lists start_proc_args stop_proc_args qsort_args"
        self.configure(
            "-Ap",
            f"pe_name {name}\nslots 999\nallocation_rule {rule}\ncontrol_slaves TRUE\n"
            "job_is_first_task FALSE\nurgency_slots min\naccounting_summary FALSE\n"
            + "".join(f"{key} NONE\n" for key in unset.split()),
        )
