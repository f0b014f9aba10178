"""Calls the stint binary, and reads its JSON. See docs/reference/python.md."""

from .binary import Error, UsageError
from .executor import Executor
from .outcomes import RunFuture, futures
from .submission import RunFailed, Submission, metrics, runs, submit

__all__ = [
    "Error",
    "Executor",
    "RunFailed",
    "RunFuture",
    "Submission",
    "UsageError",
    "futures",
    "metrics",
    "runs",
    "submit",
]
