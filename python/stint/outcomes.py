"""Bringing back what functions returned or raised, as their runs end."""

from __future__ import annotations

import concurrent.futures
import contextlib
import tempfile
import threading
import time
import warnings
from pathlib import Path
from typing import Any, TypeVar

from . import binary
from .call import OUTCOME_FILE, raise_exception_in, value_in
from .submission import Row, RunFailed, Submission

T = TypeVar("T")

LONGEST_PAUSE = 30.0


class RunFuture(concurrent.futures.Future[T]):
    """Once submitted it counts as running, so that `map` cancels no run when it is interrupted."""

    id: str | None = None
    """The run's, from the moment of submission."""


def futures(id: Submission | int | str) -> list[RunFuture[Any]]:
    """A future for each of these runs, which an Executor has submitted, in any process."""
    submission = Submission(str(id))
    found: list[RunFuture[Any]] = []
    for run in submission.runs():
        found.append(RunFuture())
        found[-1].id = run["id"]
        found[-1].set_running_or_notify_cancel()
    watch(submission, found)
    return found


def watch(submission: Submission, futures: list[RunFuture[Any]]) -> None:
    waiting = {str(future.id): future for future in futures}
    threading.Thread(target=poll, args=(submission, waiting), daemon=True).start()


def poll(submission: Submission, waiting: dict[str, RunFuture[Any]]) -> None:
    began = time.monotonic()
    while waiting:
        try:
            runs = binary.rows("ls", submission, quiet=True)
            ended = [run for run in runs if run["state"] not in ("pending", "running")]
            ended = [run for run in ended if run["id"] in waiting]
            for first in range(0, len(ended), 1000):
                collect(ended[first : first + 1000], waiting)
        except Exception as error:
            if type(error) is binary.Error:  # A host or the store is away, and the runs go on.
                warnings.warn(f"still waiting for {submission}: {error}", stacklevel=1)
            else:
                while waiting:
                    waiting.popitem()[1].set_exception(error)
        # An answer is at most a twentieth late, and a long run costs the scheduler little.
        time.sleep(min(max((time.monotonic() - began) / 20, 0.1), LONGEST_PAUSE))


def collect(runs: list[Row], waiting: dict[str, RunFuture[Any]]) -> None:
    ids = f"{runs[0]['submission']}.{','.join(str(run['index']) for run in runs)}"
    with tempfile.TemporaryDirectory() as folder:
        with contextlib.suppress(binary.UsageError):  # None of them has left one.
            binary.call("fetch", ids, OUTCOME_FILE.format("*"), "--to", folder, quiet=True)
        for run in runs:
            future = waiting.pop(run["id"])
            place = Path(folder, str(run["index"]) if len(runs) > 1 else "")
            try:
                value = outcome_of(run, place)
            except Exception as error:
                future.set_exception(error)
            else:
                future.set_result(value)


def outcome_of(run: Row, folder: Path) -> Any:
    """The run's state decides: a function that returned in a run that then failed gives nothing."""
    attempt = run["attempts"][-1]["number"] if run["attempts"] else 0
    file = folder / OUTCOME_FILE.format(attempt)
    if run["state"] == "completed":
        if not file.exists():
            raise binary.Error(
                f"run {run['id']} completed, but has no result: "
                "its function never returned, or its folder has been deleted"
            )
        return value_in(file)
    if run["state"] == "failed" and file.exists():
        raise_exception_in(file)
    raise RunFailed([run])
