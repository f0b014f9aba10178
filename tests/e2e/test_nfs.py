"""The store on real NFS 4.2 with default options, where each node is a client of its own.

A client remembers for 30 to 60 seconds that a name was absent, and how large a file was. So in each
test one host looks first, another then writes, and the first must see that at its very next look.
"""

import subprocess
import threading

import pytest
from support.counting import causes, queued_jobs
from support.waiting import wait_until

pytestmark = pytest.mark.guest

# Listing a folder makes a client look anew, which keeps the programs themselves out of the trouble.
AWAIT = 'await() { until ls "$HOME" | grep -qx "$1"; do sleep 0.2; done; }; '


def shell(script):
    return ["--", "sh", "-c", AWAIT + script]


def allow(user, name):
    (user.home / name).touch()


def await_mark(user, name):
    wait_until(lambda: name in (path.name for path in user.home.iterdir()), name)


def await_empty_queue(user):
    wait_until(lambda: not queued_jobs(user), "the queue to empty")


@pytest.fixture
def on_nfs(on_cluster):
    on_cluster.configure("")
    return on_cluster


def test_the_nodes_are_clients_that_remember_absence(on_nfs):
    """Or the tests below would prove nothing."""
    node, path = on_nfs.cluster.hosts["n1"], on_nfs.home / "late"
    assert "vers=4.2" in node.root("findmnt", "--target", on_nfs.home).stdout
    assert node.root("test", "-e", path, check=False).returncode
    path.touch()
    assert node.root("test", "-e", path, check=False).returncode
    node.root("ls", on_nfs.home)
    node.root("test", "-e", path)


def test_run_prints_all_of_a_short_program(on_nfs):
    for nodes in (1, 1, 2):
        ran = on_nfs.stint("run", "-N", nodes, *shell("echo out $RANK; echo err $RANK >&2"))
        assert ran.stdout.count("out") == ran.stderr.count("err") == nodes, ran


def test_a_follower_sees_each_line_while_the_program_waits(on_nfs):
    lines = "for n in 1 2 3; do echo line $n; await go$n; done"
    with on_nfs.start("stint", "run", *shell(lines), stderr=subprocess.DEVNULL) as run:
        patience = threading.Timer(900, run.kill)
        patience.start()
        for number in (1, 2, 3):
            assert run.stdout.readline() == f"line {number}\n"
            allow(on_nfs, f"go{number}")
        patience.cancel()
    assert run.returncode == 0


def test_every_view_is_right_as_soon_as_the_job_has_ended(on_nfs):
    """Each was asked before, when the second attempt's files and the metrics were not there."""
    user = on_nfs
    script = """
        [ $STINT_ATTEMPT = 2 ] || { touch "$HOME/began"; await go; exit 1; }
        echo second; echo '{"loss": 0.5}' >>"$STINT_METRICS_FILE"; touch "$HOME/ended"
    """
    id = user.submit("--retries", 1, *shell(script))
    await_mark(user, "began")
    assert user.states(id) == ["running"]
    assert "second" not in user.output(id)
    allow(user, "go")
    await_mark(user, "ended")
    await_empty_queue(user)
    run = user.run(id)
    assert (run["state"], causes(run)) == ("completed", ["exit", "exit"])
    assert run["metrics"] == {"loss": 0.5}
    assert user.output(id) == "second\n"


def test_a_cancel_is_recorded_as_stints_own(on_nfs):
    id = on_nfs.submit(*shell('touch "$HOME/began"; sleep 999'))
    await_mark(on_nfs, "began")
    on_nfs.stint("cancel", id)
    await_empty_queue(on_nfs)
    run = on_nfs.run(id)
    assert (run["state"], run["reason"]) == ("cancelled", "cancelled with stint cancel")


def test_a_retry_finds_on_every_node_the_checkpoint_that_another_saved(on_nfs):
    script = """
        if [ $STINT_ATTEMPT = 2 ]; then test -e ckpt/last && test -e beside; exit; fi
        if [ $RANK = 0 ]; then
            test -e ckpt/last; test -e beside; touch "$HOME/looked"; sleep 999
        fi
        await looked; mkdir -p ckpt; echo 1 >ckpt/last; touch beside; exit 1
    """
    id = on_nfs.submit("-N", 2, "--retries", 1, "--checkpoint", "ckpt/last", *shell(script))
    (run,) = on_nfs.finish(id)
    assert (run["state"], causes(run)) == ("completed", ["exit", "exit"])


def test_saves_by_another_node_count_as_progress(on_nfs):
    script = """
        [ $STINT_ATTEMPT = 4 ] && exit
        [ $RANK = 0 ] || { echo $STINT_ATTEMPT >>state; exit 1; }
        sleep 999
    """
    id = on_nfs.submit("-N", 2, "--retries", 9, "--checkpoint", "state", *shell(script))
    (run,) = on_nfs.finish(id)
    assert (run["state"], len(run["attempts"])) == ("completed", 4)
