"""Real container runtimes for a test's user, and a small image that needs no registry.

`provide(user, runtime)` gives the value for `container:`. Each Docker daemon is the test's own, and
lives in namespaces, so that no process and no mount outlives it. Mark such tests `heavy`: only the
static binary runs in this image.
"""

import os
import shutil
import subprocess
import tarfile
from pathlib import Path

from .host import Host
from .tools import conda_forge, unavailable
from .waiting import wait_until

RUNTIMES = ("docker", "podman", "apptainer")
IMAGE = "localhost/small:1"
IMAGE_ENV = {"PATH": "/opt/image/bin:/bin", "FROM_IMAGE": "yes"}
# Rootless Podman shares the host's message queues. This adds them to a private copy of /dev.
ADD_MQUEUE = """
    mkdir /mnt/dev; mount -t tmpfs tmpfs /mnt/dev; cp -ax /dev/. /mnt/dev; mkdir /mnt/dev/mqueue
    mount --bind /dev/pts /mnt/dev/pts; mount --bind /dev/shm /mnt/dev/shm
    mount -t mqueue mqueue /mnt/dev/mqueue; mount --move /mnt/dev /dev
"""


def need(*programs):
    if os.geteuid() != 0:
        unavailable("starting container runtimes needs root")
    if missing := [name for name in programs if not shutil.which(name, path="/usr/sbin:/usr/bin")]:
        unavailable(f"not installed: {', '.join(missing)}")


def make_root(root, bash=True):
    """Busybox and bash. /etc/image tells a program that it is inside."""
    need("busybox", "bash-static")
    for name in ("bin", "etc", "tmp", "dev", "proc", "sys", "root", "var/tmp"):
        (root / name).mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    shutil.copy("/usr/bin/busybox", root / "bin")
    for name in subprocess.check_output(["/usr/bin/busybox", "--list"], text=True).split():
        if name != "busybox":
            (root / "bin" / name).symlink_to("busybox")
    if bash:
        shutil.copy("/usr/bin/bash-static", root / "bin/bash")
    (root / "etc/image").write_text("small\n")
    (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\n")
    return root


class Runtime:
    """One runtime, for one user. On a cluster it works on the login host and on `nodes`."""

    def __init__(self, user, name, stack, nodes):
        self.user = user
        self.name = name
        self.folder = user.folder / name
        self.folder.mkdir()
        self.stack = stack
        self.hosts = [user.cluster.hosts[node] for node in nodes] if user.cluster else []
        getattr(self, f"_start_{name}")()
        self.image = self.add_image(IMAGE)

    def add_image(self, tag, bash=True):
        """Returns what `container:` calls it."""
        root = make_root(self.folder / tag.split("/")[-1].replace(":", "-"), bash)
        if self.name == "apptainer":
            scripts = root / ".singularity.d/env"
            scripts.mkdir(parents=True)
            lines = [f"export {name}={value}\n" for name, value in IMAGE_ENV.items()]
            (scripts / "90-environment.sh").write_text("".join(lines))
            return str(root)
        with tarfile.open(f"{root}.tar", "w") as archive:
            archive.add(root, ".")
        changes = [f"--change=ENV {name}={value}" for name, value in IMAGE_ENV.items()]
        self.everywhere("import", *changes, f"{root}.tar", tag)
        return tag

    def everywhere(self, *words):
        """The runtime's output for these arguments, as the user, from all hosts."""
        prefixes = [host.enter(self.user.uid) for host in self.hosts] or [[]]
        return "".join(
            subprocess.run(
                [*prefix, self.name, *words], env=self.user.env, check=True, stdout=subprocess.PIPE
            ).stdout.decode()
            for prefix in prefixes
        )

    def containers(self):
        return [] if self.name == "apptainer" else self.everywhere("ps", "-aq").split()

    def _start_docker(self):
        need("dockerd", "docker")
        disk = Path("/mnt") if self.hosts else self.folder
        self.user.env["DOCKER_HOST"] = f"unix://{disk}/docker.sock"
        (self.folder / "daemon.json").write_text("{}")
        hosts = self.hosts or [Host("engine", {})]
        if not self.hosts:
            self.stack.callback(hosts[0].power_off)
        for host in hosts:
            # Without this, the daemon would look for the machine's own containerd.
            host.root("mount", "-t", "tmpfs", "tmpfs", "/run")
            if host.name == "login":
                # It has no disk of its own, and every test's socket has the same name.
                host.root("mount", "-t", "tmpfs", "tmpfs", "/mnt")
            host.daemon(
                *("dockerd", "--bridge=none", "--iptables=false", "--ip-forward=false"),
                *("--storage-driver=vfs", "--data-root=/run/data", "--exec-root=/run/exec"),
                f"--config-file={self.folder}/daemon.json",
                f"--group={self.user.uid}",
                f"--host={self.user.env['DOCKER_HOST']}",
                log=self.folder / f"dockerd-{host.name}.log",
            )
        env = {"DOCKER_HOST": self.user.env["DOCKER_HOST"]}
        for host in hosts:
            ask = ["/usr/bin/docker", "version"]
            wait_until(lambda: host.root(*ask, env=env, check=False).returncode == 0, "dockerd")

    def _start_podman(self):
        need("podman", "runc", "newuidmap")
        disk = Path("/mnt") if self.hosts else self.folder
        # crun refuses hybrid control groups.
        (self.folder / "containers.conf").write_text(
            '[engine]\nruntime = "runc"\ncgroup_manager = "cgroupfs"\nevents_logger = "none"\n'
            f'lock_type = "file"\ntmp_dir = "{disk}/podman-tmp"\n'
        )
        (self.folder / "storage.conf").write_text(
            f'[storage]\ndriver = "vfs"\nrunroot = "{disk}/podman-run"\n'
            f'graphroot = "{disk}/podman-data"\n'
        )
        self.user.env["CONTAINERS_CONF"] = str(self.folder / "containers.conf")
        self.user.env["CONTAINERS_STORAGE_CONF"] = str(self.folder / "storage.conf")
        if not self.hosts:
            self.stack.callback(self.everywhere, "rm", "--all", "--force", "--time=0")
            return
        self.user.env.update(XDG_RUNTIME_DIR="/mnt/runtime", XDG_DATA_HOME="/mnt/runtime/data")
        (self.folder / "ids").write_text(f"{self.user.uid}:200000:65536\n")
        for host in self.hosts:
            host.root("install", "-d", "-m", "700", "-o", self.user.uid, "/mnt/runtime")
            if not os.path.isdir("/dev/mqueue"):
                host.root("sh", "-ec", ADD_MQUEUE)
            for name in ("subuid", "subgid"):
                host.root("mount", "--bind", self.folder / "ids", f"/etc/{name}")

    def _start_apptainer(self):
        prefix = conda_forge("apptainer")
        self.user.env["PATH"] += f":{prefix}/bin"
        self.user.env["APPTAINER_USERNS"] = "1"
