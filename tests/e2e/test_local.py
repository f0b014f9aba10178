"""The local backend: sharing the machine, outliving the terminal, and leaving nothing behind."""

import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support.tools import unavailable
from support.user import PYTHON
from support.waiting import wait_until

HOLD = [
    "--",
    "sh",
    "-c",
    'echo "[$CUDA_VISIBLE_DEVICES]"; until [ -e ~/go-$STINT_RUN_ID ]; do sleep 0.05; done',
]


def release(user, *ids):
    for id in ids:
        user.write(user.home / f"go-{id}", "")


@pytest.mark.parametrize(
    "command, status",
    [(["true"], 0), (["sh", "-c", "exit 7"], 7), (["sh", "-c", "kill $$"], 143), (["nope"], 127)],
)
def test_run_exits_with_the_programs_status(user, command, status):
    user.stint("run", "--", *command, status=status)


def test_several_runs_exit_0_or_1(user):
    user.stint("run", "code=0,0", "--", "sh", "-c", "exit $code")
    user.stint("run", "code=0,7", "--", "sh", "-c", "exit $code", status=1)


def test_run_keeps_the_streams_apart_and_exact(user):
    result = user.stint("run", "--", "sh", "-c", r"printf 'a\377\n'; echo b >/dev/stderr; printf c")
    assert result.stdout == "a\udcff\nc"
    assert "b" in result.stderr.splitlines()
    assert (
        "b" in user.logs(1, "--stderr").splitlines() and "a" not in user.logs(1, "--stderr").split()
    )


def test_submissions_share_the_cpus_in_order(user):
    first = user.submit("n=1..3", "-c", "2", *HOLD)
    second = user.submit("-c", "3", *HOLD)
    third = user.submit(*HOLD)
    user.await_states(first, "running", "running", "pending")
    release(user, "1.1")
    user.await_states(first, "completed", "running", "running")
    release(user, "1.2")
    user.await_states(first, "completed", "completed", "running")
    # Two CPUs are free, but the second submission was waiting for them before the third.
    assert user.states(second) == user.states(third) == ["pending"]
    release(user, "1.3", "2.1", "3.1")
    user.stint("wait", first, second, third)
    assert user.run(third)["attempts"][0]["started"] >= user.runs(first)[2]["attempts"][0]["ended"]


def test_each_run_gets_its_own_gpus(user):
    user.env["CUDA_VISIBLE_DEVICES"] = "4,5,GPU-abc"
    ids = [user.submit("--gpus", count, *HOLD) for count in (2, 1, 1, 0)]
    for id in (1, 2, 4):
        user.await_log(id, "[")
    assert user.states(3) == ["pending"]
    release(user, "2.1", "3.1", "4.1")
    user.finish(3)
    assert [user.output(id) for id in ids] == ["[4,5]\n", "[GPU-abc]\n", "[GPU-abc]\n", "[]\n"]


def test_gpus_come_from_nvidia_smi_when_the_variable_is_unset(user):
    del user.env["CUDA_VISIBLE_DEVICES"]
    user.wrap("nvidia-smi", "[[ $1 == --query-gpu=index ]] && printf '0\\n1\\n'")
    script = "echo $CUDA_VISIBLE_DEVICES $WORLD_SIZE"
    user.stint("run", "--nproc-per-node", "gpu", "--", "sh", "-c", script)
    assert user.output(1, "--rank", "1") == "0,1 2\n"
    assert "has 2; use --gpus-per-node 2" in user.refused("run", "--gpus", "3", "--", "true")


def test_the_flag_in_the_refusal_overrides_a_tasks_gpus(user):
    user.configure("tasks: {train: {run: 'true', gres: 'gpu:a100:4', nproc_per_node: gpu}}")
    assert "--gpus-per-node 0" in user.refused("run", "train")
    user.stint("run", "train", "--gpus-per-node", "0")


def test_a_run_that_wants_more_cpus_than_there_are_runs_alone(user):
    ids = [user.submit("-c", count, *HOLD) for count in (1, 99, 1)]
    release(user, "1.1")
    user.await_states(ids[1], "running")
    assert user.states(ids[2]) == ["pending"]


def test_max_parallel_holds_and_leaves_room_for_others(user):
    id = user.submit("n=1..4", "--max-parallel", "2", *HOLD)
    user.await_states(id, "running", "running", "pending", "pending")
    user.stint("run", "--", "true")
    assert user.states(id) == ["running", "running", "pending", "pending"]


def test_a_lost_terminal_leaves_the_run_going(user):
    with user.start("stint", "run", *HOLD, start_new_session=True) as watcher:
        assert watcher.stdout.readline() == "[]\n"
        os.killpg(watcher.pid, signal.SIGHUP)
    release(user, "1.1")
    user.stint("wait", 1)


def test_ctrl_c_cancels(user):
    with user.start("stint", "run", "n=1..5", *HOLD) as watcher:
        watcher.stdout.readline()
        watcher.send_signal(signal.SIGINT)
        watcher.communicate()
    assert (watcher.returncode, user.states(1)) == (1, ["cancelled"] * 5)


