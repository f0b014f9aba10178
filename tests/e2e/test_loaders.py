"""A TERM that a trainer saves on must spare its helpers. On the real PyTorch, old and new."""

import pytest
from support.counting import add_programs
from support.tools import frameworks
from support.user import PYTHON
from support.waiting import wait_until

pytestmark = pytest.mark.heavy
SAVED = "saved after 1 signal"


@pytest.fixture(
    params=["debian", *(pytest.param(n, marks=pytest.mark.exhaustive) for n in ("new", "torchrun"))]
)
def trainer(request):
    if request.param == "debian":
        return ["--", PYTHON, "loaders.py"]
    start = ["python"] if request.param == "new" else ["torchrun", "--standalone"]
    return ["--conda", frameworks(), "--", *start, "loaders.py"]


def test_a_warning_by_term_waits_for_the_trainer_and_spares_its_workers(user, trainer):
    flags = ["--warn-signal=TERM", "--time=300s", "--warn=299s"]
    (run,) = user.finish(add_programs(user, "loaders.py").submit(*flags, *trainer, "late"))
    assert run["state"] == "completed" and SAVED in user.output(1), user.logs(1)


def test_a_trainer_that_saves_as_it_is_stopped_keeps_its_workers(user, trainer):
    user.await_log(add_programs(user, "loaders.py").submit(*trainer), "listening")
    user.stint("cancel", 1)
    user.finish(1)
    assert SAVED in user.output(1), user.logs(1)


def test_the_helpers_get_their_term_once_the_trainer_has_gone(user):
    program = """
        import os, signal, time
        if os.fork():
            signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
            print("listening")
        else:
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
            signal.sigwait([signal.SIGTERM])
            print("helper ended")
            os._exit(0)
        while True:
            time.sleep(0.05)
    """
    user.write("fork.py", program)
    user.await_log(user.submit("--", PYTHON, "fork.py"), "listening")
    user.stint("cancel", 1)
    user.finish(1)
    assert "helper ended" in user.output(1)


@pytest.mark.parametrize("warning", ["TERM", pytest.param("USR1", marks=pytest.mark.exhaustive)])
def test_the_term_of_a_preemption_spares_the_workers(on_cluster, warning):
    user = add_programs(on_cluster, "loaders.py")
    user.await_log(user.submit(f"--warn-signal={warning}", "--", PYTHON, "loaders.py"), "listening")
    wait_until(lambda: user.traced_count() >= 3, "the guard to find the helpers", 30)
    user.command("sbatch", "-p", "urgent", "-N3", "--exclusive", "-o", "/dev/null", "--wrap=true")
    user.await_log(1, "saved after")


def test_a_trainer_that_catches_crashes_as_open_mpi_does_is_still_warned(user):
    program = """
        import signal, sys, time
        for name in ("ABRT", "BUS", "FPE", "SEGV", "TERM"):
            signal.signal(getattr(signal, "SIG" + name), lambda *_: sys.exit(print("heard")))
        while True:
            time.sleep(0.05)
    """
    user.write("catch.py", program)
    user.submit("--warn-signal=TERM", "--time=300s", "--warn=299s", "--", PYTHON, "catch.py")
    user.await_log(1, "heard", timeout=60)
