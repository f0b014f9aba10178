"""Timing rivals side by side, and saying whether a target holds."""

import contextlib
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path

from support.user import User

STINT = Path(os.environ.get("STINT") or Path(__file__).resolve().parent.parent / "build/stint")

Action = Callable[[], object]


def medians(rounds: int, **rivals: Callable[[], float]) -> dict[str, float]:
    """The rivals take turns, so that a change in the machine's load hits them alike."""
    times = [{name: rival() for name, rival in rivals.items()} for _ in range(rounds)]
    return {name: statistics.median(taken[name] for taken in times) for name in rivals}


def timed(action: Action, prepare: Action = lambda: None) -> Callable[[], float]:
    def measure() -> float:
        prepare()
        began = time.perf_counter()
        action()
        return time.perf_counter() - began

    return measure


def seconds_on_host(user: User, command: str) -> float:
    """Timed on the login host, so that entering it is not counted."""
    script = f"a=$EPOCHREALTIME; {{ {command}; }} >/dev/null; echo $EPOCHREALTIME $a"
    ended, began = user.command("bash", "-ec", script).stdout.split()
    return float(ended) - float(began)


def outcome(holds: bool, target: str) -> str:
    return f"(target {target}: {'met' if holds else 'MISSED'})"


def compare(what: str, times: dict[str, float], **targets: float) -> None:
    """A target is the most that stint may take, as a multiple of that rival's time."""
    print(f"{what}: stint {times['stint']:.4f} s")
    for rival in (name for name in times if name != "stint"):
        ratio = times["stint"] / times[rival]
        words = f"{ratio:.2f}x its time" if ratio > 0.8 else f"{1 / ratio:.1f}x as fast"
        most = targets.get(rival)
        target = most and (f"{most:g}x its time" if most >= 1 else f"{1 / most:g}x as fast")
        verdict = outcome(ratio <= most, target) if most and target else ""
        print(f"    {rival:10}{times[rival]:9.4f} s   {words} {verdict}", flush=True)


def stint_processes(variable: str) -> list[Path]:
    """The folders in /proc of stint's own processes that have this in their environment."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "comm").read_text().startswith("stint"):
                if variable.encode() in (process / "environ").read_bytes():
                    found.append(process)
    return found


def cpu_seconds_of(process: Path) -> float:
    """With those of the children that it has reaped."""
    fields = (process / "stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def cpu_seconds(home: Path) -> float:
    """Of the live stint processes of that user."""
    seconds = 0.0
    for process in stint_processes(f"HOME={home}\0"):
        with contextlib.suppress(OSError):
            seconds += cpu_seconds_of(process)
    return seconds


def kilobytes(processes: list[Path], file: str, field: str) -> dict[str, int]:
    sizes = {}
    for process in processes:
        with contextlib.suppress(OSError, IndexError):
            sizes[process.name] = int((process / file).read_text().split(field)[1].split()[0])
    return sizes


def peak_megabytes(variable: str, is_done: Callable[[], bool], pause: float = 0.05) -> float:
    """The largest sum of the peaks of the stint processes that are alive at one time."""
    peak = 0
    while not is_done():
        peak = max(peak, sum(kilobytes(stint_processes(variable), "status", "VmHWM:").values()))
        time.sleep(pause)
    return peak / 1024


def report_growth(what: str, figures: list[tuple[float, float]]) -> None:
    """Seconds and megabytes, for some work and for ten times as much."""
    (seconds, size), (more_seconds, more_size) = figures
    print(
        f"{what}: {more_seconds:.3f} s and {more_size:.1f} MB, which is",
        f"{more_seconds / seconds:.1f}x and {more_size / size:.1f}x those of a tenth of the work",
        outcome(max(more_seconds / seconds, more_size / size) <= 11, "10x, give or take a tenth"),
        flush=True,
    )
