"""Submitting a task or a command, and asking about its runs."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .binary import Error, call, flags, rows, to_json

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .settings import Settings

Row = dict[str, Any]


class RunFailed(Error):
    """Runs have ended without completing. `runs` has their rows."""

    def __init__(self, runs: list[Row]) -> None:
        super().__init__(runs)
        self.runs = runs

    def __str__(self) -> str:
        first, more = self.runs[0], len(self.runs) - 1
        words = f"run {first['id']} {first['state']}: {first['reason']}"
        return f"{words}; {more} more did not complete" if more else words


@dataclass(frozen=True)
class Submission:
    """Runs by any id that the commands take: 42, "42.3", "42.best" or "campus:42"."""

    id: int | str

    def __str__(self) -> str:
        return str(self.id)

    def wait(self, check: bool = True) -> list[Row]:
        """The runs, once all have ended. Raises RunFailed if one fell short, unless not `check`."""
        ended = rows("wait", self)
        failed = [run for run in ended if run["state"] not in ("completed", "stopped")]
        if check and failed:
            raise RunFailed(failed)
        return ended

    def cancel(self, **options: object) -> None:
        """Returns when the runs' processes are gone. It takes the options of `stint cancel`."""
        call("cancel", self, *flags(options))

    def runs(self, **options: object) -> list[Row]:
        return runs(self, **options)

    def metrics(self, **options: object) -> list[Row]:
        return metrics(self, **options)


def runs(*ids: Submission | int | str, **options: object) -> list[Row]:
    """The rows of `stint ls`, with its options: runs(41, 42, sort="min:loss")."""
    return rows("ls", *(ids or ["--runs"]), *flags(options))


def metrics(*ids: Submission | int | str, **options: object) -> list[Row]:
    """The rows of `stint metrics`, with its options: one for each value."""
    found = rows("metrics", *ids, *flags(options))
    for row in found:
        if isinstance(row["value"], str):  # JSON has no NaN.
            row["value"] = float(row["value"])
    return found


def submit(
    what: str | Sequence[str | os.PathLike[str]],
    *,
    args: Sequence[str] = (),
    from_: Submission | int | str | None = None,
    skip_done: bool = False,
    **settings: Unpack[Settings],
) -> Submission:
    """Submits a task or a script by its name, or a list of words, with `args` added."""
    if not isinstance(what, str):
        words = ["--", *what, *args]
    else:
        words = [what, *(["--"] if args and not os.path.isfile(what) else []), *args]
    options = flags({"settings": to_json(settings), "from": from_, "skip_done": skip_done})
    return parse_id(call("submit", *options, *words))


def parse_id(output: str) -> Submission:
    id = output.strip()
    return Submission(int(id) if id.isdigit() else id)
