"""A function call as a run: the text that it reads, its program, and the file that it leaves."""

from __future__ import annotations

import base64
import os
import pickle
import site
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cloudpickle

# By attempt, so that what an earlier attempt raised is never taken for the run's end.
OUTCOME_FILE = "stint-outcome-{}.pickle"


class RemoteTraceback(Exception):
    """The cause of an exception that has come back from a run."""


def encode(function: Callable[..., Any], args: object, kwargs: object, folder: str) -> str:
    """`folder` is where the call is submitted from."""
    installed = tuple(f"{top}/" for top in (sys.prefix, sys.base_prefix, site.getuserbase()))
    every = [os.path.abspath(path) for path in sys.path]
    paths = [(one, os.path.relpath(one, folder)) for one in every if not one.startswith(installed)]
    # The inner pickle may name modules that only those paths lead to.
    both = pickle.dumps((paths, cloudpickle.dumps((function, args, kwargs))))
    return base64.b64encode(both).decode()


def import_frozen_code(paths: list[tuple[str, str]], run_folder: Path) -> None:
    frozen = [(path, Path(relative).resolve()) for path, relative in paths]
    sys.path[:0] = [str(copy if copy.is_relative_to(run_folder) else path) for path, copy in frozen]


def pickled_exception(error: BaseException) -> bytes:
    """Apart from its traceback, which must come back even if the exception cannot."""
    try:
        return bytes(cloudpickle.dumps(error))
    except Exception:
        return b""


def raise_exception_in(file: Path) -> None:
    """Returns if the function did."""
    content, trace = pickle.loads(file.read_bytes())
    if trace is None:
        return
    try:
        error: BaseException = pickle.loads(content)
    except Exception:
        error = RuntimeError(trace.strip().splitlines()[-1])
    raise error from RemoteTraceback(f"\n{trace}")


def value_in(file: Path) -> Any:
    raise_exception_in(file)
    return pickle.loads(pickle.loads(file.read_bytes())[0])


def main() -> None:
    run_folder = Path(os.environ["STINT_RUN_DIR"]).resolve()
    file = run_folder / OUTCOME_FILE.format(os.environ["STINT_ATTEMPT"])

    def leave(content: bytes, trace: str | None) -> None:
        if os.environ.get("RANK", "0") == "0":
            with open(file.with_suffix(".part"), "wb") as out:
                pickle.dump((content, trace), out)
                out.flush()
                os.fsync(out.fileno())
            os.replace(out.name, file)

    try:
        paths, call = pickle.loads(base64.b64decode(sys.stdin.readline()))
        import_frozen_code(paths, run_folder)
        function, args, kwargs = pickle.loads(call)
        leave(cloudpickle.dumps(function(*args, **kwargs)), None)
    except Exception as error:
        leave(pickled_exception(error), traceback.format_exc())
        raise
