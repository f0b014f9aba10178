"""Runs that note each of their starts, and a submitter that is killed at every step."""

import itertools
import re

import pytest

RECORD_START = ["--", "sh", "-c", 'echo "$tag.$n" >>~/starts']


def starts(user):
    path = user.home / "starts"
    return sorted(path.read_text().split()) if path.exists() else []


def inject(call, fault):
    calls = f"/^{call}(at2?)?$"  # Arm has only the newer forms, such as linkat.
    return ["strace", "-o", "/dev/null", "-e", f"trace={calls}", "-e", f"inject={calls}:{fault}"]


def kill_at(call, number):
    return inject(call, f"signal=KILL:when={number}")


def kill_the_submitter_at_each(user, call):
    user.env["ASAN_OPTIONS"] += ":detect_leaks=0"  # LeakSanitizer cannot work under strace.
    user.submit("tag=warm", "n=1..3", *RECORD_START)
    for number in itertools.count(1):
        submit = ["stint", "submit", f"tag={number}", "n=1..3", *RECORD_START]
        killed = user.command(*kill_at(call, number), *submit, status=None)
        if killed.returncode == 0:
            break
        if killed.stdout:
            continue  # Whoever has the id does not submit again.
        again = user.command(*submit, status=None)
        if hint := re.search(r"stint resume (\d+)", again.stderr):
            user.stint("resume", hint[1])
        elif sum(f"tag={number} " in s["command_line"] for s in user.json("ls", "-a")) == 2:
            pytest.fail(f"kill {number}: the same sweep was accepted twice")
    assert number > 1
    user.stint("wait", *[s["id"] for s in user.json("ls", "--all")])
    tags = ["warm", *range(1, number + 1)]
    assert starts(user) == sorted(f"{tag}.{n}" for tag in tags for n in (1, 2, 3))
