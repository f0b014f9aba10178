"""The simulator finds the bugs that are planted for it, and repeats a seed exactly."""

import re
import subprocess
from pathlib import Path

import pytest

SIMULATE = Path(__file__).parents[2] / "build/simulate"
pytestmark = [pytest.mark.static, pytest.mark.heavy]


def simulate(*words):
    return subprocess.run([SIMULATE, *map(str, words)], capture_output=True, text=True)


def costly(*values):
    return pytest.param(*values, marks=pytest.mark.exhaustive)


@pytest.mark.parametrize(
    "bug, finding",
    [
        ("no-lease", "overlap"),
        ("no-guard", "overlap"),
        ("no-fence", "overlap"),
        ("no-worker-lease", "overlap"),
        ("needs-are-ignored", "too early"),
        ("warning-is-forgotten", "false completed|too early"),
        costly("cancel-is-unseen", "after a cancel"),
        ("jobs-are-not-asked-about", "stuck"),
        ("preemption-is-final", "lost"),
        ("limit-is-final", "lost"),
        ("worker-has-no-successor", "lost"),
        ("one-worker-too-many", "too many workers"),
        ("looking-submits", "looking changed something"),
        ("exit-is-unseen", "done twice"),
        ("failure-is-forgotten", "revived"),
        ("hold-is-unseen", "held"),
        costly("update-is-unseen", "not updated"),
        costly("study-forgets-rungs", "not stopped"),
        ("best-is-stopped", "false stopped"),
        ("point-is-redrawn", "another point"),
        ("link-is-unseen", "false completed"),
    ],
)
def test_a_planted_bug_is_found_with_its_seed_and_a_trace(bug, finding):
    found = simulate("--seeds", 3000, "--plant", bug)
    seed = re.search(rf"seed (\d+) failed: ({finding})", found.stdout)
    assert found.returncode == 1 and seed, found.stdout
    assert 3 < len(found.stdout.splitlines()) < 45
    assert simulate("--first", seed[1], "--plant", bug).stdout == found.stdout
    assert simulate("--first", seed[1]).returncode == 0


def test_a_simulated_month_on_128_nodes_is_94_percent_productive():
    told = simulate("--days", 30).stdout
    shares = {who: float(share) for who, share in re.findall(r"(.+): ([\d.]+)% productive", told)}
    assert shares["stint"] >= 94 > shares["plain requeue"] > 85, told
