"""The warning and what follows an attempt, where both backends can show it in seconds."""

import os
import re
import signal
import time
from pathlib import Path

import pytest
from support.counting import COUNTER, add_programs, assert_ended, causes
from support.tools import unavailable
from support.user import PYTHON
from support.waiting import wait_until

# The warning comes after a second, and waits for a handler however long Python takes to start.
SOON = ["--time", "300s", "--warn", "299s"]


def shell(script):
    return ["--", "bash", "-c", script]


@pytest.mark.parametrize(
    "how", ["exit 75", 'touch "$STINT_CONTINUE_FILE"', "touch continue; false"]
)
def test_the_program_can_ask_for_another_attempt(user, how):
    user.configure("")
    id = user.submit(*shell(f"[ ! -e continue ] || exit 9; [ $STINT_ATTEMPT = 3 ] || {{ {how}; }}"))
    assert_ended(user, id, "completed", "asked", "asked", "exit")


def test_the_continue_file_can_be_named_with_parameters(user):
    user.configure("")
    script = "mkdir -p big; [ $STINT_ATTEMPT = 2 ] || touch big/again"
    id = user.submit("model=big", "--continue-file", "{model}/again", *shell(script))
    assert_ended(user, id, "completed", "asked", "exit")


@pytest.mark.parametrize("wrapper", ["", "trap 'echo tidied' EXIT;", "timeout 999"])
def test_the_warning_reaches_the_trainer_once_under_a_wrapper(user, wrapper):
    add_programs(user)
    id = user.submit(*SOON, *shell(f"{wrapper} {' '.join(COUNTER)} --leave-with=75; exit $?"))
    assert_ended(user, id, "completed", "asked", "exit")
    assert "heard ['USR1']" in user.logs(id)


def test_exit_0_after_the_warning_is_not_completed(user):
    id = add_programs(user).submit(*SOON, "--", *COUNTER)
    user.stint("wait", id, status=124)
    assert_ended(user, id, "timeout", "time_limit")
    assert "--resumable" in user.stint("show", id).stdout
    user.stint("resume", id, "--time", "1h")
    assert_ended(user, id, "completed", "time_limit", "exit")


def test_an_error_after_the_warning_is_a_failure(user):
    id = add_programs(user).submit(*SOON, "--", *COUNTER, "--leave-with=3")
    user.stint("wait", id, status=3)


def test_a_resumable_run_needs_no_signal(user):
    flags = [*SOON, "--resumable", "--max-attempts", "2"]
    id = add_programs(user).submit(*flags, "--", *COUNTER, "--stop-file", "--attempts=9")
    run = assert_ended(user, id, "failed", "time_limit", "time_limit")
    assert "max_attempts" in run["reason"]
    assert user.logs(id).count("heard []") == 2


def test_a_program_without_a_handler_is_not_killed_by_the_warning(user):
    script = 'until [ -e "$STINT_STOP_FILE" ]; do sleep 0.05; done; sleep 0.5'
    assert_ended(user, user.submit(*SOON, *shell(script)), "completed", "exit")


def test_the_signal_can_be_chosen(user):
    script = "trap 'exit 75' USR2; while [ $STINT_ATTEMPT = 1 ]; do sleep 0.05; done"
    id = user.submit(*SOON, "--warn-signal", "USR2", *shell(script))
    assert_ended(user, id, "completed", "asked", "exit")


def test_the_deadline_ends_a_program_that_exits_0_on_term(user):
    before = time.time()
    id = user.submit(
        "-t", "3s", *shell("echo $STINT_DEADLINE; trap 'exit 0' TERM; sleep 99 & wait")
    )
    (attempt,) = assert_ended(user, id, "timeout", "time_limit")["attempts"]
    assert int(before) <= attempt["deadline"] - 3 <= attempt["started"] + 1
    assert user.output(id) in ("", f"{attempt['deadline']}\n")


