"""Benchmark trials: one allocation, a preflight, dropped caches and MLPerf's score."""

import json

import pytest


def timed(seconds, status="success"):
    """A trial whose MLLOG lines say that it took this long. It fails if that is negative."""
    start = json.dumps({"key": "run_start", "time_ms": 1000})
    stop = json.dumps(
        {"key": "run_stop", "time_ms": 1000 + 1000 * abs(seconds), "metadata": {"status": status}}
    )
    return f"echo ':::MLLOG {start}'; echo ':::MLLOG {stop}'; exit {int(seconds < 0)}"


def run_trials(user, scripts, *flags, status=0):
    cases = "".join(f"{n + 1}) {script} ;; " for n, script in enumerate(scripts))
    command = ["--", "sh", "-c", f"case $STINT_TRIAL in {cases} esac"]
    user.stint("run", "--trials", len(scripts), *flags, *command, status=status)
    return user.stint("show").stdout


@pytest.mark.parametrize(
    "times, score",
    [
        ([10, 50, 20, 40, 36], "32.000 s"),
        ([10, -1, 20, 40, 36], "32.000 s"),
        ([10, -1, 20, -4, 30], "void"),
    ],
    ids=["all_pass", "one_fails", "two_fail"],
)
def test_the_score_drops_the_fastest_and_the_slowest(user, times, score):
    story = run_trials(user, list(map(timed, times)), status=int(score == "void"))
    assert f"score: {score}" in story and "trial 3: 20.000 s from run_start" in story
    assert "spread: 10.000 to" in story


def test_a_run_that_mllog_calls_aborted_is_a_failed_trial(user):
    assert "1 of 2 trials failed" in run_trials(user, [timed(1), timed(2, "aborted")], status=1)


def test_a_run_that_mllog_never_stops_is_a_failed_trial(user):
    assert "1 of 2 trials failed" in run_trials(user, [timed(1), timed(2).split(";")[0]], status=1)


def test_trials_share_one_setup_and_each_has_its_log(anywhere):
    user = anywhere
    hang_unless_1 = "[ $RANK = 1 ] || sleep 999; exit 9"
    flags = ["-N2", "--setup", "echo once >>~/setups"]
    story = run_trials(user, ["echo first $RANK", hang_unless_1, "echo third $RANK"], *flags)
    assert (user.home / "setups").read_text() == "once\n" * 2
    assert [user.logs(1, "--trial", n) for n in (1, 2, 3)] == [
        "first 0\nfirst 1\n",
        "",
        "third 0\nthird 1\n",
    ]
    assert "failed with status 9" in story and len(user.run(1)["attempts"]) == 1


def test_an_interrupted_set_goes_on_with_the_trial_that_was_cut_short(user):
    story = run_trials(user, ["echo one", "[ $STINT_ATTEMPT = 2 ] || exit 75", "echo three"])
    assert user.output(1) == "one\nthree\n" and "all 3 trials passed" in story


@pytest.mark.parametrize(
    "fault, words", [("exit 3", "exited 3 on"), ("sleep 999", "did not finish in time on")]
)
def test_a_failed_preflight_names_the_node_and_spends_no_trial(anywhere, fault, words):
    flags = ["-N2", "--preflight", f"[ $NODE_RANK = 0 ] || {fault}", "--preflight-time=8s"]
    run_trials(anywhere, ["echo trial"], *flags, status=None)
    run = anywhere.run(1)
    assert run["reason"] == f"preflight {words} {run['attempts'][0]['hosts'][1]}"
    assert (run["state"], anywhere.output(1)) == ("failed", "")


def test_the_sites_command_drops_the_cache_on_every_node_before_each_trial(on_cluster):
    user = on_cluster
    run_trials(
        user, ["echo trial >>~/order"] * 2, "-N2", "-G2", "--drop-caches", "hostname >>~/order"
    )
    order = (user.home / "order").read_text().split()
    assert [sorted(order[at : at + 2]) for at in (0, 2, 4, 6)] == [["n1", "n2"], ["trial"] * 2] * 2
    assert "dropped with: hostname" in user.logs(1)


def test_without_a_command_the_data_is_evicted(user):
    user.write("../set/shard", b"x" * (4 << 20))
    user.configure("defaults: {data: {set: {from: ../set}}}")
    measure = 'f="$STINT_DATA_SET/shard"; fincore -nbo RES "$f"; cat "$f" >/dev/null'
    run_trials(user, [measure] * 2, "--drop-caches=true")
    assert user.output(1).split() == ["0", "0"]
    assert "evicted 1 data file from the page cache" in user.logs(1)
