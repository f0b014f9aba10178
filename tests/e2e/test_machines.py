"""backend: machines, on real sshds. test_conformance.py has what it shares with the schedulers."""

import signal
from pathlib import Path

import pytest
from support import cluster
from support.waiting import wait_until

pytestmark = pytest.mark.hosts

NOTE = 'echo "$n $(hostname) $CUDA_VISIBLE_DEVICES" >>~/started'
HOLD = "until [ -e ~/go ]; do sleep 0.2; done"
# Two attempts at once would interleave their lines.
TICK = "until [ -e ~/go ]; do echo $STINT_ATTEMPT >>~/ticks; sleep 0.2; done"


def sh(script):
    return ["--", "sh", "-c", script]


def started(user, count=0):
    path = user.home / "started"

    def rows():
        return [line.split() for line in path.read_text().splitlines()] if path.exists() else []

    wait_until(lambda: len(rows()) >= count, f"{count} starts")
    return rows()


def finish(user, id):
    user.write(user.home / "go", "")
    return [run["state"] for run in user.finish(id)]


def compute_on(user, machine, text):
    (user.cluster.folder / f"disk-{machine}/computing").write_text(text)


def test_runs_take_free_gpus_of_their_type_after_the_submitter_has_gone(lab):
    compute_on(lab, "n1", "GPU-0, 1, python\n")
    id = lab.submit("n=1..5", "--gpus=a6000:1", *sh(f"{NOTE}; {HOLD}"))
    lab.cluster.signal_machine("login", signal.SIGKILL)
    assert sorted(row[1:] for row in started(lab, 3)) == [["n1", "1"], ["n2", "0"], ["n2", "1"]]
    users = [gpu["user"] for gpu in lab.json("info")["devices"]]
    assert users == ["process 1 of user root", *[f"your submission {id}"] * 3, None, None]
    assert "GeForce RTX 3090  nobody" in lab.stint("info").stdout
    compute_on(lab, "n1", "")
    assert started(lab, 4)[3][1:] == ["n1", "0"]
    assert finish(lab, id) == ["completed"] * 5 and len(started(lab)) == 5
    wait_until(lambda: not any(map(lab.cluster.processes_on, cluster.NODES)), "workers to leave")


def test_each_stage_finds_the_machines_that_suit_it_and_sees_only_the_gpus_that_it_asks_for(lab):
    lab.configure(
        f"""
        defaults: {{machines: [n1, n2, n3]}}
        tasks:
          first: {{run: '{NOTE}', gpus: 'rtx3090:2', params: {{n: [1, 2]}}}}
          second: {{run: '{NOTE}', gpus: 'A6000:2', needs: [first]}}
          last: {{run: 'echo "[$CUDA_VISIBLE_DEVICES]"', gather: [second]}}
        """
    )
    assert finish(lab, lab.submit("last")) == ["completed"] * 5
    assert sorted(row[1] == "n3" for row in started(lab) if row[2] == "0,1") == [0, 0, 1, 1]
    assert lab.output("1.5") == "[]\n"
    said = lab.refused("submit", "--gpus=a600:1", "--", "true")
    assert "n1: 2 NVIDIA RTX A6000" in said and "n3: 2 NVIDIA GeForce RTX 3090" in said


def test_max_parallel_counts_the_runs_of_all_machines(lab):
    script = "touch ~/busy-$n; ls ~/busy-* | wc -l >>~/counts; sleep 0.2; rm ~/busy-$n"
    assert finish(lab, lab.submit("n=1..12", "--max-parallel=2", *sh(script))) == ["completed"] * 12
    assert max((lab.home / "counts").read_text().split()) == "2"


def test_a_machine_that_is_down_is_named_and_one_that_shares_nothing_stops_it_all(lab):
    lab.cluster.kill_node("n2")
    lab.cluster.login.root("ip", "route", "add", "unreachable", cluster.ADDRESS["n2"])
    said = lab.stint("run", "n=1..3", *sh(NOTE)).stderr
    assert "n2 is left out: ssh: connect" in said and len(started(lab)) == 3
    assert [one["usable"] for one in lab.json("info")["partitions"]] == [True, False, True]

    own = lab.write(lab.home / "own/here", "").parent
    lab.cluster.hosts["n3"].root("mount", "-t", "tmpfs", "own", own)
    said = lab.refused("submit", f"--runs-dir={own}", *sh(NOTE))
    assert f"n3 does not share {own}" in said
    said = lab.stint("submit", *sh(NOTE), env={"STINT_HOME": str(own)}, status=2).stderr
    assert f"n3 does not share {own}" in said and "-P a,b" in said
    assert len(started(lab)) == 3


def test_a_run_spans_machines_and_holds_its_gpus_on_each(lab):
    shape = ["-N2", "--gpus-per-node=2"]
    id = lab.submit("n=1,2", *shape, *sh(f"{NOTE}; {HOLD}"))
    first, second = started(lab, 2)
    assert (first[0], first[2]) == (second[0], "0,1") and first[1] != second[1]
    # The third machine holds its own for a moment each time that it asks the others for theirs.
    wait_until(lambda: sum(bool(gpu["user"]) for gpu in lab.json("info")["devices"]) == 4, "four")
    assert lab.stint("attach", f"{id}.{first[0]}", "--node=1", "--", "hostname").stdout.strip() in (
        first[1],
        second[1],
    )
    assert finish(lab, id) == ["completed"] * 2 and len(started(lab)) == 4
    for host in cluster.NODES:
        lab.cluster.hosts[host].root("mount", "--bind", "/dev/null", "/usr/bin/ssh")
    assert "log in to the others" in lab.refused("submit", *shape, "--", "true")


def test_a_machine_that_shuts_down_hands_its_runs_over_at_once(lab):
    id = lab.submit("n=1", *sh(f"{NOTE}; {HOLD}"))
    ((_, first),) = started(lab, 1)
    lab.cluster.signal_machine(first, signal.SIGTERM)
    assert started(lab, 2)[1][1] != first
    assert finish(lab, id) == ["completed"]


def ticks(user):
    return Path(user.home / "ticks").read_text().split()


@pytest.mark.slow
@pytest.mark.slowest
@pytest.mark.parametrize("fault", ["power", "freeze"])
def test_the_run_of_a_lost_machine_goes_on_elsewhere_and_only_there(lab, fault):
    id = lab.submit("n=1", *sh(f"{NOTE}; {TICK}"))
    ((_, first),) = started(lab, 1)
    if fault == "power":
        lab.cluster.kill_node(first)
    else:
        lab.cluster.set_link(first, "down")
        lab.cluster.signal_machine(first, signal.SIGSTOP)
    wait_until(lambda: "2" in ticks(lab), "a second attempt", 300)
    assert started(lab)[1][1] != first and lab.states(id) == ["running"]
    if fault == "power":
        lab.cluster.start_node(first)
    assert finish(lab, id) == ["completed"] and len(started(lab)) == 2
    assert ticks(lab) == sorted(ticks(lab))
