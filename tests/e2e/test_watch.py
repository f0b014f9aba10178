"""`ls --watch`, and the progress that `run` and `wait` show."""

import json
import re

import pytest
from support.screen import PROMPT, Screen
from support.waiting import wait_until

GATED = """
    tasks:
      train:
        run: |
          for loss in 8 4 2 1; do echo "loss=$loss"; done
          until [ -e "$HOME/go-$seed" ] || [ -e "$HOME/go" ]; do sleep 0.2; done
          echo loss=0.5
        params: {seed: 1}
        metrics: {loss: 'loss=(\\S+)'}
"""


@pytest.fixture
def gated(user):
    user.configure(GATED)
    return user


def release(user, name="go"):
    (user.home / name).touch()


def row(lines, id):
    return next((line for line in lines if line.startswith(f"{id} ")), "")


def test_the_table_follows_a_sweep_and_stays_when_it_has_ended(gated):
    gated.submit("train", "seed=1,2", "--max-parallel", 1, "--time", "2h")
    with Screen(gated) as screen:
        screen.type("stint ls 1 --watch; echo status=$?", "Enter")
        lines = screen.wait_for("1 pending, 1 running", "█▄▂▁", "Ctrl-C")
        assert re.match(r"1\.1 +running +1 +\S+ +(2h|1h5\dm) +1 +1 +█▄▂▁$", row(lines, "1.1"))
        assert re.match(r"1\.2 +pending +2 +\w+ ", row(lines, "1.2"))
        release(gated, "go-1")
        screen.wait_until(lambda lines: "running" in row(lines, "1.2"), "the second run")
        release(gated)
        lines = screen.wait_for("status=0")
    assert lines[0].startswith(PROMPT) and "submission 1 (train): 2 completed" in lines
    assert "0.5" in row(lines, "1.2")


def test_leaving_the_table_leaves_the_runs_and_restores_the_terminal(gated):
    gated.submit("train")
    with Screen(gated, env={"LANG": "C"}) as screen:
        screen.type("stint ls --watch", "Enter")
        assert PROMPT not in screen.wait_for("#~._", "Ctrl-C")[0]
        screen.press("C-z")
        assert screen.wait_for("Stopped")[0].startswith(PROMPT)
        screen.type("fg", "Enter")
        screen.wait_for("#~._", "Ctrl-C")
        screen.press("C-c")
        screen.wait_until(lambda lines: lines[-1] == PROMPT and row(lines, "1.1"), "the prompt")
    assert gated.states(1) == ["running"]


def test_a_small_screen_shows_the_runs_that_matter(gated):
    for seed in range(1, 13):
        release(gated, f"go-{seed}")
    gated.submit("train", "seed=1..30", "--max-parallel", 2)
    with Screen(gated, height=10) as screen:
        screen.type("stint ls 1 --watch", "Enter")
        lines = screen.wait_for("16 pending, 2 running, 12 completed", "(26 more)", "Ctrl-C")
        assert [line.split()[0] for line in lines[2:6]] == ["1.13", "1.14", "1.15", "1.16"]
        screen.tmux("resize-window", "-x", 50, "-y", 20)
        lines = screen.wait_for("(16 more)")
        assert max(map(len, lines)) <= 50


def test_without_an_id_it_takes_up_every_live_submission(gated):
    assert "nothing is running" in gated.stint("ls", "--watch").stderr
    gated.stint("run", "--", "true")
    gated.submit("train")
    with gated.start("stint", "ls", "--watch", "--json", "--sort", "-seed") as watch:
        assert [run["id"] for run in json.loads(watch.stdout.readline())] == ["2.1"]
        gated.submit("train", "seed=2")
        release(gated)
        last = json.loads(watch.stdout.read().splitlines()[-1])
    assert [(run["id"], run["state"]) for run in last] == [
        ("3.1", "completed"),
        ("2.1", "completed"),
    ]
    assert watch.returncode == 0


@pytest.mark.slow
def test_slurm_is_asked_once_a_refresh_and_ever_more_rarely(on_cluster):
    user = on_cluster
    for _ in range(3):
        user.submit("seed=1,2", "--sbatch=--begin=now+3hours", "--", "true")
    user.await_states(3, "pending", "pending")
    asked = user.write(user.home / "asked", "")
    user.wrap("squeue", f'cut -d" " -f1 /proc/uptime >>"{asked}"; exec $REAL "$@"')
    with Screen(user, width=160) as screen:
        screen.type("stint ls --watch", "Enter")
        lines = screen.wait_for("3 submissions: 6 pending", "The scheduler was asked")
        wait_until(lambda: len(asked.read_text().split()) >= 5, "five queries")
    assert re.search(r"pending +3_2 +2 .*may start in (3h|2h5\dm): \w", row(lines, "3.2"))
    # A busy machine can only make the pauses longer.
    times = [float(time) for time in asked.read_text().split()]
    pauses = [later - earlier for earlier, later in zip(times, times[1:])]
    assert all(pause >= least for pause, least in zip(pauses, [0.9, 2, 2.5, 3.2])), pauses


def test_wait_keeps_one_line_of_progress_on_a_terminal(gated):
    gated.submit("train", "seed=1..4", "--max-parallel", 1)
    release(gated, "go-1")
    with Screen(gated) as screen:
        screen.type("stint wait 1", "Enter")
        lines = screen.wait_for("[#####>>>>>          ] 2 pending, 1 running, 1 completed; 1 of 4")
        assert len(lines) == 2
        release(gated)
        lines = screen.wait_until(lambda lines: lines[-1] == PROMPT, "the prompt")
    assert lines[1:] == ["stint: submission 1: 4 completed", PROMPT]


def test_run_keeps_its_progress_below_the_output(gated):
    with Screen(gated) as screen:
        screen.type("stint run train seed=1,2", "Enter")
        screen.wait_until(lambda lines: lines[-1].endswith(">] 2 running"), "the bar")
        release(gated)
        lines = screen.wait_for("2 completed\n" + PROMPT)
    assert sum(line.endswith("loss=0.5") for line in lines) == 2
    assert not any("running" in line for line in lines)


def test_progress_in_a_pipe_is_plain_lines(gated):
    release(gated, "go-1")
    gated.submit("train", "seed=1,2")
    gated.await_states(1, "completed", "running")
    with gated.start("stint", "wait", 1) as wait:
        line = wait.stderr.readline()
        release(gated)
    assert line.startswith("stint: submission 1: 1 running, 1 completed; 1 of 2 ended")


def test_a_narrow_screen_still_says_why_a_run_waits(user):
    user.configure("defaults: {metrics: {loss: 'loss=(\\S+)'}}")
    script = "for n in $(seq 30); do echo loss=0.$n; done; sleep 900"
    user.submit("lr=0.01,0.1", "epochs=500", "--max-parallel=1", "-t1h", "--", "sh", "-c", script)
    user.await_log("1.1", "loss=0.30")
    with Screen(user, width=80) as screen:
        screen.type("stint ls 1 --watch", "Enter")
        assert "waiting for its turn" in row(screen.wait_for("1.2", "TREND"), "1.2")
