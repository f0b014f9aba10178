"""Reading someone else's store: the same answers as theirs, and not a byte written."""

import json
import os
import signal

import pytest
from support import cluster
from support.user import User
from support.waiting import wait_until

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="it takes root to be two users")

NOBODY = 65534
REPORT = 'echo "said $n"; echo "{\\"step\\":1,\\"loss\\":$n}" >>"$STINT_METRICS_FILE"'
TASK = json.dumps({"tasks": {"t": {"run": REPORT, "minimize": "loss", "params": {"n": 1}}}})
QUESTIONS = [
    ["ls", "--json"],
    ["ls", "--csv", "--where=loss<3", "--runs"],
    ["ls", 1, 2, "--at=min:loss", "--latex"],
    ["show", 1],
    ["show", "1.best"],
    ["show", "--json", 2],
    ["logs", 1],
    ["metrics", 1, 2],
    ["path", "1.best"],
    ["diff", "--json", 1, 2],
    ["wait", "--json", 2],
]


def state_of(store):
    return {path: path.lstat().st_mtime_ns for path in [store, *store.rglob("*")]}


@pytest.mark.parametrize("reader", [NOBODY, 0])
def test_a_reader_gets_the_owners_answers_and_changes_nothing(folder, binary, reader):
    owner = User(folder, binary, uid=cluster.UID)
    as_owner = dict(user=owner.uid, group=owner.uid, extra_groups=[])
    as_reader = dict(user=reader, group=reader, extra_groups=[], cwd="/")
    owner.configure(TASK)
    owner.write(".gitignore", "local.txt")
    owner.write("local.txt", "")
    owner.stint("run", "t", "n=1,2", **as_owner)
    owner.write("edit", "private")
    owner.stint("run", "t", "n=uniform(3,4)", "--samples=2", **as_owner)
    if reader:
        assert "Permission denied" in owner.stint("ls", status=125, **as_reader).stderr
    owner.stint("ls", "--all", **as_owner)
    owner.store.chmod(0o755)
    (owner.store / "submissions/0/2/results.jsonl").unlink()
    before = state_of(owner.store)
    answers = [owner.stint(*words, **as_reader).stdout for words in QUESTIONS]
    own = {"STINT_HOME": str(folder / "another")}
    page = owner.stint("report", 1, "-o-", "--store", owner.store, env=own, **as_reader)
    assert '"loss"' in page.stdout
    for words in (["gc", 1], ["tag", 1, "mine"], ["cancel", 1], ["rerun", 1], ["diff", 1]):
        assert "can only read" in owner.stint(*words, status=2, **as_reader).stderr
    assert state_of(owner.store) == before
    assert answers == [owner.stint(*words, **as_owner).stdout for words in QUESTIONS]


def test_a_reader_never_runs_the_owners_notify(user, folder):
    told = folder / "open" / "told"
    told.parent.mkdir(mode=0o777)
    told.parent.chmod(0o777)
    user.configure(f"defaults: {{notify: id -u >>{told}}}")
    user.await_states(user.submit("--", "sleep", "999"), "running")
    user.store.chmod(0o755)
    user.signal_all(signal.SIGSTOP)
    user.signal_all(signal.SIGKILL)
    wait_until(lambda: not user.processes(), "them to die")
    (seen,) = user.json("ls", 1, user=NOBODY)
    assert (seen["state"], seen["stale"]) == ("running", True)
    assert user.states(1) == ["lost"]
    wait_until(lambda: told.exists() and told.read_text(), "the notice")
    results = user.store / "submissions/0/1/results.jsonl"
    results.write_text(results.read_text().replace('"recorded":', '"owes_notice":true,"recorded":'))
    assert user.json("ls", 1, user=NOBODY)[0]["state"] == "lost"
    assert told.read_text() == "0\n"


def test_a_reader_sees_the_owners_live_jobs(site):
    if not site.platform.listing:
        return
    site.await_states(site.submit("--", "sleep", "999"), "running")
    site.store.chmod(0o755)
    site.uid, owner = 0, site.uid
    try:
        (seen,) = site.runs(1)
    finally:
        site.uid = owner
    assert (seen["state"], seen["stale"]) == ("running", False)


def test_a_store_on_a_host_is_read_over_ssh(me, box, user):
    user.configure(TASK)
    user.stint("run", "t", "n=2,1")
    user.store.chmod(0o755)
    theirs = ["--store", user.store]
    assert [run["id"] for run in me.json("ls", "--host=box", *theirs)] == ["box:1"]
    assert me.json("ls", "box:1.best", *theirs)[0]["params"] == {"n": "1"}
    assert me.output("box:1.1", *theirs) == "said 2\n"
    assert '"loss"' in me.stint("report", "box:1", "-o-", *theirs).stdout
    assert me.json("ls", "--host=box") == []
    assert "is no store" in me.stint("ls", "box:1", "--store=/usr", status=2).stderr
