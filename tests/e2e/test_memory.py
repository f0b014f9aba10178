"""Running out of memory under Slurm's real cgroups."""

import pytest
from support.counting import assert_ended
from support.user import PYTHON

pytestmark = pytest.mark.guest

LIMIT = ["--mem", "80M"]
HOG = "head -c 300M /dev/zero | tail -c 300M >/dev/null"
FILL = "head -c 300M /dev/zero >/dev/shm/fill"


@pytest.fixture
def confined(on_cluster):
    on_cluster.configure("")
    return on_cluster


def submit(user, script, *options):
    return user.submit(*LIMIT, *options, "--", "sh", "-c", script)


def test_a_killed_loader_is_out_of_memory_and_any_other_failure_is_not(confined):
    loader = "import os, sys; os.fork() or [b'x' * (300 << 20)]; os.wait(); sys.exit(1)"
    lost_loader = confined.submit(*LIMIT, "--", PYTHON, "-S", "-c", loader)
    retried = submit(confined, f"[ $STINT_ATTEMPT = 2 ] || {HOG}; exit 3", "--retries", 1)
    tolerated = submit(confined, f"{HOG}; exit 0")

    run = assert_ended(confined, lost_loader, "failed", "out_of_memory")
    assert run["reason"] == "exited 1 after a process was killed for using more than 80M"
    assert "--mem 160M" in confined.stint("show", lost_loader).stdout
    assert_ended(confined, retried, "failed", "out_of_memory", "exit")
    assert_ended(confined, tolerated, "completed", "exit")


def test_scancel_after_an_earlier_kill_for_memory_is_a_cancel(confined):
    script = f"[ $STINT_ATTEMPT = 1 ] && {{ {HOG}; exit; }}; echo again; sleep 999"
    id = submit(confined, script, "--retries", 3)
    confined.await_log(id, "again")
    (log,) = confined.store.glob("runs/*/records/slurm-*.log")
    assert "oom_kill" in log.read_text()
    confined.command("scancel", confined.run(id)["job_id"])
    assert_ended(confined, id, "cancelled", "out_of_memory", "cancelled")


def test_filling_shared_memory_is_out_of_memory_on_any_node(confined):
    beside_supervisor = submit(confined, FILL, "-x", "n2,n3")
    elsewhere = submit(confined, f"[ $RANK = 0 ] && sleep 999; {FILL}", "-N", 2, "-x", "n1")
    for id in (beside_supervisor, elsewhere):
        run = assert_ended(confined, id, "failed", "out_of_memory")
        assert "more than 80M" in run["reason"]


def test_an_agent_that_is_killed_is_out_of_memory_only_if_the_kernel_did_it(confined):
    choose_agent = "echo 1000 >/proc/$PPID/oom_score_adj; echo 0 >/proc/$$/oom_score_adj"
    script = f"[ $STINT_ATTEMPT = 2 ] && exec kill -KILL $PPID; {choose_agent}; {HOG}"
    id = submit(confined, script, "--retries", 1)
    assert "agent" in assert_ended(confined, id, "failed", "out_of_memory", "exit")["reason"]
