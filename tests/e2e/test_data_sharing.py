"""Datasets while they are being copied, and on a cluster: sharing, kills, peers and clean-up."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from support import slow_source
from support.cluster import USER
from support.datasets import (
    KB,
    MB,
    configure,
    counts,
    digests,
    leftovers,
    make_files,
    moved,
    read,
    surveyed,
)
from support.tools import unavailable
from support.waiting import wait_until

SIZES = {"1-small": KB, "2-large": 3 * MB, "3-small": KB, "4-large": 2 * MB}
TOTAL = sum(SIZES.values())


@pytest.fixture(scope="session")
def fuse_program(tmp_path_factory):
    if os.geteuid() != 0 or not Path("/dev/fuse").exists():
        unavailable("a slow source needs root and FUSE")
    return slow_source.build(tmp_path_factory.mktemp("fuse"))


@pytest.fixture
def server(fuse_program, folder):
    with slow_source.SlowSource(fuse_program, make_files(folder / "real", SIZES), folder) as made:
        yield made


@pytest.fixture
def served_cluster(server, start_cluster):
    """The order matters: the nodes inherit the server's mount."""
    return start_cluster()


@pytest.fixture
def source(folder):
    return make_files(folder / "source", SIZES)


def disk(user, node):
    return user.cluster.folder / f"disk-{node}"


def on_node(node):
    return ["--exclude", ",".join(name for name in ("n1", "n2", "n3") if name != node)]


def test_twenty_that_start_together_read_the_source_once(user, server, folder):
    server.close_gate()
    configure(user, {"from": server.path}, scratch=folder / "disk", params={"n": "0"})
    user.submit("read", "n=1..20", env={"STINT_LOCAL_CPUS": "20"})
    user.await_log(1, "waiting for another job", count=19)
    wait_until(lambda: len(list((folder / "disk").glob("*/*/data/*/*/holds/*"))) == 20, "all")
    server.open_gate()
    runs = user.finish(1)
    assert server.opened() == sorted(SIZES)
    assert sum(counts(run)["copied"] for run in runs) == TOTAL
    assert all(surveyed(user.output(run["id"])) == (digests(server.real), set()) for run in runs)
    assert not leftovers(folder / "disk")


def test_program_starts_on_links_which_become_copies(user, server, folder):
    server.close_gate()
    script = """
        cd "$STINT_DATA_SET"
        while [ -L 1-small ]; do sleep 0.1; done
        [ -L 2-large ] && echo "early: $(stat -Lc %s *  | xargs)"
        while [ -n "$(find . -type l)" ]; do sleep 0.1; done
        survey"""
    configure(user, {"from": server.path, "wait": False}, script, scratch=folder / "disk")
    user.submit("read")
    user.await_log(1, f"early: {KB} {3 * MB} {KB} {2 * MB}")
    user.await_log(1, "of 5.0M at ")
    server.open_gate()
    assert user.finish(1)[0]["state"] == "completed"
    assert surveyed(user.output(1)) == (digests(server.real), set())
    assert not leftovers(folder / "disk")


def test_a_program_that_ends_first_does_not_wait_for_the_copy(user, server, folder):
    server.close_gate()
    script = f'until [ -e "{server.control}/waiting" ]; do sleep 0.1; done; exit 7'
    configure(user, {"from": server.path, "wait": False}, script, scratch=folder / "disk")
    user.stint("run", "read", status=7)
    assert counts(user.run(1))["linked"] >= 5 * MB


def test_a_long_copy_is_no_stall_and_can_be_cancelled(user, server, folder):
    server.close_gate()
    configure(user, {"from": server.path}, scratch=folder / "disk", stall="4s")
    user.submit("read")
    user.await_log(1, "of 5.0M at ", count=2)
    assert user.states(1) == ["running"]
    user.stint("cancel", 1)
    user.await_states(1, "cancelled")
    assert "seen " not in user.output(1)


def test_a_file_that_changes_while_it_is_copied_is_not_cached(user, server, folder):
    server.close_gate()
    configure(user, {"from": server.path, "files": "2-large"}, "true", scratch=folder / "disk")
    user.submit("read")
    server.await_reader_at_gate()
    os.truncate(server.real / "2-large", 2 * MB)
    server.open_gate()
    assert moved(user.finish(1)[0]) == (0, 0, 3 * MB)
    assert "2-large stays a link: it changed while it was copied" in user.logs(1)


