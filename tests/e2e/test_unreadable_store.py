"""What cannot be read is never taken for nothing. Root can read anything, so nobody runs these."""

import contextlib
import os
import shutil

import pytest
from support.user import User
from support.waiting import wait_until

NOBODY = 65534
TASK = """
tasks:
  t:
    run: echo "said $n"; echo "{\\"step\\":1,\\"loss\\":$n}" >>"$STINT_METRICS_FILE"; echo >model
    params: {n: 1}
"""


class OrdinaryUser(User):
    def start(self, *words, **options):
        who = dict(user=self.uid, group=self.uid, extra_groups=[]) if self.uid else {}
        return super().start(*words, **who, **options)


@contextlib.contextmanager
def closed(path):
    mode = path.stat().st_mode
    path.chmod(0)
    try:
        yield
    finally:
        path.chmod(mode)


@pytest.fixture(params=["inside the store"])
def owner(request, folder, binary):
    made = OrdinaryUser(folder, binary, uid=NOBODY if os.geteuid() == 0 else 0)
    elsewhere = "defaults: {runs_dir: ~/scratch}" if request.param == "on scratch" else ""
    made.configure(TASK + elsewhere)
    made.stint("run", "t")
    made.stint("extend", 1, "n=2", "--wait")
    made.stint("tag", 1, "paper")
    made.write("edit", "")
    made.stint("run", "t", "n=3")
    wait_until(lambda: not made.processes(), "the worker to save its results and leave")
    return made


def stored(owner):
    return sorted(path for path in owner.store.rglob("*") if "cache" not in path.parts)


QUESTIONS = [
    ["ls", "--json"],
    ["ls", "--json", "--tag", "paper"],
    ["ls", "--json", 1],
    ["show", "--json"],
    ["logs", 1],
    ["path", "--tag", "paper", "--best", "min:loss"],
    ["diff", 1, 2],
    ["gc", "--grace=0", "--dry-run"],
    ["gc", "--before=2999-01-01", "--dry-run"],
    ["submit", "t", "n=3", "--skip-done", "--dry-run", "--json"],
]


@pytest.mark.parametrize("owner", ["inside the store", "on scratch"], indirect=True)
def test_an_answer_is_the_same_or_an_error_whatever_cannot_be_read(owner):
    answers = [owner.stint(*words).stdout for words in QUESTIONS]
    records = [path for path in owner.home.rglob("*") if "records" in path.parts]
    history = [owner.store, owner.store / "submissions", *owner.store.glob("submissions/**/*")]
    errors = 0
    for path in history + records + [path.parent for path in records if path.name == "records"]:
        with closed(path):
            for words, answer in zip(QUESTIONS, answers):
                said = owner.stint(*words, status=None)
                if said.returncode == 125:
                    assert "Permission denied" in said.stderr, (path, words)
                    errors += 1
                else:
                    assert (said.returncode, said.stdout) == (0, answer), (path, words)
    assert errors > len(history)


@pytest.mark.parametrize("name", ["submissions", "submissions/0", "submissions/0/1"])
def test_nothing_is_deleted_or_submitted_while_the_history_cannot_be_read(owner, name):
    before = stored(owner)
    with closed(owner.store / name):
        for words in (["gc", "--grace=0"], ["gc", "--state=completed"], ["submit", "t"]):
            assert f"cannot read {owner.store / name}" in owner.stint(*words, status=125).stderr
    assert stored(owner) == before


def test_a_run_stays_while_a_later_plan_that_may_name_it_cannot_be_read(owner):
    before = stored(owner)
    plan = owner.store / "submissions/0/2/plan.jsonl"
    with closed(plan):
        owner.stint("gc", 1, status=125)
    plan.write_text("\0" * 99)
    for words in ([1], ["--grace=0"], ["--tag=paper"]):
        assert "damaged" in owner.stint("gc", *words, status=125).stderr
    assert stored(owner) == before
    assert "submission 2" in owner.stint("show", status=125).stderr


def test_results_and_tags_that_cannot_be_read_are_not_replaced(owner):
    shutil.rmtree(owner.store / "runs")
    with closed(owner.store / "submissions/0/1/results.jsonl"):
        owner.stint("resume", 1, status=125)
    with closed(owner.store / "submissions/0/1/labels-1.jsonl"):
        owner.stint("tag", 1, "more", status=125)
    assert [(run["state"], run["tags"]) for run in owner.runs(1)] == [("completed", ["paper"])] * 2


def test_a_cancel_gets_through_while_the_records_cannot_be_read(owner):
    id = owner.submit("--", "sh", "-c", "echo started; sleep 999")
    # Any sooner, and the run would fail for want of its own log.
    owner.await_log(id, "started")
    (records,) = owner.store.glob(f"runs/{id}-*/records/1")
    with closed(records):
        owner.stint("cancel", id, status=None)
    owner.await_states(id, "cancelled")


def test_what_a_program_has_locked_is_no_trouble_of_the_store(owner):
    owner.stint("run", "--", "sh", "-c", "mkdir -p records/x; chmod 0 records")
    owner.stint("show", 3)
    owner.stint("gc", 3)


def test_no_best_is_chosen_among_the_runs_that_happen_to_be_readable(owner):
    more = """
      search:
        run: echo "{\\"loss\\":$n}" >>"$STINT_METRICS_FILE"
        params: {n: [1, 2]}
        minimize: loss
        budget: 1
      use: {gather: [search], best: 1, run: 'test -e ~/mended'}
    """
    owner.configure("tasks:" + more)
    owner.stint("run", "use", status=1)
    owner.write(owner.home / "mended", "")
    (record,) = owner.store.glob("runs/3-*/records/1/attempt-1.jsonl")
    with closed(record):
        owner.stint("resume", "3.3", "--wait")
    (chosen,) = owner.store.glob("runs/3-*/records/3/gathered-search.txt")
    assert chosen.read_text().splitlines() == [owner.run("3.1")["dir"]]


def test_a_host_whose_store_cannot_be_read_has_no_empty_history(me, box):
    me.stint("run", "--host", "box", "--", "true")
    (group,) = box.home.glob("**/submissions/0")
    with closed(group):
        for words in (["ls", "--host=box"], ["ls", "box:1"], ["gc", "--host=box", "--grace=0"]):
            assert "Permission denied" in me.stint(*words, status=125).stderr
        listing = me.stint("ls", status=125)
        assert "box:1" in listing.stdout and "Permission denied" in listing.stderr
    assert me.states("box:1") == ["completed"]