def test_after_a_cancel_no_descendant_is_left(user):
    stubborn = "trap '' TERM; (setsid sh -c 'echo $$; exec sleep 999' &); echo $$; sleep 999"
    id = user.submit("--resumable", "--", "bash", "-c", stubborn)
    pids = wait_until(lambda: len(found := user.output(id).split()) == 2 and found, "both")
    user.stint("cancel", id)
    assert not any(os.path.exists(f"/proc/{pid}") for pid in pids)
    assert [a["ended_by"] for a in user.run(id)["attempts"]] == ["cancelled"]


def test_what_a_program_leaves_running_is_ended_but_heard_out(user):
    late = "(while kill -0 $$ 2>/dev/null; do sleep 0.01; done; echo late)"
    script = f"{late} & setsid sleep 999 & echo $!"
    pid, late = user.stint("run", "--", "sh", "-c", script).stdout.split()
    assert late == "late" and not os.path.exists(f"/proc/{pid}")


def test_a_submission_made_by_a_run_outlives_it(user):
    user.stint("run", "--", "stint", "submit", *HOLD)
    release(user, "2.1")
    user.stint("wait", 2)


def rewrite_records(user, key, value):
    for path in user.store.glob("**/*.jsonl"):
        lines = [json.loads(line) for line in path.read_text().splitlines()]
        for line in lines:
            if "process" in line:
                line["process"][key] = value
        if any("process" in line for line in lines):
            path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def test_after_a_reboot_nothing_shows_as_running(user):
    id = user.submit("n=1..2", "--max-parallel=1", *HOLD)
    user.await_states(id, "running", "pending")
    # The same pids still exist, as they may after a real reboot.
    rewrite_records(user, "boot", "an earlier boot")
    assert [(run["state"], run["reason"]) for run in user.runs(id)] == [
        ("lost", "the machine restarted")
    ] * 2


def test_a_run_of_another_machine_is_stale_and_never_lost(user):
    id = user.submit(*HOLD)
    user.await_states(id, "running")
    rewrite_records(user, "boot", "another machine's boot")
    rewrite_records(user, "host", "elsewhere")
    assert (user.run(id)["state"], user.run(id)["stale"]) == ("running", True)


def test_after_everything_is_killed_resume_finishes_the_sweep(user):
    id = user.submit("n=1..3", "--max-parallel=1", *HOLD)
    release(user, "1.1")
    user.await_states(id, "completed", "running", "pending")
    for number in (signal.SIGSTOP, signal.SIGKILL):
        user.signal_all(number)
    user.await_states(id, "completed", "lost", "lost")
    release(user, "1.2", "1.3")
    user.stint("resume", id)
    assert [len(run["attempts"]) for run in user.json("wait", id)] == [1, 2, 1]


SAVER = """
    import os, signal, sys, time

    def save(*_):
        print("saving", flush=True)
        while not os.path.exists(os.path.expanduser("~/go-saved")):
            time.sleep(0.05)
        sys.exit(print("saved"))

    signal.signal(signal.Signals[sys.argv[1]], save)
    print("ready", flush=True)
    while True:  # Python heeds a signal that comes just before a sleep only after it.
        time.sleep(0.05)
"""


@contextlib.contextmanager
def saver(user, handled, *words):
    """Gives `stint run`, as the first process of a job, once its program has a handler."""
    user.write("save.py", SAVER)
    command = ["stint", "run", *words, "--", PYTHON, "save.py", handled]
    with user.start(*command, start_new_session=True) as watcher:
        try:
            assert "ready" in watcher.stdout.readline()
            yield watcher
        finally:
            watcher.kill()


@pytest.mark.parametrize("reach", ["stint", "group", "all"])
@pytest.mark.parametrize("sent", ["SIGTERM", "SIGUSR1"])
def test_an_enclosing_jobs_signal_lets_the_program_save_and_is_no_success(user, sent, reach):
    number = signal.Signals[sent]
    with saver(user, sent if reach == "all" else "SIGUSR1", "n=1,2", "--max-parallel=1") as watcher:
        if reach == "all":
            user.signal_all(number)
        else:
            (os.kill if reach == "stint" else os.killpg)(watcher.pid, number)
        user.await_log("1.1", "saving")
        release(user, "saved")
        if sent == "SIGUSR1":
            user.await_states(1, "timeout", "running")
            user.await_log("1.2", "ready")
            watcher.terminate()
        assert watcher.wait() == 1
    assert "saved" in user.output("1.1")
    assert user.states(1)[0] == ("cancelled" if sent == "SIGTERM" else "timeout")
    assert user.states(1)[1] == "cancelled" or reach == "all" and user.states(1)[1] == "lost"


