"""Reading metrics: a large event file, and a large log."""

import re
import time
from pathlib import Path

from local import PRINTER, new_user, shell
from measure import compare, medians, outcome, timed
from support.event_files import scalar
from support.tools import frameworks

GIGABYTE = 1 << 30
SHARE = 256
TENSORBOARD = """
import sys, time
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
began = time.perf_counter()
assert sum(len(event.summary.value) for event in LegacyEventFileLoader(sys.argv[1]).Load())
print(time.perf_counter() - began)
"""


def events(folder: Path) -> None:
    """TensorBoard's reader would take many minutes, so it gets a part, and its time is scaled."""
    user = new_user(folder)
    tags = [f"train/metric_{number}" for number in range(10)]
    part = bytearray()
    while len(part) < GIGABYTE // SHARE:
        part += b"".join(scalar(tag, 1 / (len(part) + 3), len(part), time.time()) for tag in tags)
    small = user.write(user.home / "events.out.tfevents.0", bytes(part))
    user.configure("")
    user.stint("run", "--", "true")
    run_folder = Path(user.run(1)["dir"])
    run_folder.mkdir(exist_ok=True)
    with open(run_folder / small.name, "wb") as file:
        for _ in range(SHARE):
            file.write(part)

    def tensorboard() -> float:
        python = frameworks() / "bin/python"
        return SHARE * float(user.command(python, "-c", TENSORBOARD, small).stdout)

    times = medians(3, stint=timed(lambda: user.stint("report")), tensorboard=tensorboard)
    compare("The curves of a 1 GB event file", times, tensorboard=1 / 20)
    assert set(user.json("report")["runs"][0]["curves"]) == set(tags)
    used = user.command("/usr/bin/time", "-f", "peak %M", "stint", "report").stderr
    size = int(re.findall(r"peak (\d+)", used)[0]) / 1024
    print(f"    stint peaks at {size:.1f} MB", outcome(size < 50, "50 MB"))


def curves(folder: Path) -> None:
    user = new_user(folder)
    user.configure(r"defaults: {metrics: {loss: 'loss (\S+)', step: 'step (\d+)'}}")
    user.stint("wait", user.submit("--", "sh", "-c", f"{PRINTER} 1G"))
    log = user.run(1)["attempts"][0]["log"]
    grep = shell(user, rf"grep -oP 'loss \K\S+' '{log}' | wc -l")
    times = medians(3, stint=timed(lambda: user.stint("report")), grep=timed(grep))
    compare("The curves of a 1 GB log, by two patterns", times, grep=2)


PARTS = (events, curves)
