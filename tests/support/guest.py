"""What the virtual machine of `scripts/site guest` adds to a cluster: NFS clients and cgroups."""

import os
import subprocess
import tempfile
from ipaddress import IPv4Address
from pathlib import Path

INSIDE = "STINT_TEST_GUEST" in os.environ
PATIENCE = 5 if INSIDE else 1  # Multiplies the time after which a test gives up.
SERVER = IPv4Address("10.128.0.1")
SHARED = "/shared"


def local_folder(link):
    """Sockets and a controller's state need a disk that is not NFS. `link` then leads there."""
    folder = Path(tempfile.mkdtemp(prefix="cluster-", dir="/var/tmp"))
    folder.chmod(0o755)
    link.symlink_to(folder)
    return folder


def make_nfs_client(host):
    """The kernel keeps a client, with its caches, for each network namespace that mounts.

    The tests themselves stay on the login host's client, and so see what a user there sees.
    """
    link = f"nfs{host.pid}"
    create = ["ip", "link", "add", link, "master", "storage", "up", "type", "veth"]
    subprocess.run([*create, "peer", "name", "nfs", "netns", str(host.pid)], check=True)
    # The server tells clients apart by the host name that they had when they mounted.
    script = f"""
        ip address add {SERVER + host.pid}/9 dev nfs
        ip link set nfs up
        hostname {link}
        umount --lazy {SHARED}
        mount -t nfs4 {SERVER}:/ {SHARED}
        hostname {host.name}
        mount -t tmpfs shm /dev/shm
    """
    host.root("sh", "-ec", script)


def own_cgroups():
    """The words that start a host in a cgroup tree of its own."""
    group = tempfile.mkdtemp(prefix="host-", dir="/sys/fs/cgroup")
    os.chmod(group, 0o755)
    return ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec unshare --cgroup "$@"', group]


def arrange_cgroups(host):
    """Lays the tree out as systemd would, and gives the words that start a command as slurmd."""
    script = """
        umount /sys/fs/cgroup
        mount -t cgroup2 cgroup /sys/fs/cgroup
        cd /sys/fs/cgroup
        mkdir -p init.scope system.slice/slurmd.service
        for pid in $(grep -vx 0 cgroup.procs); do echo $pid >init.scope/cgroup.procs; done
    """
    host.root("sh", "-ec", script)
    # The host's `unshare` is outside its process table, so it is moved from here.
    tree = Path(f"/proc/{host.pid}/root/sys/fs/cgroup")
    (tree / "init.scope/cgroup.procs").write_text(str(host.first.pid))
    for group in (tree, tree / "system.slice"):
        (group / "cgroup.subtree_control").write_text("+cpu +cpuset +memory")
    join = 'echo $$ >/sys/fs/cgroup/system.slice/slurmd.service/cgroup.procs && exec "$@"'
    return ["sh", "-c", join, "-"]
