"""What --skip-done adds to a submission when the history is long."""

import shutil
from collections.abc import Callable
from pathlib import Path

from local import new_user
from measure import medians, outcome, timed
from support.user import User

HISTORY = 100000
DONE = 5


def user_with_history(folder: Path, size: int) -> User:
    """Five runs that ran, and copies of their plan, each with other values."""
    user = new_user(folder)
    user.configure("tasks: {t: {run: 'true', pass_as: flags, params: {batch: 0, n: 1}}}")
    user.stint("run", "t", f"n=1..{DONE}")
    first = user.store / "submissions/0/1"
    plan = (first / "plan.jsonl").read_text().replace('"fingerprint":"', '"fingerprint":"copy')
    plan = plan.replace(f"[1,{DONE},0]", f"[1,{size},0]")
    plan = plan.replace(f'"runs":{DONE}', f'"runs":{size}')
    for id in range(2, HISTORY // size + 2):
        copy = user.store / f"submissions/{id // 500 * 500}/{id}"
        copy.mkdir(parents=True)
        (copy / "plan.jsonl").write_text(plan.replace('"batch":["0"]', f'"batch":["{id}"]'))
    assert len(user.runs(2)) == size and user.run("2.1")["params"]["batch"] == "2"
    return user


def submitting(user: User, *words: str) -> Callable[[], object]:
    def submit() -> None:
        said = user.stint("submit", "t", f"n=1..{DONE}", *words).stderr
        assert not words or f"{DONE} of {DONE} runs" in said, said

    return submit


def skip_done(folder: Path) -> None:
    for size in (DONE, 1000, HISTORY):
        user = user_with_history(folder / str(size), size)
        skipping = submitting(user, "--skip-done")
        first = timed(skipping, lambda: shutil.rmtree(user.store / "cache", ignore_errors=True))()
        times = medians(7, skipping=timed(skipping), plain=timed(submitting(user)))
        added = times["skipping"] - times["plain"]
        print(
            f"--skip-done with {HISTORY:,} runs in submissions of {size:,}:",
            f"{times['skipping']:.3f} s, against {times['plain']:.3f} s without",
            outcome(added < 0.2, "0.2 s more"),
            f"\n    the first, which makes the index: {first:.3f} s",
            flush=True,
        )


PARTS = (skip_done,)