@pytest.mark.slow
@pytest.mark.parametrize("handled", ["SIGUSR1", "SIGTERM"])
def test_after_term_a_save_has_the_time_of_warn_and_nothing_starts_again(user, handled):
    with saver(user, handled, "--warn=9s", *["--resumable"] * (handled == "SIGUSR1")) as watcher:
        began = time.monotonic()
        watcher.terminate()
        assert "saving" in watcher.stdout.readline()
        watcher.wait()
    assert time.monotonic() - began > 8.5
    assert [attempt["ended_by"] for attempt in user.run(1)["attempts"]] == ["cancelled"]


def test_a_cancel_does_not_wait_for_the_save_that_term_began(user):
    with saver(user, "SIGUSR1") as watcher:
        watcher.terminate()
        assert "saving" in watcher.stdout.readline()
        user.stint("cancel", 1, timeout=20)
    assert user.states(1) == ["cancelled"]


@pytest.mark.parametrize("sent, state", [("SIGTERM", "cancelled"), ("SIGUSR1", "timeout")])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_housekeeping_that_leaves_at_a_signal_is_not_completed(user, send, sent, state):
    user.write("save.py", SAVER)
    user.configure(f"tasks: {{t: {{run: [{PYTHON}, save.py], profile: local, snapshot: false}}}}")
    release(user, "saved")
    with user.start("stint", "run", "t", "--", sent, start_new_session=True) as watcher:
        watcher.stdout.readline()
        send(watcher.pid, signal.Signals[sent])
        assert "saving" in watcher.communicate(timeout=60)[0]
    assert user.states(1) == [state]


# As the real one answers with --format=csv,noheader,nounits. ~/apps has the compute processes.
TWO_GPUS = """
    case $1 in
    --query-gpu=index) printf '0\\n1\\n' ;;
    --query-gpu=*) printf '0, GPU-aaaa, 0, 900, 24564\\n1, GPU-bbbb, 0, 900, 24564\\n' ;;
    --query-compute-apps=gpu_uuid,pid,process_name) cat ~/apps ;;
    esac
"""


@pytest.fixture
def stranger(user):
    """The pid of another user's process, on a machine with two GPUs."""
    if os.geteuid() != 0:
        unavailable("another user's process needs root")
    del user.env["CUDA_VISIBLE_DEVICES"]
    user.wrap("nvidia-smi", TWO_GPUS)
    with subprocess.Popen(["sleep", "999"], user="nobody") as process:
        yield process.pid
        process.kill()


@pytest.mark.parametrize(
    "apps, flags, env, given",
    [
        ("GPU-aaaa, {other}, python", [], {}, "1"),
        ("GPU-aaaa, 4194305, [Not Found]", [], {}, "1"),
        ("GPU-aaaa, {other}, /usr/libexec/gnome-remote-desktop-daemon", [], {}, "0"),
        ("GPU-aaaa, {other}, python", [], {"CUDA_VISIBLE_DEVICES": "0,1"}, "0"),
        ("GPU-aaaa, {other}, a\nGPU-bbbb, {other}, b", ["-e", "CUDA_VISIBLE_DEVICES=0"], {}, "0"),
        ("GPU-aaaa, {own}, jupyter", [], {}, "1"),
        ("GPU-aaaa, {own}, a\nGPU-aaaa, {other}, b,c\nGPU-bbbb, {own}, d", [], {}, "1"),
    ],
    ids=["other", "hidden", "desktop", "listed", "set", "own", "own_only"],
)
def test_a_gpu_on_which_someone_computes_is_passed_over(user, stranger, apps, flags, env, given):
    user.write(user.home / "apps", apps.format(other=stranger, own=os.getpid()) + "\n")
    show = ["--", "printenv", "CUDA_VISIBLE_DEVICES"]
    assert user.stint("run", "--gpus=1", *flags, *show, env=env, timeout=60).stdout == f"{given}\n"


def test_a_run_waits_for_another_users_gpu_and_says_for_whom(user, stranger):
    user.write(user.home / "apps", f"GPU-bbbb, {stranger}, python\n")
    id = user.submit("n=1,2", "--gpus=1", *HOLD)
    user.await_states(id, "running", "pending")
    holder = f"process {stranger} of user nobody has GPU 1"
    assert holder in user.runs(id)[1]["reason"]
    user.write(user.home / "apps", "")
    user.await_log("1.2", "[1]")


def test_wait_tells_of_each_attempt_that_the_run_outlives(user):
    script = "until [ -e ~/go ]; do sleep 0.05; done; [ $STINT_ATTEMPT = 3 ] || exit 75"
    id = user.submit("--", "sh", "-c", script)
    waiting = user.start("stint", "wait", id)
    wait_until(lambda: "poll" in Path(f"/proc/{waiting.pid}/wchan").read_text(), "it to wait")
    user.write(user.home / "go", "")
    said = waiting.communicate()[1]
    for attempt in (1, 2):
        assert f"run 1.1, attempt {attempt}: asked to continue; the run continues" in said
    assert "attempt 3" not in said
