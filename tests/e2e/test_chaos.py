"""Seeded mischief on real processes and a real Slurm. The programs record when they ran."""

import contextlib
import os
import random
import signal
import subprocess
import time

import pytest
from support.cluster import NODES
from support.ticking import TICKER, assert_no_overlap, finishers, ticks
from support.waiting import wait_until

RUNS = [f"1.{index}" for index in range(1, 7)]
LONG_SEEDS = 10
LONG_ACTIONS = 100
SHORT_ACTIONS = 12
WITH_SPARE = ["--spare-nodes=1", "--health=! rm ~/fault-$(hostname)"]
# Waiting gains priority, and no run is an element of an array.
EARLY_SUCCESSORS = {
    "PriorityType": "priority/multifactor",
    "PriorityWeightAge": 1000,
    "PriorityFlags": "ACCRUE_ALWAYS",
    "MaxArraySize": 1,
}


class Chaos:
    """Each action returns whether there was anything for it to do."""

    def __init__(self, user, seed):
        self.user = user
        self.cluster = user.cluster
        self.random = random.Random(seed)
        self.repairs = {}  # By what is broken: when, and how.
        self.command = None
        self.last_allowed = {}  # By cancelled run: the attempt that it had reached.
        self.done = 0

    def break_for(self, thing, most_seconds, damage, repair):
        if thing in self.repairs:
            return False
        damage()
        self.repairs[thing] = (time.monotonic() + self.random.uniform(1, most_seconds), repair)
        return thing

    def repair(self, everything=False):
        for thing, (due, how) in list(self.repairs.items()):
            if thing in self.repairs and (everything or due < time.monotonic()):
                how()
                del self.repairs[thing]
        if "controller" not in self.repairs:
            closed = self.cluster.admin("sinfo", "-hN", "-tdown,drain", "-o%N", check=False).stdout
            for node in set(closed.split()) - set(self.repairs):
                resume = ["scontrol", "update", f"NodeName={node}", "State=RESUME"]
                self.cluster.admin(*resume, check=False)

    def release_held_jobs(self):
        """Slurm holds a job whose launch has failed."""
        waiting = self.user.command("squeue", "-h", "-t", "PD", "-o", "%i", status=None).stdout
        for job in waiting.split():
            self.cluster.admin("scontrol", "release", job, check=False)

    @staticmethod
    def send(pid, number):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)

    def some_process(self):
        """Never the nsenter by which a command is on the login host."""
        way_in = self.command and self.command.pid
        return self.random.choice([pid for pid in self.user.processes() if pid != way_in] or [None])

    def kill(self):
        pid = self.some_process()
        return pid and (self.send(pid, signal.SIGKILL) or pid)

    def stop(self):
        pid = self.some_process()

        def wake():
            self.send(pid, signal.SIGCONT)
            if self.command:  # nsenter stops itself when its child stops.
                self.command.send_signal(signal.SIGCONT)

        return pid and self.break_for(pid, 15, lambda: self.send(pid, signal.SIGSTOP), wake)

    def some_node(self):
        broken = set(NODES) & set(self.repairs)
        return broken.pop() if broken else self.random.choice(NODES)

    def lose_node(self):
        node = self.some_node()

        def reboot():
            """A real node's new boot time tells Slurm that its jobs are gone. Ours keeps it."""
            if "controller" in self.repairs:
                self.repairs.pop("controller")[1]()
            self.cluster.admin("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=x")
            self.cluster.start_node(node)

        return self.break_for(node, 40, lambda: self.cluster.kill_node(node), reboot)

    def fail_check(self):
        """Only runs with a spare have a check."""
        return self.user.write(self.user.home / f"fault-{self.some_node()}", "").name

    def cut_link(self):
        node = self.some_node()
        link = self.cluster.set_link
        return self.break_for(node, 100, lambda: link(node, "down"), lambda: link(node, "up"))

    def stop_controller(self):
        cluster = self.cluster
        return self.break_for("controller", 20, cluster.stop_controller, cluster.start_controller)

    def begin_command(self, *words):
        if self.command:
            return False
        self.command = self.user.start("stint", *words)
        return words

    def cancel(self):
        return self.begin_command("cancel", self.random.choice(RUNS))

    def resume(self):
        if not self.command:
            self.last_allowed.clear()
        return self.begin_command("resume", "1")

    def check(self):
        if self.command and self.command.poll() is not None:
            self.command.communicate()
            verb, run = self.command.args[-2:]
            if verb == "cancel" and self.command.returncode == 0:
                claimed = self.user.store.glob(f"runs/*/records/{run[2:]}/attempt-*[0-9].jsonl")
                self.last_allowed[run] = len(list(claimed))
            self.command = None
        for run in RUNS:
            assert_no_overlap(self.user, run)
            latest = max(ticks(self.user, run), default=(0,))[0]
            assert latest <= self.last_allowed.get(run, latest), f"{run} started after its cancel"

    def describe(self):
        """For a failure, since the cluster goes with the test."""
        print(self.user.stint("ls", 1, status=None).stdout)
        print(self.cluster.admin("squeue", "-o%i %T %r %N excluded:%x", check=False).stdout)
        print(self.cluster.admin("sinfo", "-N", "-o%N %T %E", check=False).stdout)
        if pids := ",".join(map(str, self.user.processes())):
            subprocess.run(["ps", "--forest", "-o", "pid,ppid,stat,start,wchan,args", "-p", pids])
        for run in self.user.runs(1):
            if run["state"] != "completed":
                print(self.user.stint("show", run["id"], status=None).stdout)
                print(self.user.stint("logs", run["id"], status=None).stdout[-3000:])

    def act(self, count):
        actions = [self.kill, self.stop, self.cancel, self.resume]
        actions += [self.lose_node, self.cut_link, self.stop_controller, self.fail_check]
        while self.done < count:
            (action,) = self.random.choices(actions, weights=[3, 6, 1, 6, 0.5, 2, 0.5, 0.5])
            if done := action():
                self.done += 1
                print(time.strftime("%T"), action.__name__, done)
                time.sleep(self.random.uniform(0, 10 if count > SHORT_ACTIONS else 4))
            self.repair()
            self.check()
            # No program has been told to finish, so none may be recorded as having done so.
            for record in self.user.store.glob("runs/*/records/*/attempt-*.jsonl"):
                assert '"verdict":"completed"' not in record.read_text(), record


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(LONG_SEEDS if metafunc.config.getoption("--long") else 1))


