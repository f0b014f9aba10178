"""A laptop that reaches other test hosts only through a real sshd, over a line that can be cut."""

import contextlib
import ctypes
import os
import queue
import socket
import subprocess
import threading
import time
from pathlib import Path
from types import SimpleNamespace

from .cluster import UID, USER
from .host import Host
from .user import User
from .waiting import wait_until

CLONE_NEWNET = 0x40000000
ONE_TIME_CODES = ("755224", "287082")  # What HOTP gives for the secret below.
CONFIG = """
    defaults: {profile: box}
    profiles:
      box: {host: box, runs_dir: $SCRATCH/runs}
      campus: {host: campus, partition: batch, runs_dir: $SCRATCH/runs}
    tasks:
      train: {run: [sh, train.sh, '{lr}'], params: {lr: 1}, metrics: {loss: 'loss=(.*)'}}
"""


def socket_on(host):
    """A socket stays in the network that it was made in, so one thread goes there and ends."""
    made = []

    def make():
        with open(f"/proc/{host.pid}/ns/net") as network:
            assert ctypes.CDLL(None).setns(network.fileno(), CLONE_NEWNET) == 0
        made.append(socket.socket())

    thread = threading.Thread(target=make)
    thread.start()
    thread.join()
    made[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return made[0]


class Line:
    """From a port on the laptop's loopback to sshd on a server's. Connections take turns among
    `servers`. `allowance` cuts it after so many more bytes "up" or "down"."""

    def __init__(self, laptop, server):
        self.servers = [server]
        self.delay = 0
        self.state = "up"
        self.stays_down = True
        self.connections = 0
        self.carried = {"up": 0, "down": 0}
        self.allowance = {}
        self.sockets = []
        self.listener = socket_on(laptop)
        self.listener.bind(("127.0.0.1", 0))
        self.listener.listen()
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self, state="down"):
        """Afterwards it is "down" and refuses, "silent" and never answers, or "up" again."""
        self.state, self.allowance = state, {}
        ends, self.sockets = self.sockets, []
        for end in ends:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def mend(self):
        self.state, self.allowance = "up", {}

    def close(self):
        self.cut()
        self.listener.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with contextlib.suppress(OSError), self.listener:
            while True:
                near = self.listener.accept()[0]
                if self.state == "down":
                    near.close()
                    continue
                self.sockets.append(near)
                if self.state == "silent":
                    continue
                far = socket_on(self.servers[self.connections % len(self.servers)])
                far.connect(("127.0.0.1", 22))
                self.connections += 1
                self.sockets.append(far)
                for source, sink, way in ((near, far, "up"), (far, near, "down")):
                    waiting = queue.Queue(64)
                    for work, words in ((self._read, (source,)), (self._write, (sink, way))):
                        threading.Thread(target=work, args=(*words, waiting), daemon=True).start()

    def _read(self, source, waiting):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                waiting.put((time.monotonic() + self.delay, data))
        waiting.put((0, b""))

    def _write(self, sink, way, waiting):
        with contextlib.suppress(OSError):
            for due, data in iter(waiting.get, (0, b"")):
                time.sleep(max(due - time.monotonic(), 0))
                left = self.allowance.get(way)
                sink.sendall(data[:left])
                self.carried[way] += len(data[:left])
                if left is not None and left <= len(data):
                    self.cut("down" if self.stays_down else "up")
                elif left is not None:
                    self.allowance[way] = left - len(data)
            sink.shutdown(socket.SHUT_WR)


def set_account(passwd, user, shell):
    """In place, since the file is mounted."""
    account = f"{USER}:x:{UID}:{UID}::{user.home}:{shell}\n"
    passwd.write_text(Path("/etc/passwd").read_text() + account)


def hide(host, path):
    host.root("mount", "-t", "tmpfs", "-o", "mode=0", "hidden", path)


