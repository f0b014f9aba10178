"""Staging a dataset, against rsync and cp.

stint's times are those of a whole `stint run` of a program that does nothing, with `keep: true`.
Each figure is the median of alternating rounds, with the source in the page cache.
"""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import STINT, compare, medians, outcome, peak_megabytes, timed
from support import slow_source

KB = 1024
MB = 1024 * KB
ROUNDS = 5


class Bench:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.disk = folder / "disk"
        self.env = {**os.environ, "STINT_HOME": str(folder / "home"), "STINT_PROFILE": "local"}
        self.cold_starts = 0

    def make(self, name: str, count: int, size: int, per_folder: int = 1000) -> Path:
        block = os.urandom(size)
        for number in range(count):
            parent = self.folder / name / f"{number // per_folder:04}"
            if number % per_folder == 0:
                parent.mkdir(parents=True)
            (parent / f"sample-{number:07}.bin").write_bytes(block)
        return self.folder / name

    def command(self, *words: object) -> str:
        return subprocess.run(
            [str(word) for word in words],
            cwd=self.folder,
            env=self.env,
            check=True,
            capture_output=True,
            text=True,
        ).stdout

    def stint(self, dataset: dict[str, object] | None, *program: str) -> str:
        data = {"set": dataset | {"keep": True}} if dataset else {}
        task = {"run": program or ["true"], "snapshot": False, "scratch": self.disk, "data": data}
        text = json.dumps({"tasks": {"stage": task}}, default=str)
        (self.folder / "stint.yaml").write_text(text)
        return self.command(STINT, "run", "stage")

    def rsync(self, source: Path) -> None:
        self.command("rsync", "-aL", f"{source}/", self.disk / "rsync")

    def new_disk(self) -> None:
        """Large files go at once. Small ones stay: ext4 is slow to reuse freshly freed inodes."""
        if self.disk.exists():
            self.command("find", self.disk, "-type", "f", "-size", "+1M", "-delete")
        self.cold_starts += 1
        self.disk = self.folder / f"disk-{self.cold_starts}"
        self.disk.mkdir()
        self.command("sync", "--file-system", self.disk)


def cold_and_warm(bench: Bench, what: str, source: Path) -> None:
    def stint() -> None:
        bench.stint({"from": source})

    def rsync() -> None:
        bench.rsync(source)

    def cp() -> None:
        bench.command("cp", "-r", source, bench.disk / "cp")

    cold = {action.__name__: timed(action, bench.new_disk) for action in (stint, rsync, cp)}
    compare(f"Stage {what}, cold", medians(ROUNDS, **cold), rsync=1 / 2, cp=1)
    stint()
    rsync()
    compare(f"Stage {what}, warm", medians(ROUNDS, stint=timed(stint), rsync=timed(rsync)), rsync=1)


def stage_small(folder: Path) -> None:
    bench = Bench(folder)
    cold_and_warm(bench, "20,000 files of 8K", bench.make("small", 20000, 8 * KB))


def stage_large(folder: Path) -> None:
    bench = Bench(folder)
    cold_and_warm(bench, "16 files of 64M", bench.make("large", 16, 64 * MB))


def stage_latency(folder: Path) -> None:
    bench = Bench(folder)
    real = bench.make("far", 2000, 8 * KB, per_folder=100)
    program = slow_source.build(bench.folder)

    def served(name: str, copy: Callable[[Path], object]) -> float:
        bench.new_disk()
        with slow_source.SlowSource(program, real, bench.folder / name, milliseconds=2) as server:
            began = time.perf_counter()
            copy(server.path)
            return time.perf_counter() - began

    times = {
        "stint": served("for-stint", lambda path: bench.stint({"from": path})),
        "rsync": served("for-rsync", bench.rsync),
    }
    compare("Stage 2,000 files of 8K at 2 ms an operation", times, rsync=1 / 8)


def stage_first_step(folder: Path) -> None:
    """How much later the program starts than it does without data, against `ls -l` and `ln -s`."""
    bench = Bench(folder)
    source = bench.make("shards", 1282, 256 * KB, per_folder=1282) / "0000"
    dataset = {"from": source, "files": "sample-{0000000..0001281}.bin", "wait": False}
    times: dict[str, list[float]] = {"with": [], "without": [], "ls+ln": []}
    for _ in range(ROUNDS * 3):
        bench.new_disk()
        for name, data in (("with", dataset), ("without", None)):
            began = time.time()
            times[name].append(float(bench.stint(data, "date", "+%s.%N")) - began)
        (bench.disk / "links").mkdir()
        began = time.time()
        bench.command("sh", "-c", 'ls -l "$0" && ln -s "$0"/* "$1"', source, bench.disk / "links")
        times["ls+ln"].append(time.time() - began)
    median = {name: statistics.median(taken) for name, taken in times.items()}
    delays = {"stint": median["with"] - median["without"], "ls_ln": median["ls+ln"]}
    compare("The delay of the first step by 1,282 shards", delays, ls_ln=1)


def stage_memory(folder: Path) -> None:
    """A thousand links to one folder of a thousand files are a million files to copy."""
    bench = Bench(folder)
    real = bench.make("thousand", 1000, 0) / "0000"
    source = bench.folder / "million"
    source.mkdir()
    for number in range(1000):
        (source / f"class-{number:04}").symlink_to(real)
    bench.new_disk()
    with ThreadPoolExecutor() as pool:
        count = 'find "$STINT_DATA_SET" -type f | wc -l'
        run = pool.submit(bench.stint, {"from": source}, "sh", "-c", count)
        size = peak_megabytes(f"STINT_HOME={bench.env['STINT_HOME']}", run.done)
    print(f"Stage {int(run.result()):,} files: {size:.0f} MB", outcome(size < 200, "200 MB"))


PARTS = (stage_small, stage_large, stage_latency, stage_first_step, stage_memory)
