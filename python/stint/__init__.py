"""Calls the stint binary, and reads its JSON. See docs/reference/python.md."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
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

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """On first use, since each function call's run imports this package and needs none."""
        for part in ("binary", "submission", "outcomes", "executor") if name in __all__ else ():
            module = importlib.import_module(f".{part}", __name__)
            if hasattr(module, name):
                return globals().setdefault(name, getattr(module, name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
