"""Building and mounting the FUSE file systems that stand beside this file."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from .waiting import wait_until

SERVERS = {}  # By mount point. Stopping one makes its disk hang.


def build(name, folder):
    program = Path(folder) / name
    flags = ["-D_GNU_SOURCE", "-I/usr/include/fuse3", "-lfuse3", "-lutf8proc", "-pthread"]
    subprocess.run(
        ["gcc", Path(__file__).with_name(f"{name}.c"), "-o", program, *flags], check=True
    )
    return program


@contextlib.contextmanager
def mounted(program, real, path, *options):
    """Mount before starting a cluster, whose hosts then inherit it."""
    path.mkdir(parents=True, exist_ok=True)
    server = subprocess.Popen([program, real, path, *options], stdin=subprocess.PIPE)
    try:
        wait_until(lambda: os.path.ismount(path) or server.poll() is not None, "FUSE")
        assert server.poll() is None, "cannot mount a FUSE file system"
        SERVERS[path] = server
        yield path
    finally:
        server.send_signal(signal.SIGCONT)
        subprocess.run(["umount", "--lazy", path], check=False)
        server.stdin.close()
        print(f"the FUSE server of {path.name} exited {server.wait()}")
