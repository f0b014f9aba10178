"""The live page in Chromium: its first curves beside TensorBoard's, a long table, and at rest."""

import json
import random
import subprocess
import time
import urllib.request
from pathlib import Path

from local import new_user
from measure import compare, cpu_seconds_of, kilobytes, outcome, stint_processes
from support.browser import Page, Server, chromium
from support.event_files import scalar
from support.histories import multiply_runs
from support.tools import conda_forge
from support.user import User
from support.waiting import wait_until

RUNS, POINTS = 100, 100_000
SCROLL = """
    const [table, done] = arguments, frames = [];
    const step = (time) => {
        table.scrollTop += 90;
        frames.push(time) < 200 ? requestAnimationFrame(step) : done(frames);
    };
    requestAnimationFrame(step);
"""


def own_processes(user: User) -> list[Path]:
    found: list[Path] = stint_processes(f"HOME={user.home}")
    return [one for one in found if b"\0ui\0" in (one / "cmdline").read_bytes()]


def megabytes(processes: list[Path]) -> float:
    return sum(kilobytes(processes, "status", "VmHWM:").values()) / 1024


def tensorboard() -> Path:
    # It imports pkg_resources, which later setuptools lack.
    return Path(conda_forge("python=3.12", "tensorboard", "setuptools<81"), "bin/tensorboard")


def tensorboard_curves(user: User, logs: Path) -> tuple[float, float]:
    """Until it has the last step of every run. No browser draws them, which is in its favour."""
    words = [tensorboard(), "--logdir", logs, "--host=127.0.0.1", "--port=0"]
    began = time.perf_counter()
    with user.start(*words, stdout=subprocess.DEVNULL) as process:
        try:
            told = next(line for line in process.stderr if " at http://127.0.0.1:" in line)
            address = told.split(" at ")[1].split()[0]
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            for run in range(RUNS):
                query = f"{address}data/plugin/scalars/scalars?tag=loss&run={run}"

                def is_whole() -> bool:
                    try:
                        return bool(json.load(opener.open(query))[-1][1] == POINTS - 1)
                    except (OSError, IndexError):
                        return False

                wait_until(is_whole, "TensorBoard", 3000)
            seconds = time.perf_counter() - began
            own = Path(f"/proc/{process.pid}")
            children = [n for file in own.glob("task/*/children") for n in file.read_text().split()]
            return seconds, megabytes([own, *(Path("/proc", child) for child in children)])
        finally:
            process.terminate()


def page_curves(folder: Path) -> None:
    user = new_user(folder)
    noise = random.Random(1).random
    events = b"".join(scalar("loss", noise() + 9 / (i + 9) ** 0.2, i) for i in range(POINTS))
    file = user.write(user.home / "events.out.tfevents.1", events)
    user.configure("")
    user.finish(user.submit(f"n=1..{RUNS}", "--", "true"))
    for number, run in enumerate(user.runs(1)):
        for place in (Path(run["dir"]), user.home / f"logs/{number}"):
            place.mkdir(parents=True, exist_ok=True)
            (place / file.name).hardlink_to(file)
    with chromium() as driver:
        page = Page(driver)
        began = time.perf_counter()
        with Server(user, 1) as server:
            page.visit(f"{server.address}&first={RUNS}")
            page.find("#curves[aria-busy=false] canvas")
            seconds, size = time.perf_counter() - began, megabytes(own_processes(user))
            page.expect_ink("loss by step")
    rival_seconds, rival_size = tensorboard_curves(user, user.home / "logs")
    times = {"stint": seconds, "tensorboard": rival_seconds}
    compare(f"The curves of {RUNS} runs of {POINTS:,} points", times, tensorboard=1 / 5)
    print(f"    {size:.0f} MB against {rival_size:.0f} MB", outcome(size <= rival_size / 5, "1/5"))


def page_table(folder: Path) -> None:
    user = new_user(folder)
    multiply_runs(user, 100_000)
    user.stint("wait", 1, status=None)
    with chromium() as driver, Server(user, 1) as server:
        page = Page(driver)
        began = time.perf_counter()
        driver.get(f"{server.address}&tab=table")
        table = page.find("#runs")
        seconds = time.perf_counter() - began
        frames = driver.execute_async_script(SCROLL, table)
    rate = 1000 * (len(frames) - 1) / (frames[-1] - frames[0])
    print(f"A table of 100,000 runs opens in {seconds:.2f} s", outcome(seconds <= 1, "1 s"))
    print(f"    and scrolls at {rate:.0f} frames a second", outcome(rate >= 50, "50"))


def page_at_rest(folder: Path) -> None:
    user = new_user(folder)
    user.env["STINT_LOCAL_CPUS"] = "8"
    user.configure("")
    script = 'echo "$STINT_METRICS_FILE" >~/file-$n; exec sleep 900'
    user.submit("n=1..8", "--", "sh", "-c", script)
    try:
        wait_until(lambda: len(list(user.home.glob("file-*"))) == 8, "the runs")
        with chromium() as driver, Server(user, 1) as server:
            page = Page(driver)
            page.visit(server.address)
            delays = []
            for value in range(1, 12):
                time.sleep(value / 10)
                began = time.perf_counter()
                with open((user.home / "file-1").read_text().strip(), "a") as file:
                    print(json.dumps({"step": value, "loss": value}), file=file)
                wait_until(lambda: page.column("loss")[:1] == [str(value)], "the value", pause=0.01)
                delays.append(time.perf_counter() - began)
            processes = own_processes(user)
            driver.execute_cdp_cmd("Performance.enable", {})

            def used() -> tuple[float, float]:
                metrics = driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
                tab = next(one["value"] for one in metrics if one["name"] == "ProcessTime")
                return sum(map(cpu_seconds_of, processes)), tab

            time.sleep(10)
            before = used()
            time.sleep(60)
            own, tab = (100 * (now - then) / 60 for now, then in zip(used(), before))
    finally:
        user.cancel_all()
    print(f"A new value shows in at most {max(delays):.2f} s", outcome(max(delays) <= 2, "2 s"))
    print(
        f"An idle page of 8 live runs takes {own:.2f}% of a CPU, and {tab:.2f}% in its tab",
        outcome(own + tab < 1, "1%"),
    )


PARTS = (page_curves, page_table, page_at_rest)
