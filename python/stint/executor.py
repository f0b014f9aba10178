"""Functions as runs. Calls that come close together are one submission."""

from __future__ import annotations

import atexit
import concurrent.futures
import contextlib
import itertools
import os
import re
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from . import binary, call
from .outcomes import RunFuture, watch
from .submission import Submission, parse_id

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .settings import Settings

T = TypeVar("T")

QUIET_SECONDS = 0.1
MOST_CALL_BYTES = 15_000_000
MOST_BATCH_BYTES = 200_000_000


class Executor(concurrent.futures.Executor):
    """Runs each call as a run with these settings. The runs go on if this process ends."""

    def __init__(self, **settings: Unpack[Settings]) -> None:
        self.submissions: list[Submission] = []
        self._settings = binary.to_json(settings)
        self._named = "job_name" in settings
        self._folder = os.getcwd()
        self._unsent: list[tuple[RunFuture[Any], str]] = []
        self._unsent_bytes = 0
        self._sent: list[RunFuture[Any]] = []
        self._last_call = 0.0
        self._closed = False
        self._lock = threading.RLock()
        # A wrong setting is refused now, and not once for each future.
        self._stint("submit", "--dry-run", f"--settings={self._settings}", "--", *self._program())

    def _program(self) -> list[str]:
        """By name, so that the run's environment or host can provide it."""
        return ["python{}.{}".format(*sys.version_info), "-m", "stint.function"]

    def _stint(self, *words: object, input: str = "") -> str:
        path = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
        where = {"cwd": self._folder, "env": {**os.environ, "PATH": path}}
        return binary.call(*words, input=input, quiet="--dry-run" in words, **where)

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> RunFuture[T]:
        job = {"run": self._program(), "stdin": call.encode(fn, args, kwargs, self._folder)}
        if len(job["stdin"]) > MOST_CALL_BYTES:
            raise binary.UsageError(
                f"the function and its arguments take over {MOST_CALL_BYTES * 3 // 4_000_000} MB; "
                "put large data in a file, and pass its path"
            )
        if not self._named:
            job["job_name"] = re.sub(r"\W", "", getattr(fn, "__name__", "")) or "call"
        future: RunFuture[T] = RunFuture()
        with self._lock:
            if self._closed:
                raise RuntimeError("cannot submit a call after shutdown")
            self._last_call = time.monotonic()
            self._unsent.append((future, binary.to_json(job) + "\n"))
            self._unsent_bytes += len(job["stdin"])
            if self._unsent_bytes > MOST_BATCH_BYTES:
                self._flush()
            elif len(self._unsent) == 1:
                atexit.register(self._flush)
                threading.Thread(target=self._flush_when_quiet, daemon=True).start()
        return future

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """The calls in this block are one submission, however long they take to make."""
        with self._lock:
            yield
            self._flush()

    def map(
        self, fn: Callable[..., T], *iterables: Iterable[Any], chunksize: int = 1, **options: Any
    ) -> Iterator[T]:
        """Each run makes `chunksize` calls, which then share one start of Python."""
        if chunksize < 1:
            raise ValueError("chunksize must be at least 1")
        if chunksize == 1:  # So that whoever collects a run later gets its value, and no list.
            with self.together():
                return super().map(fn, *iterables, **options)
        calls = zip(*iterables)
        chunks = iter(lambda: list(itertools.islice(calls, chunksize)), [])

        def call_each(chunk: list[tuple[Any, ...]]) -> list[T]:
            return [fn(*arguments) for arguments in chunk]

        call_each.__name__ = getattr(fn, "__name__", "")
        with self.together():
            return itertools.chain.from_iterable(super().map(call_each, chunks, **options))

    def _flush_when_quiet(self) -> None:
        while (left := self._last_call + QUIET_SECONDS - time.monotonic()) > 0:
            time.sleep(left)
        self._flush()

    def _flush(self) -> None:
        with self._lock:
            calls, self._unsent, self._unsent_bytes = self._unsent, [], 0
            calls = [each for each in calls if each[0].set_running_or_notify_cancel()]
            futures = [future for future, _ in calls]
            try:
                if calls:
                    self._send(futures, "".join(line for _, line in calls))
            except BaseException as error:
                for future in futures:
                    future.set_exception(error)
                if not isinstance(error, Exception):
                    raise
            finally:
                atexit.unregister(self._flush)

    def _send(self, futures: list[RunFuture[Any]], jobs: str) -> None:
        words = ["submit", f"--settings={self._settings}", "--commands=-"]
        submission = parse_id(self._stint(*words, input=jobs))
        self.submissions.append(submission)
        self._sent = [future for future in self._sent if not future.done()] + futures
        for index, future in enumerate(futures, 1):
            future.id = f"{submission}.{index}"
        watch(submission, futures)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        with self._lock:
            self._closed = True
            if cancel_futures:
                for future, _ in self._unsent:
                    future.cancel()
                for submission in self.submissions:
                    submission.cancel(state="pending")
            self._flush()
        if wait:
            concurrent.futures.wait(self._sent)
