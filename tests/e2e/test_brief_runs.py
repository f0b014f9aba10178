"""Brief runs follow one another in the same processes, and must not notice."""

import json
import signal

from support.user import PYTHON
from support.waiting import wait_until
from support.workers import HOLD, marking, marks

# Enough that some follow a brief run, however busy the machine is.
MANY = "n=1..30"


def one_by_one(user, script, runs=MANY):
    return user.submit("--max-parallel=1", runs, *marking(user, script))


def test_brief_runs_share_an_agent_and_each_starts_clean(user):
    script = """
        echo $n $STINT_RUN_ID $PPID "$(ls -A "$STINT_SCRATCH")" $(ls /proc/$PPID/fd | wc -l)
        [ $((n % 3)) != 0 ] || touch "$STINT_SCRATCH/left"
    """
    id = one_by_one(user, script)
    assert [run["state"] for run in user.finish(id)] == ["completed"] * 30
    lines = [user.output(f"{id}.{n}").split() for n in range(1, 31)]
    assert [line[:2] for line in lines] == [[str(n), f"{id}.{n}"] for n in range(1, 31)]
    assert all(len(line) == 4 for line in lines)
    assert len({line[2] for line in lines}) < 30
    descriptors = [int(line[3]) for line in lines]
    assert max(descriptors) - min(descriptors) < 5
    wait_until(lambda: not user.processes(), "every process to leave")


def test_a_brief_run_is_not_charged_with_the_memory_of_the_one_before(user):
    hog = f"""[ $n != 29 ] || {PYTHON} -S -c 'held = b"x" * (100 << 20)'"""
    runs = user.finish(one_by_one(user, hog))
    peaks = [run["attempts"][0]["nodes"][0]["usage"]["peak_memory"] for run in runs]
    assert peaks[28] > 100 << 20 > peaks[29]


def test_a_cancel_among_brief_runs_stops_only_its_own(user):
    id = one_by_one(user, f"[ $n != 20 ] || {{ {HOLD}; }}")
    wait_until(lambda: 20 in marks(user), "run 20")
    user.stint("cancel", f"{id}.20")
    states = [run["state"] for run in user.finish(id)]
    assert states == ["completed"] * 19 + ["cancelled"] + ["completed"] * 10


def test_a_run_that_kills_the_shared_agent_fails_alone(user):
    id = one_by_one(user, f"[ $n != 20 ] || kill -{signal.SIGKILL:d} $PPID")
    states = [run["state"] for run in user.finish(id)]
    assert states == ["completed"] * 19 + ["failed"] + ["completed"] * 10


def test_one_sync_serves_many_brief_runs_and_none_is_left_out(user):
    trace = user.home / "trace"
    calls = ["strace", "-f", "-y", "-o", trace, "--seccomp-bpf", "-efdatasync,syncfs,link,linkat"]
    no_leak_check = {"ASAN_OPTIONS": user.env["ASAN_OPTIONS"] + ":detect_leaks=0"}
    submit = ["stint", "submit", "--max-parallel=1", MANY, "--", "true"]
    user.command(*calls, *submit, env=no_leak_check)
    lines = trace.read_text().splitlines()
    last_claim = max(i for i, line in enumerate(lines) if "attempt-1.jsonl" in line)
    assert any("syncfs(" in line for line in lines[last_claim:])
    assert 0 < sum("fdatasync(" in line and "attempt-1" in line for line in lines) < 30


def test_a_record_that_a_power_cut_has_emptied_is_never_completed(user):
    id = one_by_one(user, "true", "n=1..3")
    user.finish(id)
    wait_until(lambda: not user.processes(), "the queue to leave")
    (record,) = user.store.glob("runs/*/records/3/attempt-1.jsonl")
    assert json.loads(record.read_text().splitlines()[-1])["verdict"] == "completed"
    record.write_text("")
    user.delete_results(id)
    assert user.states(id) == ["completed", "completed", "lost"]
    user.stint("resume", id)
    assert [run["state"] for run in user.finish(id)] == ["completed"] * 3
    assert sorted(marks(user)) == [1, 2, 3, 3]
