"""Two attempts of a run never work at once, and an outage of one service costs a run nothing."""

import contextlib
import os
import signal
import time
from pathlib import Path

import pytest
from support import fuse
from support.cluster import NODES
from support.counting import causes
from support.ticking import TICKER, TICKING, assert_no_overlap, await_tick, processes_with
from support.ticking import tickers, ticks
from support.waiting import wait_until

LEASE = 45
SLURM_INSISTS = 25  # For so long does it try to deliver a task's exit.


def pytest_generate_tests(metafunc):
    """A node that was killed is given up only after minutes."""
    if "end" in metafunc.fixturenames:
        metafunc.parametrize("end", ["finished"] + ["killed"] * metafunc.config.getoption("--long"))


def start(user, *flags):
    user.configure("")
    id = user.submit("--nodes=2", *flags, *TICKING)
    await_tick(user, f"{id}.1", 1, rank=1)
    return f"{id}.1", user.run(id)["attempts"][0]["hosts"]


def finish(user, run):
    user.write(user.home / "finish", "")
    (ended,) = user.finish(run)
    assert ended["state"] == "completed", user.stint("show", run).stdout
    assert_no_overlap(user, run)
    return ended


def depth_of(pid):
    parent = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
    return 1 + depth_of(parent) if parent else 0


def kill_all_of_stint(user):
    """Children first: a parent's death wakes its stopped children, and sets Slurm off."""
    binary = (user.bin / "stint").resolve().read_bytes()
    own = []
    for pid in user.processes():
        with contextlib.suppress(OSError):
            program = Path(f"/proc/{pid}/exe")
            # Where the binary is for another CPU, nothing else is emulated.
            if "qemu-" in program.readlink().name or program.read_bytes() == binary:
                own.append((depth_of(pid), pid))
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for _, pid in sorted(own, reverse=number == signal.SIGKILL):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)


@pytest.fixture
def on_shared_disk(folder, start_cluster):
    """Each host has its own client of the store, whose server can be made to hang."""
    program = fuse.build("bad_disk", folder)
    (folder / "server").mkdir()
    with contextlib.ExitStack() as stack:
        views = {
            host: stack.enter_context(
                fuse.mounted(program, folder / "server", folder / f"view-{host}", folder)
            )
            for host in ("login", *NODES)
        }
        user = start_cluster()
        (user.home / "runs").mkdir()
        for host, view in views.items():
            user.cluster.hosts[host].root("mount", "--bind", view, user.home / "runs")
        user.own(folder / "server")
        user.clients = {host: fuse.SERVERS[view] for host, view in views.items()}
        user.flags = ["--runs-dir", user.home / "runs"]
        yield user
        for client in user.clients.values():
            client.send_signal(signal.SIGCONT)
        user.cluster.__exit__()


def test_a_trainer_dies_with_the_last_of_stints_processes(anywhere):
    user = anywhere
    user.configure("")
    id = user.submit(*TICKING)
    await_tick(user, f"{id}.1", 1)
    kill_all_of_stint(user)
    wait_until(lambda: not tickers(user), "the trainer to go")


def start_survivor(user, *flags):
    """It has a session and an environment of its own, so nothing kills it along with stint."""
    user.configure("")
    kept = 'HOME="$HOME" STINT_RUN_ID=1.1 STINT_ATTEMPT=$STINT_ATTEMPT'
    script = f'setsid -w env -i {kept} sh -c "$0"'
    id = user.submit(*flags, "--", "sh", "-c", f"{script}; true", TICKER)
    await_tick(user, "1.1", 1)
    kill_all_of_stint(user)
    user.await_states(id, "lost")
    before = len(ticks(user, "1.1"))
    wait_until(lambda: len(ticks(user, "1.1")) > before, "the survivor to go on")


def test_cancel_ends_what_has_outlived_stint(user):
    start_survivor(user)
    assert "that had outlived run 1.1" in user.stint("cancel", 1).stderr
    assert not tickers(user)


