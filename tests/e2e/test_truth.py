"""Work that was cut short is never `completed`, and a good run is not failed for its helpers."""

import json
import time

import pytest
from support.counting import COUNTER, add_programs, assert_ended
from support.ticking import processes_with
from support.user import PYTHON
from support.waiting import wait_until

TRAINER = "import time\nsum(range(10**7))\nwhile True: time.sleep(0.1)\n"


@pytest.fixture
def project(user):
    user.write("train.py", TRAINER)
    user.write("tensorboard", f"#!{PYTHON}\nwhile True: pass\n", executable=True)
    user.write("wandb", "#!/bin/sh\npython3 train.py\n", executable=True)
    return user


def outcome(user, script, *flags):
    user.configure(json.dumps({"tasks": {"t": {"run": script}}}))
    (run,) = user.finish(user.submit("t", *flags))
    assert not processes_with(user, "train.py") and not processes_with(user, "tensorboard")
    return run


@pytest.mark.parametrize(
    "script",
    [
        "python3 train.py &",
        "sleep 999 & # the trainer",
        "for seed in 1 2; do\n  python3 train.py &\ndone",
        "nohup python3 train.py >log 2>&1 &\necho $! >pid",
        "setsid -f python3 train.py",
        "python3 -c 'sum(range(10**7))'\nnohup python3 train.py >log 2>&1 &\necho $! >pid",
        "python3 train.py watch &",
        "./wandb agent sweep &",
    ],
)
def test_work_that_was_left_in_the_background_is_no_success(project, script):
    run = outcome(project, script)
    assert run["state"] == "failed" and "still at work in the background" in run["reason"]


def test_work_that_fails_in_the_background_gives_its_status(project):
    run = outcome(project, "(sleep 1; exit 7) &")
    assert (run["state"], run["exit_code"]) == ("failed", 7)


def test_a_trial_that_leaves_its_work_in_the_background_is_no_success(project):
    assert outcome(project, "python3 train.py &", "--trials=3")["state"] == "failed"


def test_a_script_that_leaves_its_work_in_the_background_is_no_success(anywhere):
    anywhere.configure("")
    anywhere.write("job.sh", "#!/bin/bash\n#SBATCH --time=5\nsleep 999 &\n")
    (run,) = anywhere.finish(anywhere.submit("job.sh"))
    assert run["state"] == "failed" and "still at work" in run["reason"]


@pytest.mark.parametrize(
    "script",
    [
        "./tensorboard &\npython3 -c 'print(1)'",
        "while true; do date; sleep 0.5; done &\npython3 -c 'print(1)'",
        "sleep 999 &\necho done",
        "python3 -c 'print(1)'\ntail -f /dev/null &",
        "python3 -u tensorboard --logdir runs &",
        "python3 -c 'print(1)' &",
        "python3 -c 'print(1)' &\nwait $!",
    ],
)
def test_a_leftover_helper_neither_fails_a_run_nor_holds_it(project, script):
    assert outcome(project, script)["state"] == "completed"


def test_a_leftover_that_could_be_either_is_named(project):
    run = outcome(project, "sleep 999 &\nsleep 2\necho started")
    assert run["caveat"] and run["reason"] == "exited 0, but sleep was left running, and was ended"


@pytest.mark.parametrize("name", ["USR1", "USR2", "INT", "HUP"])
def test_a_program_that_leaves_on_a_signal_from_scancel_was_warned(on_cluster, name):
    user = on_cluster
    user.write(
        "train.py",
        f"""
        import signal, sys, time
        signal.signal(signal.SIG{name}, lambda *_: sys.exit(0))
        print("up")
        while True:
            time.sleep(0.05)
        """,
    )
    user.configure("")
    id = user.submit("--", PYTHON, "train.py")
    user.await_log(id, "up\n")
    user.command("scancel", f"--signal={name}", user.run(id)["job_id"])
    (run,) = user.finish(id)
    assert run["state"] == "timeout" and f"SIG{name} came from outside" in run["reason"]


@pytest.mark.slow
def test_a_resumable_program_that_scancel_has_warned_continues(on_cluster):
    id = add_programs(on_cluster).submit("--resumable", "--", *COUNTER)
    on_cluster.await_log(id, "loaded 0")
    on_cluster.command("scancel", "--signal=USR1", on_cluster.run(id)["job_id"])
    assert_ended(on_cluster, id, "completed", "time_limit", "exit")


@pytest.mark.parametrize("runs", ["1", "1,2"])
def test_run_and_wait_say_that_a_completed_run_may_have_left_at_the_stop_file(user, runs):
    script = 'until [ -e "$STINT_STOP_FILE" ]; do sleep 0.1; done'
    user.configure("")
    flags = [f"n={runs}", "--time=1h", "--warn=3599s"]
    ran = user.stint("run", *flags, "--", "sh", "-c", script, "{n}")
    for said in (ran.stderr, user.stint("wait", 1).stderr):
        assert said.count("after the stop file appeared") == len(runs.split(","))
    assert all(run["caveat"] for run in user.runs(1))


@pytest.mark.slow
@pytest.mark.slowest
def test_time_for_which_slurm_suspends_a_job_is_not_counted(on_cluster):
    user = on_cluster
    user.configure("")
    script = "echo $STINT_DEADLINE up; until [ -e ~/finish ]; do sleep 0.1; done"
    id = user.submit("--time=1", "--warn=1s", "--stall=30s", "--", "sh", "-c", script)
    user.await_log(id, "up\n")
    job, deadline = user.run(id)["job_id"], int(user.output(id).split()[0])
    user.cluster.admin("scontrol", "suspend", job)
    wait_until(lambda: time.time() > deadline + 2, "the first deadline to pass")
    user.cluster.admin("scontrol", "resume", job)
    wait_until(lambda: "T" not in processes_with(user, "").values(), "the job to go on")
    wait_until(lambda: time.time() > deadline + 8, "the supervisor to act, if it is going to")
    user.write(user.home / "finish", "")
    run = assert_ended(user, id, "completed", "exit")
    assert run["attempts"][0]["warned_at"] is None