class Network:
    """`laptop` is a User. Each server is one too, for what happens behind the laptop's back."""

    def __init__(self, folder, binary, stack):
        self.folder, self.binary, self.stack = Path(folder), binary, stack
        self.lines = {}
        self.laptop = self._machine("laptop")
        self.users = [self.laptop]
        del self.laptop.env["STINT_HOME"]
        self.keys = self.folder / "keys"
        self.keys.mkdir()
        ssh = self.laptop.home / ".ssh"
        ssh.mkdir()
        for key in (self.keys / "host", ssh / "id_ed25519"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        (self.keys / "allowed").write_text((ssh / "id_ed25519.pub").read_text())
        (ssh / "known_hosts").write_text("* " + (self.keys / "host.pub").read_text())
        (ssh / "config").write_text("KexAlgorithms curve25519-sha256\n")
        self.laptop.own(ssh)
        self.laptop.cluster.login.root("mount", "-t", "tmpfs", "-o", "mode=1777", "run", "/run")
        self.laptop.env["XDG_RUNTIME_DIR"] = "/run"

    def use_client(self, client):
        """The laptop gets it as a Mac does: in a prefix that also holds the build for its hosts."""
        prefix = self.folder / "prefix"
        version = subprocess.check_output([client, "--version"], text=True).split()[1]
        carried = f"lib/stint/stint-{version}-{os.uname().machine}"
        for source, place in ((client, "bin/stint"), (self.binary, carried)):
            subprocess.run(["install", "-D", source, prefix / place], check=True)
        (self.laptop.bin / "stint").unlink()
        (self.laptop.bin / "stint").symlink_to(prefix / "bin/stint")

    def _host(self, name, passwd):
        host = Host(name, {"/etc/passwd": passwd})
        self.stack.callback(host.power_off)
        return host

    def _machine(self, name):
        place = SimpleNamespace(env={}, folder=self.folder / name)
        user = User(place.folder, self.binary, place, UID)
        set_account(place.folder / "passwd", user, "/bin/bash")
        place.login = self._host(name, place.folder / "passwd")
        place.hosts = {name: place.login}
        user.env["CUDA_VISIBLE_DEVICES"] = ""
        return user

    def workstation(self, name, shell="/bin/bash", codes=False):
        user = self._machine(name)
        # Slurm is installed where the tests run, and a workstation has none.
        user.cluster.login.root("mount", "--bind", "/dev/null", "/usr/bin/sbatch")
        return self.serve(name, user, shell, codes)

    def serve(self, name, user, shell="/bin/bash", codes=False):
        """Its store and its Slurm are known only to a login shell, and every shell prints.
        With `codes`, each login needs the key and then the next of ONE_TIME_CODES."""
        set_account(user.cluster.folder / "passwd", user, shell)
        noise = "echo Welcome; echo Maintenance on Monday >&2\n"
        variables = {**user.env, "SCRATCH": user.home / "scratch"}
        profile = "".join(f"export {key}='{value}'\n" for key, value in variables.items())
        for file in (".profile", ".zprofile"):
            user.write(user.home / file, noise + profile)
        for file in (".bashrc", ".zshenv", ".cshrc"):
            user.write(user.home / file, "echo Welcome\nprintf unfinished\n")
        hide(self.laptop.cluster.login, user.home)
        for host in user.cluster.hosts.values():
            hide(host, self.laptop.home)
        more = self._ask_for_codes(user.cluster.login) if codes else []
        self._start_sshd(user, user.cluster.login, *more)
        line = self.lines[name] = Line(self.laptop.cluster.login, user.cluster.login)
        self.stack.callback(line.close)
        with open(self.laptop.home / ".ssh/config", "a") as config:
            config.write(f"Host {name}\n HostName 127.0.0.1\n Port {line.port}\n")
        self.users.append(user)
        return user

    def add_login_node(self, name, user):
        host = self._host(f"{name}2", user.cluster.folder / "passwd")
        host.root("mount", "--bind", "/dev/null", "/usr/bin/sbatch")
        hide(host, self.laptop.home)
        self._start_sshd(user, host)
        self.lines[name].servers.append(host)

    def _ask_for_codes(self, host):
        rules = self.keys / "pam.d"
        rules.mkdir()
        (self.keys / "counters").write_text(f"HOTP {USER} - {b'12345678901234567890'.hex()}\n")
        (rules / "sshd").write_text(
            f"auth required pam_oath.so usersfile={self.keys}/counters\n"
            "account required pam_permit.so\nsession required pam_permit.so\n"
        )
        host.root("mount", "--bind", rules, "/etc/pam.d")
        return ["UsePAM=yes", "AuthenticationMethods=publickey,keyboard-interactive"]

    def _start_sshd(self, user, host, *more):
        settings = [*more, f"HostKey={self.keys}/host", f"AuthorizedKeysFile={self.keys}/allowed"]
        settings += ["StrictModes=no", "ListenAddress=127.0.0.1", "PidFile=none"]
        settings += [f"SetEnv=ASAN_OPTIONS={user.env['ASAN_OPTIONS']} XDG_RUNTIME_DIR=/run"]
        sshd = ["/usr/sbin/sshd", "-D", "-e", "-f", os.devnull, *(f"-o{s}" for s in settings)]
        log = self.folder / f"sshd-{host.pid}.log"
        own_run = 'mount -t tmpfs -o mode=1777 run /run && mkdir /run/sshd && exec "$@"'
        host.daemon("unshare", "--mount", "sh", "-c", own_run, "sh", *sshd, log=log)
        wait_until(lambda: log.exists() and "listening" in log.read_text(), "sshd")
