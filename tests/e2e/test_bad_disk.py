"""The store on a file system that behaves like NFS on a bad day: see support/bad_disk.c."""

import contextlib
import errno
import itertools
import os
import subprocess

import pytest
from support import fuse
from support.interruptions import RECORD_START, kill_the_submitter_at_each, starts
from support.tools import unavailable
from support.waiting import wait_until

SUBMITTERS = 200


@pytest.fixture
def client(folder):
    """Called with a path, it mounts one more client of the same server there."""
    if os.geteuid() != 0:
        unavailable("mounting the file system needs root")
    program = fuse.build("bad_disk", folder)
    (folder / "server").mkdir()
    with contextlib.ExitStack() as stack:
        yield lambda path: stack.enter_context(
            fuse.mounted(program, folder / "server", path, folder)
        )


def await_all_completed(user, count):
    def completed():
        return sum(found["counts"]["completed"] for found in user.json("ls", "--all"))

    wait_until(lambda: completed() == count, f"{count} completed runs")


@pytest.mark.heavy
@pytest.mark.exhaustive
def test_200_submitters_on_two_hosts_lose_nothing_and_repeat_nothing(client, start_cluster, folder):
    views = {name: client(folder / f"view-{name}") for name in ("login", "n1", "n2", "n3")}
    user = start_cluster()
    user.store.mkdir()
    for name, view in views.items():
        user.cluster.hosts[name].root("mount", "--bind", view, user.store)
    user.configure("")
    entries = [user.cluster.hosts[name].enter(user.uid, user.project) for name in ("login", "n3")]
    submitters = [
        subprocess.Popen(
            [*entries[n % 2], "stint", "submit", f"n={n}", *RECORD_START],
            env=user.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        for n in range(SUBMITTERS)
    ]
    said = [submitter.communicate() for submitter in submitters]
    assert [err for (_, err), done in zip(said, submitters) if done.returncode] == []
    ids = [int(out) for out, _ in said]
    assert len(set(ids)) == SUBMITTERS

    await_all_completed(user, SUBMITTERS)
    lines = {found["id"]: found["command_line"] for found in user.json("ls", "--all")}
    assert all(f" n={n} " in lines[id] for n, id in enumerate(ids))
    assert starts(user) == sorted(f".{n}" for n in range(SUBMITTERS))
    assert set((folder / "faults").read_text().split()) == {"stale", "rename", "link", "mkdir"}


@pytest.mark.slow
def test_a_kill_at_each_write_runs_everything_once(client, user):
    client(user.store)
    user.configure("")
    kill_the_submitter_at_each(user, "write")


@pytest.mark.slow
@pytest.mark.parametrize("operation", ["write", "fsync", "close"])
@pytest.mark.parametrize("cause", [errno.ENOSPC, errno.EDQUOT], ids=["ENOSPC", "EDQUOT"])
def test_a_disk_that_fills_at_any_point_keeps_history_true(client, user, folder, operation, cause):
    client(user.store)
    user.configure("")
    user.stint("run", "tag=before", "n=1", *RECORD_START)
    before = user.run(1)
    messages = ""
    for allowed in itertools.count():
        (folder / "full").write_text(f"{operation} {cause} {allowed}")
        done = user.stint("submit", f"tag={allowed}", "n=1", *RECORD_START, status=None)
        was_struck = int((folder / "full").read_text().split()[2]) < 0
        (folder / "full").unlink()
        messages += done.stderr
        wait_until(lambda: not user.processes(), "the queue to end")
        assert user.run(1) == before
        if done.returncode == 0 and not was_struck:
            break
    assert os.strerror(cause) in messages

    for found in user.json("ls", "--all"):
        (run,) = user.runs(found["id"])
        started = starts(user).count(f"{run['params']['tag']}.1")
        assert started <= len(run["attempts"]) <= 1 and (started or run["state"] != "completed")
    recorded = {found["command_line"].split()[1] for found in user.json("ls", "--all")}
    assert {f"tag={start[:-2]}" for start in starts(user)} <= recorded


def test_a_disk_with_no_hard_links_gives_each_id_and_attempt_once(client, user, folder):
    (folder / "no-links").touch()
    client(user.store)
    user.configure("")
    submitters = [user.start("stint", "submit", f"n={n}", *RECORD_START) for n in range(8)]
    assert sorted(int(submitter.communicate()[0]) for submitter in submitters) == [*range(1, 9)]
    await_all_completed(user, 8)
    assert len(starts(user)) == len(set(starts(user))) == 8


def test_a_disk_that_cannot_give_a_name_to_just_one_claimant_is_refused(client, user, folder):
    for lack in ("no-links", "no-flags"):
        (folder / lack).touch()
    client(user.store)
    user.configure("")
    said = user.stint("submit", "--", "true", status=125).stderr
    assert "neither hard links nor an exclusive rename" in said and "nothing was submitted" in said
