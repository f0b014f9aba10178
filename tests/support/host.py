"""A simulated machine: its own network, host name, mounts and process table."""

import os
import subprocess
from pathlib import Path

from .waiting import wait_until

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
NAMESPACES = ["--net", "--uts", "--mount", "--pid"]


class Host:
    """Its first process ends when our pipe closes, and the kernel then kills all the others.

    So nothing outlives the tests, even if they are killed, and no mount is seen outside.
    """

    def __init__(self, name, binds, launcher=()):
        """`launcher` is the words of a command that puts it in a cgroup namespace too."""
        self.name = name
        self.namespaces = [*NAMESPACES, "--cgroup"] if launcher else NAMESPACES
        first = ["unshare", *NAMESPACES, "--fork", "--mount-proc", "bash", "-c", "cat; exit"]
        self.first = subprocess.Popen(
            [*launcher, *first],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"PATH": SYSTEM_PATH},
            start_new_session=True,
        )
        self.first.stdin.write(b"up\n")
        self.first.stdin.flush()
        assert self.first.stdout.readline() == b"up\n", "cannot create namespaces"
        children = Path(f"/proc/{self.first.pid}/task/{self.first.pid}/children")
        self.pid = int(wait_until(children.read_text, "the host's first process"))
        self.root("hostname", name)
        self.root("ip", "link", "set", "lo", "up")
        for target, source in binds.items():
            self.root("mount", "--bind", source, target)

    def enter(self, uid=0, cwd="/"):
        """The words that run a command on this host."""
        words = ["nsenter", f"--target={self.pid}", *self.namespaces]
        if uid:
            words += [f"--setuid={uid}", f"--setgid={uid}"]
        return [*words, "env", f"--chdir={cwd}"]

    def root(self, *words, env=None, check=True):
        result = subprocess.run(
            [*self.enter(), *map(str, words)],
            env={"PATH": SYSTEM_PATH, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert not check or result.returncode == 0, f"{words}: {result.stdout}{result.stderr}"
        return result

    def daemon(self, *words, log, env=None):
        # The shell's & ignores INT and QUIT, which a service manager does not.
        script = 'setsid env --default-signal "$@" </dev/null >>"$0" 2>&1 & echo $!'
        return int(self.root("sh", "-c", script, log, *words, env=env).stdout)

    def has_process(self, pid):
        return Path(f"/proc/{self.pid}/root/proc/{pid}").exists()

    def holds(self, pid):
        """Whether a process, by its id outside, is on this host."""
        try:
            return os.readlink(f"/proc/{pid}/ns/pid") == os.readlink(f"/proc/{self.pid}/ns/pid")
        except OSError:
            return False

    def power_off(self):
        self.first.stdin.close()
        self.first.wait(timeout=60)
        self.first.stdout.close()