@pytest.mark.slow
@pytest.mark.slowest
def test_resume_ends_what_has_outlived_stint_before_it_starts(anywhere):
    start_survivor(anywhere, *(["--exclude=n1,n3"] if anywhere.cluster else []))
    anywhere.stint("resume", 1)
    await_tick(anywhere, "1.1", 2)
    finish(anywhere, "1.1")


def test_a_run_that_another_submitted_is_not_taken_for_its_survivor(user):
    user.write("inner.sh", TICKER)
    user.configure("")
    user.submit("--", "sh", "-c", "stint submit -- sh inner.sh; sleep 987")
    await_tick(user, "2.1", 1)
    os.kill(int(user.run(1)["job_id"].removeprefix("local-")), signal.SIGKILL)
    user.await_states(1, "lost")
    user.stint("cancel", 1)
    assert causes(finish(user, "2.1")) == ["exit"]


@pytest.mark.slow
@pytest.mark.slowest
@pytest.mark.parametrize("node", [0, 1], ids=["batch_node", "other_node"])
def test_a_node_whose_link_is_cut_stops_before_the_successor_starts(on_cluster, node):
    user = on_cluster
    run, hosts = start(user)
    user.cluster.set_link(hosts[node], "down")
    await_tick(user, run, 2, rank=1)
    assert causes(finish(user, run)) == ["node_failure", "exit"]


@pytest.mark.slow
@pytest.mark.slowest
@pytest.mark.chaos
@pytest.mark.parametrize("in_worker", [False, True], ids=["own job", "worker"])
def test_a_node_that_ends_during_a_short_cut_is_not_waited_for(start_cluster, end, in_worker):
    """Slurm soon stops trying to tell srun that a task has exited, and srun then never ends."""
    user = start_cluster(SlurmdTimeout=300)
    user.configure("")
    if in_worker:
        flags = ["--workers=1", "--cpus-per-task=6", "--slots=2", "--retries=1", "n=1,2"]
        user.submit(*flags, *TICKING, "{n}")
        wait_until(lambda: ticks(user, "1.1") and ticks(user, "1.2"), "both runs to start")
    else:
        start(user, "--retries=1")
    host = user.cluster.hosts["n2"]
    user.cluster.set_link(host.name, "down")
    doomed = list(filter(host.holds, user.processes())) if end == "killed" else []
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in doomed:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)
    user.write(user.home / "finish", "")
    wait_until(lambda: not any(map(host.holds, user.processes())), "the node's part to end")
    time.sleep(SLURM_INSISTS)
    user.cluster.set_link(host.name, "up")
    wait_until(lambda: not user.command("squeue", "-h").stdout, "the job to end", 900, pause=0.5)
    assert set(user.states(1)) == {"completed"}
    assert sum(len(run["attempts"]) - 1 for run in user.runs(1)) == (end == "killed")


@pytest.mark.slow
@pytest.mark.slowest
def test_work_that_ends_on_a_node_which_was_given_up_is_not_done_again(on_cluster):
    user = on_cluster
    id = user.submit("--no-snapshot", "--", "sh", "-c", "echo started; sleep 1000")
    user.await_log(id, "started")
    (host,) = user.run(id)["attempts"][0]["hosts"]
    user.cluster.kill_node(host)
    user.cluster.admin("scontrol", "update", f"NodeName={host}", "State=DOWN", "Reason=x")
    wait_until(lambda: len(user.run(id)["attempts"]) == 2, "the successor", timeout=400)
    # What the agent of a node that is only cut off writes when its program ends.
    (record,) = user.store.glob("runs/*/records/1/attempt-1.jsonl")
    with record.open("a") as file:
        file.write('{"event":"exit","exit_code":0}\n')
    (run,) = user.finish(id)
    assert run["state"] == "completed" and "an earlier attempt" in run["reason"]
    assert user.output(id) == "started\n"


