"""Whatever interrupts a submission, `resume` sends what is missing and nothing runs twice."""


import pytest
from support.cluster import with_cluster
from support.counting import queued_jobs
from support.interruptions import RECORD_START, inject, kill_at, kill_the_submitter_at_each, starts
from support.waiting import wait_until


def assert_each_ran_once(user, id, count):
    assert [run["state"] for run in user.finish(id)] == ["completed"] * count
    assert starts(user) == sorted(f".{n}" for n in range(1, count + 1))


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["local", with_cluster("slurm")])
@pytest.mark.parametrize("call", ["link", "fdatasync", "write", "ppoll"])
def test_a_submitter_killed_at_any_point_runs_everything_once(request, backend, call):
    if backend == "slurm":
        user = request.getfixturevalue("start_cluster")(MaxArraySize=2)
    else:
        user = request.getfixturevalue("user")
    kill_the_submitter_at_each(user, call)


def test_concurrent_submitters_get_distinct_ids(user):
    running = [user.start("stint", "submit", f"n={n}", *RECORD_START) for n in range(1, 41)]
    assert sorted(int(process.communicate()[0]) for process in running) == list(range(1, 41))
    user.stint("wait", *range(1, 41))
    assert starts(user) == sorted(f".{n}" for n in range(1, 41))


def test_concurrent_resumes_start_a_run_once(anywhere):
    script = "echo start >>~/starts; [ $STINT_ATTEMPT = 2 ]"
    id = anywhere.submit("--", "sh", "-c", script)
    anywhere.finish(id)
    for process in [anywhere.start("stint", "resume", id) for _ in range(8)]:
        process.communicate()
        assert process.returncode == 0
    anywhere.stint("wait", id)
    assert len(starts(anywhere)) == 2


@pytest.mark.parametrize("words", ["Socket timed out on send/recv operation", ""])
def test_a_job_made_despite_an_error_is_found_by_its_token(on_cluster, words):
    on_cluster.wrap("sbatch", f'$REAL "$@" >/dev/null; echo "{words}" >&2; exit 1')
    id = on_cluster.submit("n=1..3", *RECORD_START)
    assert_each_ran_once(on_cluster, id, 3)
    assert on_cluster.runs(id)[2]["job_id"] == "1_3"


def test_a_job_that_turns_up_after_resume_does_not_run_twice(on_cluster):
    user = on_cluster
    user.wrap(
        "sbatch",
        """
        [[ -e ~/late ]] && exec $REAL "$@"
        { printf '%q ' $REAL "$@"; echo "<<'END'"; cat; echo END; } >~/late
        echo "Socket timed out on send/recv operation" >&2; exit 1
        """,
    )
    failed = user.stint("submit", "n=1..2", *RECORD_START, status=125)
    assert (failed.stdout, user.states(1)) == ("1\n", ["unsubmitted"] * 2)
    user.stint("resume", 1)
    user.command("bash", user.home / "late")
    wait_until(lambda: not queued_jobs(user), "both arrays to end")
    assert_each_ran_once(user, 1, 2)


@pytest.mark.slow
def test_a_dead_controller_refuses_a_first_submission_and_records_nothing(on_cluster):
    on_cluster.cluster.stop_controller()
    assert "does not answer" in on_cluster.stint("submit", "--", "true", status=125).stderr
    assert on_cluster.json("ls") == []


@pytest.mark.slow
@pytest.mark.slowest
def test_a_submission_to_a_dead_controller_is_resumed_later(on_cluster):
    user = on_cluster
    user.stint("submit", "--dry-run", "--", "true")
    user.cluster.stop_controller()
    assert "stint resume 1" in user.stint("submit", "n=1..2", *RECORD_START, status=125).stderr
    assert "cannot tell" in user.stint("resume", 1, status=125).stderr
    user.cluster.start_controller()
    assert "stint resume 1" in user.refused("submit", "n=1..2", *RECORD_START)
    user.stint("resume", 1)
    assert_each_ran_once(user, 1, 2)


