"""`notify_on`: word of trouble while it happens, and once for a whole sweep."""

import pytest
from support.counting import assert_ended
from support.waiting import wait_until

NOTIFY = '--notify=echo "$STINT_EVENT $STINT_STATE $STINT_REASON" >>~/told'


def told(user):
    path = user.home / "told"
    return path.read_text().splitlines() if path.exists() else []


def told_at_last(user):
    wait_until(lambda: not user.processes(), "the notices to be given")
    return told(user)


def test_a_sweep_tells_of_its_first_failure_once_and_again_after_resume(user):
    id = user.submit("code=0,3,3.0,3.00", NOTIFY, "--notify-on=failed", "--", "sh", "-c",
                     'exit "${code%.*}"')
    user.finish(id)
    assert [line.split()[:2] for line in told_at_last(user)] == [["failed", "failed"]]
    user.stint("resume", id)
    user.finish(id)
    assert len(told_at_last(user)) == 2


def test_events_add_up_and_a_sound_run_gives_no_alert(user):
    script = """echo '{"loss": 1, "best": Infinity}' >>$STINT_METRICS_FILE"""
    events = "--notify-on=ended,failed,nan,stalled,preempted"
    user.finish(user.submit("n=1,2", NOTIFY, events, "--", "sh", "-c", script))
    assert [line.split()[:2] for line in told_at_last(user)] == [["ended", "completed"]] * 2


def test_a_nan_at_the_end_of_many_runs_is_told_once(user):
    script = """echo '{"loss": NaN}' >>$STINT_METRICS_FILE"""
    user.finish(user.submit("n=1..6", NOTIFY, "--notify-on=nan", "--", "sh", "-c", script))
    assert told_at_last(user) == ["nan completed metric 'loss' is NaN"]


@pytest.mark.slow
@pytest.mark.parametrize("words", [[], ["--workers=1"]])
def test_a_nan_is_told_while_the_run_goes_on(on_cluster, words):
    user = on_cluster
    script = """echo '{"loss": NaN}' >>$STINT_METRICS_FILE; until [ -e ~/go ]; do sleep 1; done"""
    id = user.submit("n=1,2", NOTIFY, "--notify-on=nan", *words, "--", "sh", "-c", script)
    wait_until(lambda: told(user), "the alert")
    (user.home / "go").touch()
    user.finish(id)
    assert told(user) == ["nan running metric 'loss' is NaN"]


@pytest.mark.slow
def test_each_stall_is_told_once_however_many_runs_meet_it(user):
    script = "[ $STINT_ATTEMPT = 3 ] || sleep 999"
    id = user.submit("n=1,2", NOTIFY, "--notify-on=stalled", "--stall=5s", "--resumable", "--",
                     "sh", "-c", script)
    assert [run["state"] for run in user.finish(id)] == ["completed"] * 2
    assert [line.split()[:2] for line in told_at_last(user)] == [["stalled", "pending"]] * 2


@pytest.mark.slow
def test_a_preemption_is_told_before_the_run_is_back(start_cluster):
    user = start_cluster()
    script = "echo up; [ $STINT_ATTEMPT = 2 ] || sleep 999"
    id = user.submit(NOTIFY, "--notify-on=preempted", "--", "sh", "-c", script)
    user.await_log(id, "up")
    user.command("sbatch", "-p", "urgent", "-N3", "--exclusive", "-o", "/dev/null",
                 "--wrap=until [ -e ~/told ]; do sleep 0.2; done")
    assert_ended(user, id, "completed", "preempted", "exit")
    assert [line.split()[:2] for line in told(user)] == [["preempted", "pending"]]


@pytest.mark.parametrize("words, cause", [
    ([NOTIFY, "--notify-on=crashed"], "not 'crashed'"),
    (["--notify-on=nan"], "add notify"),
])
def test_an_alert_that_could_never_come_is_refused(user, words, cause):
    assert cause in user.stint("run", *words, "--", "true", status=2).stderr