@pytest.mark.slow
@pytest.mark.slowest
@pytest.mark.chaos
def test_no_overlap_no_false_completed_and_no_lost_run(start_cluster, seed, request):
    user = start_cluster(**(EARLY_SUCCESSORS if seed % 3 == 2 else {}))
    user.configure("")
    flags = ["--nodes=2", "--resumable", "--retries=1000", "--max-attempts=1000"]
    flags += WITH_SPARE if seed % 2 else []
    user.submit(f"n=1..{len(RUNS)}", *flags, "--", "sh", "-c", TICKER, "{n}")
    wait_until(lambda: all(ticks(user, run) for run in RUNS), "every run to start")
    chaos = Chaos(user, seed)
    chaos.act(LONG_ACTIONS if request.config.getoption("--long") else SHORT_ACTIONS)
    chaos.repair(everything=True)
    wait_until(lambda: chaos.check() or not chaos.command, "the last command")
    assert "completed" not in user.states(1)

    chaos.last_allowed.clear()
    user.write(user.home / "finish", "")

    def all_complete():
        chaos.repair()
        chaos.release_held_jobs()
        user.stint("resume", 1, status=None)
        return set(user.states(1)) == {"completed"}

    try:
        wait_until(all_complete, "every run to complete", timeout=600, pause=0.5)
    finally:
        chaos.describe()
    chaos.check()
    assert all(finishers(user, run) == {"0", "1"} for run in RUNS)
    print("attempts that trained:", [len({a for a, _ in ticks(user, run)}) for run in RUNS])


# The lock is on the one disk that all the test nodes share, and goes with its process.
BRIEF_WORK = """
    exec 9>>"$HOME/work/$n"
    flock -n 9 || echo overlap >&9
    [ -e "$HOME/finish" ] || sleep 1
    echo done $STINT_ATTEMPT >&9
"""


@pytest.mark.slow
@pytest.mark.slowest
@pytest.mark.chaos
def test_workers_complete_every_run_once_by_themselves(on_cluster, seed, request):
    user = on_cluster
    runs, actions = (5000, 60) if request.config.getoption("--long") else (300, 6)
    user.write(user.home / "work/0", "")
    flags = ["--workers=3", "--slots=3", "--exclusive", "--retries=100", "--no-snapshot"]
    id = user.submit(*flags, f"n=1..{runs}", "--", "sh", "-c", BRIEF_WORK)
    wait_until(lambda: "completed" in user.states(id), "the first run")
    chaos = Chaos(user, seed)

    def kill():
        """If the last job is killed before it has a standby, nobody is left to carry on."""
        jobs = user.command("squeue", "-h", "-tR,PD", "-o%i", status=None).stdout.split()
        return len(jobs) > 1 and chaos.kill()

    faults = [kill, chaos.stop, chaos.lose_node, chaos.cut_link, chaos.stop_controller]
    while chaos.done < actions:
        (fault,) = chaos.random.choices(faults, weights=[8, 4, 1, 1, 0.5])
        if done := fault():
            chaos.done += 1
            print(time.strftime("%T"), fault.__name__, done)
            time.sleep(chaos.random.uniform(0, 10 if actions > SHORT_ACTIONS else 2))
        chaos.repair()
    chaos.repair(everything=True)
    user.write(user.home / "finish", "")

    def have_ended():
        chaos.repair()
        chaos.release_held_jobs()
        (row,) = user.json("ls")
        return not row["counts"]["pending"] + row["counts"]["running"]

    wait_until(have_ended, "every run to end", timeout=900, pause=0.5)
    ended = user.runs(id)
    assert {run["state"] for run in ended} == {"completed"}, user.stint("show", id).stdout[:3000]
    repeated = []
    for run in ended:
        work = (user.home / f"work/{run['index']}").read_text().splitlines()
        ends = [(attempt["ended_by"], attempt["exit_code"]) for attempt in run["attempts"]]
        assert "overlap" not in work and len(work) == len(set(work)), run
        assert work[-1] == f"done {len(ends)}" or "an earlier attempt" in run["reason"], run
        assert ends.index(("exit", 0)) == len(ends) - 1, run
        repeated += [attempt["reason"] for attempt in run["attempts"][: len(work) - 1]]
    cut_off = sum(len(run["attempts"]) - 1 for run in ended)
    print(f"{cut_off} attempts were cut off; these had done their work: {repeated}")
    # No record can be made in the moment between a program's last write and the word of its exit.
    # On a loaded machine that is some hundredths of these runs' second, so it takes such a share.
    assert len(repeated) <= max(1, cut_off // 10), repeated