def test_a_warning_that_is_not_shorter_than_the_limit_is_refused(user):
    assert "shorter than the time limit" in user.refused("run", "-t1h", "--warn=60", "--", "true")


def test_a_crash_is_not_restarted_by_default(anywhere):
    id = anywhere.submit(*shell("exit 42"))
    anywhere.stint("wait", id, status=42)
    assert assert_ended(anywhere, id, "failed", "exit")["exit_code"] == 42


def test_retries_restart_in_the_same_allocation(anywhere):
    id = anywhere.submit("--retries", "2", *shell("[ $STINT_ATTEMPT = 3 ] || kill -SEGV $$"))
    run = assert_ended(anywhere, id, "completed", "exit", "exit", "exit")
    assert len({attempt["job_id"] for attempt in run["attempts"]}) == 1
    assert run["attempts"][0]["reason"] == "was killed by SIGSEGV"
    id = anywhere.submit("--retries", "1", *shell("exit 3"))
    assert_ended(anywhere, id, "failed", "exit", "exit")


def test_a_crash_loop_stops_when_the_checkpoint_stays_unchanged(anywhere):
    anywhere.configure("")
    script = "mkdir -p saves; [ $STINT_ATTEMPT -gt 2 ] || touch saves/$STINT_ATTEMPT; exit 1"
    id = anywhere.submit("--retries", "50", "--checkpoint", "saves", *shell(script))
    assert "left saves unchanged" in assert_ended(anywhere, id, "failed", *["exit"] * 5)["reason"]


def test_a_hang_ends_the_attempt_and_says_where_each_rank_was(anywhere):
    script = "mkfifo ~/pipe$RANK; exec 5<>~/pipe$RANK; echo up; cat <&5; true"
    id = anywhere.submit("--stall", "6s", "--nproc-per-node", "2", *shell(script))
    anywhere.stint("wait", id, status=1)
    assert_ended(anywhere, id, "failed", "stalled")
    story = anywhere.stint("show", id).stdout
    for rank in (0, 1):
        assert f"rank {rank}: cat" in story and f"reading {anywhere.home}/pipe{rank}" in story


def test_a_hang_gets_its_python_stacks_before_the_ranks_are_stopped(user):
    user.wrap("py-spy", r"sleep 0.3; tr '\0' '\n' </proc/$4/environ | sed -n 's/^RANK=/stack /p'")
    hang = "import signal; signal.pause()"
    id = user.submit("--stall=4s", "--nproc-per-node=2", "--", PYTHON, "-c", hang)
    assert_ended(user, id, "failed", "stalled")
    for rank in (0, 1):
        assert re.findall(r"stack (\d)", user.logs(id, "--rank", rank)) == [str(rank)]


def test_a_resumable_run_continues_after_a_hang(anywhere):
    id = anywhere.submit(
        "--stall", "6s", "--resumable", *shell("[ $STINT_ATTEMPT = 2 ] || sleep 999")
    )
    assert_ended(anywhere, id, "completed", "stalled", "exit")


@pytest.mark.parametrize("sign", ["echo .", 'echo {} >>"$STINT_METRICS_FILE"', "echo . >>model"])
def test_any_sign_of_progress_from_any_rank_prevents_a_stall(user, sign):
    user.configure("")
    script = f"while [ $SECONDS -lt 9 ]; do [ $RANK = 0 ] || {sign}; sleep 0.2; done"
    id = user.submit("--stall=5s", "--checkpoint=model", "--nproc-per-node=2", *shell(script))
    assert_ended(user, id, "completed", "exit")


def test_notify_runs_once_when_the_run_has_really_ended(user):
    notify = 'echo "$STINT_RUN_ID $STINT_STATE $STINT_EXIT_CODE $lr" >>~/told'
    script = "case $STINT_ATTEMPT in 1) exit 75 ;; *) exit 4 ;; esac"
    id = user.submit("lr=a b", "--retries=1", "--notify", notify, *shell(script))
    assert causes(user.finish(id)[0]) == ["asked", "exit", "exit"]
    wait_until(lambda: not user.processes(), "the supervisor to end")
    user.stint("show", id)
    assert (user.home / "told").read_text() == f"{id}.1 failed 4 a b\n"