def test_a_disk_that_fills_up_mid_copy_falls_back_to_links(user, server, folder):
    small = folder / "disk"
    small.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=10m", "small", small], check=True)
    try:
        server.close_gate()
        configure(user, {"from": server.path, "files": "2-large"}, scratch=small)
        user.submit("read")
        server.await_reader_at_gate()
        subprocess.run(["cp", "/dev/zero", small / "hog"], stderr=subprocess.DEVNULL)
        server.open_gate()
        assert user.finish(1)[0]["state"] == "completed"
        assert surveyed(user.output(1)) == (
            {"2-large": digests(server.real)["2-large"]},
            {"2-large"},
        )
        assert "the scratch disk has filled up" in user.logs(1)
    finally:
        subprocess.run(["umount", "--lazy", small], check=True)


@pytest.mark.cluster
def test_a_killed_job_leaves_no_lock_and_no_partial_file(server, served_cluster):
    user = served_cluster
    server.close_gate()
    configure(user, {"from": server.path}, scratch="/mnt/$USER_DISK", nodes=1)
    user.env["USER_DISK"] = "me"
    user.submit("read", *on_node("n1"))
    server.await_reader_at_gate()
    wait_until(lambda: len(list(disk(user, "n1").rglob("*-small"))) == 2, "the small files")
    node = os.readlink(f"/proc/{user.cluster.hosts['n1'].pid}/ns/pid")
    victims = [pid for pid in user.processes() if os.readlink(f"/proc/{pid}/ns/pid") == node]
    user.submit("read", *on_node("n1"))
    user.await_log(2, "waiting for another job")
    for pid in victims:
        subprocess.run(["kill", f"-{signal.SIGKILL.value}", str(pid)], stderr=subprocess.DEVNULL)
    assert not list(disk(user, "n1").rglob("*-large"))
    server.open_gate()
    assert moved(user.finish(2)[0]) == (5 * MB, 2 * KB, 0)
    assert surveyed(user.output(2)) == (digests(server.real), set())
    assert not list(disk(user, "n1").rglob("part"))


def test_the_first_job_to_end_leaves_the_copy_to_the_other(on_cluster, source):
    user = on_cluster
    configure(user, {"from": source}, 'echo "I am up"; await "go-$STINT_RUN_ID"; survey')
    for id in (1, 2):
        user.submit("read", "--scratch", "/mnt", *on_node("n2"))
        user.await_log(id, "I am up")
    user.write("go-1.1", "")
    assert moved(user.finish(1)[0]) == (TOTAL, 0, 0)
    user.write("go-2.1", "")
    assert moved(user.finish(2)[0]) == (0, TOTAL, 0)
    assert surveyed(user.output(2)) == (digests(source), set())
    assert not leftovers(disk(user, "n2"))


def test_every_node_gets_a_copy_and_is_cleaned_after_a_failure(on_cluster, source):
    user = on_cluster
    script = 'survey; touch "$STINT_PROJECT_DIR/$RANK"; await 0; await 1; await 2; exit 4'
    configure(user, {"from": source}, script, scratch="/mnt", nodes=3)
    user.stint("run", "read", status=4)
    for node in range(3):
        assert moved(user.run(1), node=node) == (TOTAL, 0, 0)
        assert surveyed(user.output(1, "--rank", node)) == (digests(source), set())
        assert not leftovers(disk(user, f"n{node + 1}"))


def test_scancel_cleans_the_node(on_cluster, source):
    user = on_cluster
    configure(user, {"from": source}, 'echo "I am up"; await never', scratch="/mnt")
    user.submit("read", *on_node("n1"))
    user.await_log(1, "I am up")
    user.command("scancel", user.run(1)["attempts"][0]["job_id"])
    user.await_states(1, "cancelled")
    assert not leftovers(disk(user, "n1"))


