"""Reading metrics: large files of each format, and a large folder."""

import itertools
import random
import re
import time
from pathlib import Path

from local import PRINTER, new_user, shell
from measure import compare, cpu_seconds, medians, outcome, timed
from support.event_files import scalar
from support.tools import TRACKERS_OFFLINE, frameworks, trackers
from support.user import User

Times = dict[str, float]

GIGABYTE = 1 << 30
SHARE = 256
WATCH_SECONDS = 60
TAGS = [f"train/metric_{number}" for number in range(10)]
CSV_LINE = "%s" + ",%s" * len(TAGS)
JSON_LINE = "{" + ", ".join(f'"{name}": %s' for name in ["step", *TAGS]) + "}"
PANDAS = """
import sys, time, pandas
began = time.perf_counter()
assert len(pandas.%s)
print(time.perf_counter() - began)
"""
WANDB_WRITER = """
import random, sys, wandb
with wandb.init() as run:
    for _ in range(30000):
        run.log({tag: random.random() for tag in sys.argv[1:]})
"""
WANDB_READER = """
import json, sys, time
from wandb.proto.wandb_internal_pb2 import Record
from wandb.sdk.internal.datastore import DataStore
began = time.perf_counter()
store, rows = DataStore(), []
store.open_for_scan(sys.argv[1])
while (data := store.scan_data()) is not None:
    items = Record.FromString(data).history.item
    rows.append({item.key or item.nested_key[0]: json.loads(item.value_json) for item in items})
assert sum(map(bool, rows)) == 30000
print(time.perf_counter() - began)
"""
TENSORBOARD = """
import sys, time
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
began = time.perf_counter()
assert sum(len(event.summary.value) for event in LegacyEventFileLoader(sys.argv[1]).Load())
print(time.perf_counter() - began)
"""


def beside_reader(user: User, file: Path, python: Path, reader: str, share: int = 1) -> Times:
    """`report` of a run that left this file. The reader times itself, once it has started."""
    user.configure("")
    user.stint("run", "--", "ln", file, ".")
    assert set(user.json("report")["runs"][0]["curves"]) == set(TAGS)
    part = file.with_name("part") if share > 1 else file

    def rival() -> float:
        return share * float(user.command(python, "-c", reader, part, env=TRACKERS_OFFLINE).stdout)

    return medians(3, stint=timed(lambda: user.stint("report")), theirs=rival)


def report_memory(user: User) -> None:
    used = user.command("/usr/bin/time", "-f", "peak %M", "stint", "report").stderr
    size = int(re.findall(r"peak (\d+)", used)[0]) / 1024
    print(f"    stint peaks at {size:.1f} MB", outcome(size < 50, "50 MB"))


def events(folder: Path) -> None:
    """TensorBoard's reader would take many minutes, so it gets a part, and its time is scaled."""
    user = new_user(folder)
    part = bytearray()
    while len(part) < GIGABYTE // SHARE:
        part += b"".join(scalar(tag, 1 / (len(part) + 3), len(part), time.time()) for tag in TAGS)
    user.write(user.home / "part", bytes(part))
    whole = user.home / "events.out.tfevents.0"
    with open(whole, "wb") as file:
        file.writelines([part] * SHARE)
    times = beside_reader(user, whole, frameworks() / "bin/python", TENSORBOARD, SHARE)
    compare("The curves of a 1 GB event file, against TensorBoard", times, theirs=1 / 20)
    report_memory(user)


def training_logs(folder: Path) -> None:
    """The numbers have all their digits, as Python writes them."""
    formats = {
        "log.csv": ("read_csv(sys.argv[1])", ",".join(["step", *TAGS]) + "\n", CSV_LINE),
        "log.jsonl": ("read_json(sys.argv[1], lines=True)", "", JSON_LINE),
    }
    for name, (call, heading, line) in formats.items():
        user = new_user(folder / name)
        draw = random.Random(0)
        rows = [[repr(draw.random()) for _ in TAGS] for _ in range(10007)]
        with open(user.home / name, "w") as file:
            size = file.write(heading)
            for step, row in enumerate(itertools.cycle(rows)):
                size += file.write(line % (step, *row) + "\n")
                if size >= 100e6:
                    break
        times = beside_reader(user, user.home / name, trackers() / "bin/python", PANDAS % call)
        compare(f"The curves of a 100 MB {name}, against pandas", times, theirs=1 / 2)
        report_memory(user)


def wandb_file(folder: Path) -> None:
    user = new_user(folder)
    python = trackers() / "bin/python"
    user.command(python, "-c", WANDB_WRITER, *TAGS, env=TRACKERS_OFFLINE, cwd=user.home)
    (file,) = user.home.glob("wandb/offline-*/*.wandb")
    times = beside_reader(user, file, python, WANDB_READER)
    what = f"The curves of a {file.stat().st_size / 1e6:.0f} MB run file, against W&B's reader"
    compare(what, times, theirs=1 / 10)
    report_memory(user)


def watching(folder: Path) -> None:
    """In a run's first minutes, when the supervisor looks most often."""
    layouts = {
        "images at its top": "{1}.png",
        "tables in 100 folders": "out/{0}/{1}.csv",
    }
    for layout, name in layouts.items():
        user = new_user(folder / layout)
        rows = "".join(f"1,{number},0,1\n" for number in range(100))
        for number in range(100000):
            path = user.home / "files" / name.format(number % 100, number)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"epoch,id,label,pred\n{rows}")
        move = "find ~/files -mindepth 1 -maxdepth 1 -exec mv -t . {} +; echo up"
        log = 'for n in $(seq 9999); do echo "$n,0.5"; sleep 1; done'
        user.configure("")
        id = user.submit("--", "sh", "-c", f"{move}; (echo step,loss; {log}) >log.csv")
        user.await_log(id, "up\n")
        before = cpu_seconds(user.home)
        time.sleep(WATCH_SECONDS)
        share = (cpu_seconds(user.home) - before) / WATCH_SECONDS
        found = user.run(id)["metrics"]
        user.cancel_all()
        user.finish(id)
        assert set(found) == {"step", "loss"}
        what = f"Watching a run's folder with 100,000 {layout}"
        print(f"{what}: {share:.2%} of a CPU", outcome(share < 0.01, "1%"), flush=True)


def curves(folder: Path) -> None:
    user = new_user(folder)
    user.configure(r"defaults: {metrics: {loss: 'loss (\S+)', step: 'step (\d+)'}}")
    user.stint("wait", user.submit("--", "sh", "-c", f"{PRINTER} 1G"))
    log = user.run(1)["attempts"][0]["log"]
    grep = shell(user, rf"grep -oP 'loss \K\S+' '{log}' | wc -l")
    times = medians(3, stint=timed(lambda: user.stint("report")), grep=timed(grep))
    compare("The curves of a 1 GB log, by two patterns", times, grep=2)


PARTS = (events, training_logs, wandb_file, watching, curves)
