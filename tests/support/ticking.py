"""A program that records by itself when it ran, and what its record must show."""

import itertools

from .waiting import wait_until

# The shell stays above the trainer, which exits 0 on TERM as if it had finished.
TICKER = """
    (trap 'exit 0' TERM
    until [ -e ~/finish ]; do
        echo "$STINT_ATTEMPT ${RANK:-0}" >>~/ticks-$STINT_RUN_ID; sleep 0.3
    done
    echo "${RANK:-0}" >>~/finished-$STINT_RUN_ID) || exit
"""
TICKING = ["--", "sh", "-c", TICKER]


def ticks(user, run):
    """The attempt and rank of each tick, in the order in which they were written."""
    path = user.home / f"ticks-{run}"
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [tuple(map(int, line.split())) for line in lines]


def await_tick(user, run, attempt, rank=0, timeout=300):
    wait_until(lambda: (attempt, rank) in ticks(user, run), f"attempt {attempt} to tick", timeout)


def assert_no_overlap(user, run):
    order = [key for key, _ in itertools.groupby(attempt for attempt, _ in ticks(user, run))]
    assert order == sorted(order), f"attempts of {run} ran side by side: {order[:20]}"


def finishers(user, run):
    path = user.home / f"finished-{run}"
    return set(path.read_text().split()) if path.exists() else set()


def processes_with(user, word):
    """The user's processes that have this word in their command, with their states."""
    found = {}
    for pid in user.processes():
        try:
            with open(f"/proc/{pid}/cmdline") as words, open(f"/proc/{pid}/stat") as stat:
                if word in words.read():
                    found[pid] = stat.read().rpartition(")")[2].split()[0]
        except OSError:
            pass
    return found


def tickers(user):
    return processes_with(user, "/ticks-")
