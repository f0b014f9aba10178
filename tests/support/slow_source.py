"""A folder seen through FUSE: as slow as a file server, counting reads, and able to hold them."""

import os
import subprocess
from pathlib import Path

from .waiting import wait_until


def build(folder):
    program = Path(folder) / "slow_source"
    source = Path(__file__).with_suffix(".c")
    flags = ["-D_GNU_SOURCE", "-I/usr/include/fuse3", "-lfuse3", "-pthread"]
    subprocess.run(["gcc", source, "-o", program, *flags], check=True)
    return program


class SlowSource:
    """Shows `real` at `path`. Start it before a cluster, whose hosts then inherit the mount."""

    def __init__(self, program, real, folder, milliseconds=0):
        self.real = Path(real)
        self.path = Path(folder) / "served"
        self.control = Path(folder) / "control"
        self.words = [program, real, self.path, str(int(milliseconds * 1000)), self.control]

    def __enter__(self):
        self.path.mkdir(parents=True)
        self.control.mkdir()
        self.server = subprocess.Popen(self.words, stdin=subprocess.PIPE)
        wait_until(lambda: os.path.ismount(self.path) or self.server.poll() is not None, "FUSE")
        assert self.server.poll() is None, "cannot mount a FUSE file system"
        return self

    def __exit__(self, *_):
        self.open_gate()
        subprocess.run(["umount", "--lazy", self.path], check=False)
        self.server.stdin.close()
        self.server.wait()

    def opened(self):
        return sorted((self.control / "opened").read_text().splitlines())

    def close_gate(self):
        """Reads beyond a file's first megabyte now wait."""
        (self.control / "gate").touch()

    def await_reader_at_gate(self):
        wait_until((self.control / "waiting").exists, "a reader to reach the gate")

    def open_gate(self):
        (self.control / "gate").unlink(missing_ok=True)