@pytest.mark.slow
def test_a_stalled_controller_makes_the_job_once(on_cluster):
    user = on_cluster
    user.stint("submit", "--dry-run", "--", "true")
    user.cluster.signal_controller("STOP")
    with user.start("stint", "submit", "n=1..2", *RECORD_START) as submitter:
        assert any("no clear answer" in line for line in submitter.stderr)
        user.cluster.signal_controller("CONT")
        assert submitter.communicate()[0] == "1\n"
    user.stint("resume", 1)
    wait_until(lambda: not queued_jobs(user), "the queue to empty")
    assert_each_ran_once(user, 1, 2)


def test_a_qos_job_limit_stops_a_sweep_and_resume_sends_the_rest(start_cluster):
    user = start_cluster(accounting=True, AccountingStorageEnforce="limits,qos")
    limits = ["MaxSubmitJobsPerUser=5", "MaxWall=60"]
    user.cluster.admin("sacctmgr", "-i", "modify", "qos", "normal", "set", *limits)
    too_many = ["sbatch", "--test-only", "--array=0-5", "--wrap=true"]
    wait_until(lambda: user.command(*too_many, status=None).returncode, "the limit to apply")
    assert "QoS 'normal' allows (1h)" in user.refused("submit", "-qnormal", "-t2h", "--", "true")

    held = "until [ -e ~/go ]; do sleep 0.2; done; " + RECORD_START[-1]
    submit = ["submit", "n=1..8", "-t", "10", "--", "sh", "-c", held]
    stopped = user.stint(*submit, status=1)
    assert stopped.stdout == "1\n" and "after 5 of 8 runs" in stopped.stderr
    assert user.states(1)[5:] == ["unsubmitted"] * 3
    assert "stint resume 1" in user.refused(*submit)
    user.write(user.home / "go", "")
    wait_until(lambda: not queued_jobs(user), "the first five")
    user.stint("resume", 1)
    assert_each_ran_once(user, 1, 8)


def test_max_job_count_does_not_block_the_submitter(start_cluster):
    user = start_cluster(MaxJobCount=4, MaxArraySize=4)
    assert "limit on jobs" in user.stint("submit", "n=1..9", "--", "true", status=1).stderr
    assert "unsubmitted" in user.states(1)


def test_cancel_gives_up_an_interrupted_submission(user):
    user.env["ASAN_OPTIONS"] += ":detect_leaks=0"
    user.stint("run", "--", "true")
    submit = ["submit", "n=1..2", *RECORD_START]
    user.command(*kill_at("link", 2), "stint", *submit, status=None)
    assert user.states(2) == ["unsubmitted"] * 2
    user.stint("cancel", 2)
    assert_each_ran_once(user, int(user.stint(*submit).stdout), 2)


@pytest.mark.parametrize("error", ["ENOSPC", "EDQUOT"])
@pytest.mark.parametrize("call", ["write", "fdatasync", "link", "rename", "mkdir"])
def test_a_full_disk_never_damages_history_or_starts_an_unrecorded_run(user, call, error):
    user.env["ASAN_OPTIONS"] += ":detect_leaks=0"
    user.configure("")
    user.stint("run", "tag=0", "n=1", *RECORD_START)
    first = user.runs(1)
    for number in range(1, 40):
        user.write("code.py", f"{number}")
        fault = inject(call, f"error={error}:when={number}+")
        submit = ["stint", "submit", f"tag={number}", "n=1", *RECORD_START]
        if user.command(*fault, *submit, status=None).returncode == 0:
            break
    assert 1 < number < 39
    wait_until(lambda: not user.processes(), "all runs to end")
    listing = user.stint("ls", "--all")
    assert listing.stderr == "" and user.runs(1) == first
    runs = [run for s in user.json("ls", "--all") for run in user.runs(s["id"])]
    assert starts(user) == sorted(f"{run['params']['tag']}.1" for run in runs if run["attempts"])