def test_a_continuing_run_holds_its_copy_until_it_is_cancelled(on_cluster, source):
    user = on_cluster
    script = 'echo "I am up"; await never'
    configure(user, {"from": source}, script, scratch="/mnt")
    user.submit("read", *on_node("n1"))
    user.await_log(1, "I am up")
    user.cluster.admin("scontrol", "requeuehold", user.run(1)["attempts"][0]["job_id"])
    user.await_states(1, "pending")
    other_job = ["run", "--scratch", "/mnt", *on_node("n1"), "--", "true"]
    user.stint(*other_job)
    assert len(list(disk(user, "n1").rglob("?-*"))) == len(SIZES)
    user.stint("cancel", 1)
    user.stint(*other_job)
    assert not leftovers(disk(user, "n1"))


def start_sshd(user, node):
    """A real sshd on one node, and an `ssh` for the user that has the keys for it."""
    if not Path("/usr/sbin/sshd").exists():
        unavailable("sshd is not installed")
    keys = user.home / "keys"
    keys.mkdir()
    for name in ("host", "user"):
        subprocess.run(
            ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", keys / name], check=True
        )
    (keys / "known").write_text("* " + (keys / "host.pub").read_text())
    user.own(keys)
    user.wrap("ssh", f'exec $REAL -F none -i {keys}/user -o UserKnownHostsFile={keys}/known "$@"')
    settings = [f"HostKey={keys}/host", f"AuthorizedKeysFile={keys}/user.pub", "StrictModes=no"]
    settings += [f"ListenAddress={node}", f"AllowUsers={USER}", "PidFile=none"]
    sshd = ["/usr/sbin/sshd", "-D", "-e", "-f", "/dev/null", *(f"-o{line}" for line in settings)]
    host, log = user.cluster.hosts[node], user.cluster.folder / "sshd.log"
    private_run = 'mount -t tmpfs -o mode=755 run /run && mkdir /run/sshd && exec "$@"'
    host.daemon("unshare", "--mount", "sh", "-c", private_run, "sh", *sshd, log=log)
    wait_until(lambda: log.exists() and "listening" in log.read_text(), "sshd")


@pytest.mark.cluster
def test_peers_are_tried_before_the_source(server, served_cluster):
    user = served_cluster
    start_sshd(user, "n1")
    configure(user, {"from": server.path, "keep": True}, scratch="/mnt")
    read(user, *on_node("n1"))
    make_files(server.real, {"3-small": 2 * KB}, seed=1)
    wait_until(lambda: (server.path / "3-small").stat().st_size == 2 * KB, "the change to show")

    configure(user, {"from": server.path, "peers": ["n3", "n[1-2]"]}, scratch="/mnt")
    assert read(user, *on_node("n2")) == (digests(server.real), set())
    assert server.opened() == sorted([*SIZES, "3-small"])
    assert counts(user.run(2))["from_peers"] == TOTAL - KB
    assert "took nothing from n3: ssh: connect" in user.logs(2)
    assert "(5.0M from peers)" in user.stint("show", 2).stdout

    configure(user, {"from": server.path, "peers": "auto"}, scratch="/mnt")
    assert read(user, *on_node("n3")) == (digests(server.real), set())
    assert counts(user.run(3))["from_peers"] == TOTAL - KB


@pytest.mark.slow
def test_a_run_that_moves_takes_its_data_along_and_cleans_both_nodes(on_cluster, source):
    user = on_cluster
    start_sshd(user, "n1")
    script = '[ "$STINT_ATTEMPT" = 2 ] || { echo "I am up"; await go; exit 75; }; survey'
    configure(user, {"from": source, "peers": "auto"}, script, scratch="/mnt")
    user.submit("read", "--exclude", "n3")
    user.await_log(1, "I am up")
    assert user.run(1)["attempts"][0]["hosts"] == ["n1"]
    user.cluster.admin("scontrol", "update", "NodeName=n1", "State=DRAIN", "Reason=test")
    user.write("go", "")
    (run,) = user.finish(1)
    assert run["attempts"][1]["hosts"] == ["n2"] and counts(run)["from_peers"] == TOTAL
    assert surveyed(user.output(1)) == (digests(source), set())
    assert not leftovers(disk(user, "n1")) and not leftovers(disk(user, "n2"))
