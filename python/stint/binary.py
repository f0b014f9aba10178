"""Running the binary: its arguments from Python's values, and its errors as exceptions."""

from __future__ import annotations

import functools
import json
import os
import subprocess
import sys
from collections.abc import Mapping
from typing import Any

USAGE_ERROR = 2


class Error(Exception):
    """stint failed. The message is its own."""


class UsageError(Error):
    """stint refused a request, and did nothing."""


@functools.cache
def program() -> str:
    """The one that came with this package, since a notebook's PATH may have another or none."""
    from importlib import metadata  # It is slow to import, and a called function needs none.

    for package in metadata.distributions(name="stint"):
        for file in package.files or ():
            if file.match("bin/stint"):
                return str(file.locate())
    return "stint"


def plain(value: Any) -> Any:
    """What JSON has no form for."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, range):
        return list(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"stint cannot take a value of type {type(value).__name__}")


def to_json(value: object) -> str:
    # stint reads it as YAML, which has no surrogate pairs.
    return json.dumps(value, ensure_ascii=False, default=plain)


def flags(options: Mapping[str, object]) -> list[str]:
    """state=["failed", "lost"] as --state=failed,lost."""
    words = []
    for name, value in options.items():
        flag = "--" + name.rstrip("_").replace("_", "-")
        if isinstance(value, (list, tuple)):
            value = ",".join(map(str, value))
        if value is not None and value is not False:
            words.append(flag if value is True else f"{flag}={value}")
    return words


def words_of(done: subprocess.CompletedProcess[str]) -> str:
    lines = [line.removeprefix("stint: ") for line in done.stderr.splitlines()]
    return "\n".join(lines) or f"stint exited with {done.returncode}"


def call(*words: object, input: str = "", quiet: bool = False, **where: Any) -> str:
    """Its output. `where` is a `cwd` and an `env`. Its notes go to sys.stderr, unless `quiet`."""
    done = subprocess.run(
        [program(), *map(str, words)],
        input=input,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        **where,
    )
    # `wait` exits as the program did, and `submit` with 1 when it has left runs for `resume`.
    answered = done.stdout and (words[0] == "wait" or done.returncode == 1)
    if done.returncode and not answered:
        raise (UsageError if done.returncode == USAGE_ERROR else Error)(words_of(done))
    if not quiet:
        sys.stderr.write(done.stderr)
    return done.stdout


def rows(command: str, *words: object, **options: Any) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = json.loads(call(command, "--json", *words, **options))
    return found
