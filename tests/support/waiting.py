"""Waiting for a condition, never for a number of seconds."""

import time


def wait_until(condition, what, timeout=120, pause=0.05):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + timeout
    while True:
        value = condition()
        if value:
            return value
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(pause)
        pause = min(pause * 1.3, 0.5)
