"""Staging a dataset, against rsync and cp. Run as root, with tests/ on PYTHONPATH.

stint's times are those of a whole `stint run` of a program that does nothing, with `keep: true`.
Each figure is the median of alternating rounds, with the source in the page cache.
"""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import slow_source

KB = 1024
MB = 1024 * KB
STINT = Path(__file__).resolve().parent.parent / "build/stint"

Action = Callable[[], object]


class Bench:
    def __init__(self, folder: Path, rounds: int) -> None:
        self.folder = folder
        self.rounds = rounds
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
        data = {"set": {"keep": True, **dataset}} if dataset else {}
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

    def race(self, prepare: Action, **rivals: Action) -> dict[str, float]:
        times: dict[str, list[float]] = {name: [] for name in rivals}
        for _ in range(self.rounds):
            for name, rival in rivals.items():
                prepare()
                began = time.perf_counter()
                rival()
                times[name].append(time.perf_counter() - began)
        return {name: statistics.median(taken) for name, taken in times.items()}


def report(what: str, times: dict[str, float], **targets: float) -> None:
    for rival, target in targets.items():
        ratio = times[rival] / times["stint"]
        print(
            f"{what:34} stint {times['stint']:6.3f}s  {rival:6}{times[rival]:7.3f}s "
            f"{ratio:5.1f}x as fast (target {target}x: {'met' if ratio >= target else 'MISSED'})",
            flush=True,
        )


def cold_and_warm(bench: Bench, what: str, source: Path) -> None:
    def stint() -> None:
        bench.stint({"from": source})

    def rsync() -> None:
        bench.rsync(source)

    def cp() -> None:
        bench.command("cp", "-r", source, bench.disk / "cp")

    report(f"{what}, cold", bench.race(bench.new_disk, stint=stint, rsync=rsync, cp=cp), rsync=2, cp=1)
    stint()
    rsync()
    report(f"{what}, warm", bench.race(lambda: None, stint=stint, rsync=rsync), rsync=1)


def small(bench: Bench) -> None:
    cold_and_warm(bench, "20,000 files of 8K", bench.make("small", 20000, 8 * KB))


def large(bench: Bench) -> None:
    cold_and_warm(bench, "16 files of 64M", bench.make("large", 16, 64 * MB))


def latency(bench: Bench) -> None:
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
    report("2,000 files of 8K at 2 ms", times, rsync=8)


def first_step(bench: Bench) -> None:
    """How much later the program starts than it does without data, against `ls -l` and `ln -s`."""
    source = bench.make("shards", 1282, 256 * KB, per_folder=1282) / "0000"
    dataset = {"from": source, "files": "sample-{0000000..0001281}.bin", "wait": False}
    times: dict[str, list[float]] = {"with": [], "without": [], "ls+ln": []}
    for _ in range(bench.rounds * 3):
        bench.new_disk()
        for name, data in (("with", dataset), ("without", None)):
            began = time.time()
            times[name].append(float(bench.stint(data, "date", "+%s.%N")) - began)
        (bench.disk / "links").mkdir()
        began = time.time()
        bench.command("sh", "-c", 'ls -l "$0" && ln -s "$0"/* "$1"', source, bench.disk / "links")
        times["ls+ln"].append(time.time() - began)
    median = {name: statistics.median(taken) for name, taken in times.items()}
    median["stint"] = median["with"] - median["without"]
    report("1,282 shards, delay of first step", median, **{"ls+ln": 1})


def memory(bench: Bench) -> None:
    """A thousand links to one folder of a thousand files are a million files to copy."""
    real = bench.make("thousand", 1000, 0) / "0000"
    source = bench.folder / "million"
    source.mkdir()
    for number in range(1000):
        (source / f"class-{number:04}").symlink_to(real)
    bench.new_disk()
    peaks: dict[str, int] = {}
    with ThreadPoolExecutor() as pool:
        count = 'find "$STINT_DATA_SET" -type f | wc -l'
        run = pool.submit(bench.stint, {"from": source}, "sh", "-c", count)
        while not run.done():
            peaks.update(peak_memory(f"STINT_HOME={bench.env['STINT_HOME']}"))
            time.sleep(0.2)
    total = sum(peaks.values()) // KB
    print(
        f"{int(run.result()):,} files copied: stint's processes peak at {total} MB together "
        f"(target 200 MB: {'met' if total < 200 else 'MISSED'})"
    )


def peak_memory(variable: str) -> dict[str, int]:
    """The peak kilobytes of each stint process that has this in its environment."""
    peaks = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):
            status = (process / "status").read_text()
            if status.startswith("Name:\tstint") and variable.encode() in (process / "environ").read_bytes():
                peaks[process.name] = int(status.split("VmHWM:")[1].split()[0])
    return peaks


def main() -> None:
    parts = {part.__name__: part for part in (small, large, latency, first_step, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=list(parts))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--folder", default="/var/tmp", help="a place on the disk to test")
    options = parser.parse_args()
    for name in options.only or parts:
        with tempfile.TemporaryDirectory(prefix="stint-bench-", dir=options.folder) as folder:
            parts[name](Bench(Path(folder), options.rounds))


if __name__ == "__main__":
    main()