def processes_named(user, word):
    found = []
    for pid in user.processes():
        try:
            if word.encode() in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0"):
                found.append(pid)
        except OSError:
            pass
    return found


def test_killing_the_supervisor_leaves_no_rank_and_no_running_state(anywhere):
    user = anywhere
    script = "(trap '' TERM; setsid sleep 987 &); echo up; sleep 987"
    id = user.submit("--nodes", "2", *shell(script))
    wait_until(lambda: len(processes_named(user, "987")) == 4, "both ranks and their orphans")
    if user.cluster:
        (supervisor,) = processes_named(user, "internal-supervise")
    else:
        supervisor = int(user.run(id)["job_id"].removeprefix("local-"))
    os.kill(supervisor, signal.SIGKILL)
    wait_until(lambda: not processes_named(user, "987"), "the ranks to go")
    user.await_states(id, "lost")
    assert "supervisor was killed" in user.run(id)["reason"]


def test_killing_the_agent_is_a_failure_and_not_a_completion(user):
    id = user.submit(*shell("setsid sleep 987 & kill -KILL $PPID; sleep 987"))
    assert "agent" in assert_ended(user, id, "failed", "exit")["reason"]
    assert not processes_named(user, "987")


@pytest.fixture
def small_memory_group(folder):
    parent = Path("/sys/fs/cgroup/memory")
    limit = "memory.limit_in_bytes"
    if not parent.is_dir():
        parent, limit = parent.parent, "memory.max"
    group = parent / folder.name
    try:
        group.mkdir()
    except OSError as error:
        unavailable(f"cannot make a control group: {error}")
    (group / limit).write_text(str(300 << 20))
    yield group
    wait_until(lambda: not (group / "cgroup.procs").read_text(), "the group to empty")
    group.rmdir()


def test_out_of_memory_is_told_apart_from_other_kills(user, small_memory_group):
    def run_in_group(program):
        enter = f'echo $$ >{small_memory_group}/cgroup.procs; exec "$@"'
        user.command(
            "sh", "-c", enter, "-", "stint", "run", "--", PYTHON, "-c", program, status=137
        )

    run_in_group("held = [b'x' * (1 << 20) + bytes([n % 9]) for n in range(2000)]")
    run_in_group("import os; os.kill(os.getpid(), 9)")
    assert_ended(user, 1, "failed", "out_of_memory")
    assert assert_ended(user, 2, "failed", "exit")["failure"]["signal"] == 9


@pytest.mark.slow
@pytest.mark.slowest
def test_a_90_second_save_finishes_under_a_launcher_that_would_die_of_the_warning(user):
    trainer = "trap 'sleep 90; echo saved; exit' USR1; while sleep 0.1; do :; done"
    launcher = (
        "import subprocess as s, sys; [p.wait() for p in [s.Popen(sys.argv[1:]) for _ in 'ab']]"
    )
    id = user.submit(*SOON, "--", PYTHON, "-c", launcher, "bash", "-c", trainer)
    assert_ended(user, id, "timeout", "time_limit")
    assert user.output(id) == "saved\n" * 2


def test_exit_0_after_an_unheard_stop_file_is_completed_and_says_so(user):
    user.stint("run", *SOON, *shell('until [ -e "$STINT_STOP_FILE" ]; do sleep 0.1; done'))
    assert "after the stop file appeared" in user.stint("ls", 1).stdout


def test_resume_can_wait(user):
    user.stint("run", *shell("exit $((STINT_ATTEMPT + 2))"), status=3)
    user.stint("resume", 1, "--wait", status=4)
