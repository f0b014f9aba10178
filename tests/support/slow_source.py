"""A folder seen through FUSE: as slow as a file server, counting reads, and able to hold them."""

from pathlib import Path

from . import fuse
from .waiting import wait_until


def build(folder):
    return fuse.build("slow_source", folder)


class SlowSource:
    """Shows `real` at `path`."""

    def __init__(self, program, real, folder, milliseconds=0):
        self.real = Path(real)
        self.path = Path(folder) / "served"
        self.control = Path(folder) / "control"
        delay = str(int(milliseconds * 1000))
        self.mount = fuse.mounted(program, real, self.path, delay, self.control)

    def __enter__(self):
        self.control.mkdir(parents=True)
        self.mount.__enter__()
        return self

    def __exit__(self, *details):
        self.open_gate()
        self.mount.__exit__(*details)

    def opened(self):
        return sorted((self.control / "opened").read_text().splitlines())

    def close_gate(self):
        """Reads beyond a file's first megabyte now wait."""
        (self.control / "gate").touch()

    def await_reader_at_gate(self):
        wait_until((self.control / "waiting").exists, "a reader to reach the gate")

    def open_gate(self):
        (self.control / "gate").unlink(missing_ok=True)
