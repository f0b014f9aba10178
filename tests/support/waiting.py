"""Waiting for a condition, never for a number of seconds."""

import time

from . import guest


def wait_until(condition, what, timeout=120, pause=0.05):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + timeout * guest.PATIENCE
    while True:
        began = time.monotonic()
        value = condition()
        if value:
            return value
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        # The guest has one thread, which the asking would take from what we wait for.
        time.sleep(max(pause, 3 * (time.monotonic() - began) if guest.INSIDE else 0))
        pause = min(pause * 1.3, 0.5)