@pytest.mark.slow
@pytest.mark.slowest
def test_a_node_whose_link_is_cut_stops_after_a_cancel(on_cluster):
    user = on_cluster
    run, hosts = start(user)
    user.cluster.set_link(hosts[1], "down")
    user.stint("cancel", run)
    wait_until(lambda: not tickers(user), "both ranks to stop")
    assert user.states(run) == ["cancelled"]


@pytest.mark.slow
@pytest.mark.slowest
def test_a_node_that_reaches_nothing_pauses_before_the_successor_starts(on_shared_disk):
    user = on_shared_disk
    run, hosts = start(user, *user.flags)
    user.cluster.set_link(hosts[1], "down")
    user.clients[hosts[1]].send_signal(signal.SIGSTOP)
    await_tick(user, run, 2, rank=1)
    assert "T" in tickers(user).values()
    user.clients[hosts[1]].send_signal(signal.SIGCONT)
    wait_until(lambda: "T" not in tickers(user).values(), "the paused rank to be killed")
    finish(user, run)


@pytest.mark.slow
@pytest.mark.slowest
def test_ranks_that_were_paused_go_on_if_no_successor_has_appeared(on_shared_disk):
    user = on_shared_disk
    run, hosts = start(user, *user.flags)
    user.cluster.stop_controller()
    for host in hosts:
        user.clients[host].send_signal(signal.SIGSTOP)
    # A shell whose child is stopped between vfork and exec stays in D.
    wait_until(lambda: set(tickers(user).values()) - {"D"} == {"T"}, "both ranks to be paused")
    for host in hosts:
        user.clients[host].send_signal(signal.SIGCONT)
    wait_until(lambda: "T" not in tickers(user).values(), "both ranks to go on")
    user.cluster.start_controller()
    assert causes(finish(user, run)) == ["exit"]


@pytest.mark.slow
@pytest.mark.slowest
@pytest.mark.chaos
@pytest.mark.parametrize("service", ["controller", "file_server"])
def test_an_outage_of_one_service_costs_no_progress(on_shared_disk, service, request):
    user = on_shared_disk
    seconds = 300 if request.config.getoption("--long") else LEASE + 10
    run, _ = start(user, *user.flags)
    if service == "controller":
        user.cluster.stop_controller()
    for client in user.clients.values() if service == "file_server" else []:
        client.send_signal(signal.SIGSTOP)
    enough = len(ticks(user, run)) + 2 * seconds / 0.3

    def has_run_through():
        assert "T" not in tickers(user).values()
        return len(ticks(user, run)) > enough

    wait_until(has_run_through, "the outage to pass", timeout=4 * seconds)
    if service == "controller":
        user.cluster.start_controller()
    for client in user.clients.values():
        client.send_signal(signal.SIGCONT)
    assert causes(finish(user, run)) == ["exit"]


@pytest.mark.slow
def test_the_lease_of_a_healthy_run_asks_slurm_nothing(on_cluster):
    user = on_cluster
    user.wrap("scontrol", 'echo "$*" >>~/asked; exec $REAL "$@"')
    run, _ = start(user)
    (lease,) = user.store.glob("runs/*/records/1/lease-*")
    asked = (user.home / "asked").read_text()
    renewals = set()
    wait_until(lambda: renewals.add(lease.stat().st_mtime // 8) or len(renewals) > 2, "renewals")
    assert (user.home / "asked").read_text() == asked
    finish(user, run)
    assert not lease.exists() and not processes_with(user, "internal-agent")


@pytest.mark.slow
@pytest.mark.parametrize("how", [("scancel", "1"), ("scontrol", "requeue", "1")], ids=" ".join)
def test_no_lease_is_waited_out_when_every_node_has_reported_its_end(on_cluster, how):
    user = on_cluster
    run, _ = start(user)
    user.command(*how)
    wait_until(lambda: user.run(run)["attempts"][0]["ended"], "the attempt to end")
    user.stint("resume", run)
    await_tick(user, run, 2)
    assert not any("lease" in log.read_text() for log in user.store.glob("runs/*/records/*.log"))
    finish(user, run)
