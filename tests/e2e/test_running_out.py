"""max_failures, mem_max and time_max."""

import pytest
from support.counting import assert_ended, causes, queued_jobs
from support.user import PYTHON
from support.waiting import wait_until

SEARCH = ["--minimize=loss", "x=uniform(0,1)"]
CRASH = """echo >>~/starts; [ -e ~/data ] || { echo 'no such data' >&2; exit 3; }
echo "{\\"loss\\": $x}" >>"$STINT_METRICS_FILE" """


def submit(user, *words):
    (user.project / "stint.yaml").touch()
    return user.submit(*words[:-1], "--", "bash", "-c", words[-1])


def starts(user):
    return len((user.home / "starts").read_text())


def test_a_search_that_only_crashes_stops_says_why_and_resumes_after_the_fix(user):
    id = submit(user, *SEARCH, "--samples=14", "--max-parallel=1", CRASH)
    told = user.stint("wait", id, status=1).stderr
    assert starts(user) == 10
    reason = user.run(f"{id}.14")["reason"]
    assert reason.startswith("not started, since 10 runs in a row failed")
    assert reason.endswith(f"run {id}.10 exited 3: no such data") and "exited 3" in told
    point = user.run(f"{id}.1")["params"]

    (user.home / "data").touch()
    user.stint("resume", id, "--wait")
    assert user.states(id) == ["completed"] * 14
    assert user.run(f"{id}.1")["params"] == point


def test_a_resume_with_no_fix_stops_again_unless_the_limit_is_lifted(user):
    id = submit(user, *SEARCH, "--samples=5", "--max-parallel=1", "--max-failures=2", CRASH)
    user.finish(id)
    user.stint("resume", id, "--wait", status=1)
    assert starts(user) == 2 + 2
    user.stint("resume", id, "--max-failures=0", "--wait", status=1)
    assert starts(user) == 2 + 2 + 5


@pytest.mark.parametrize("flags, expected", [([], 12), (["--max-failures=3"], 3)])
def test_a_grid_has_no_limit_on_failures_but_the_one_that_it_is_given(user, flags, expected):
    user.finish(submit(user, "x=1..12", "--max-parallel=1", *flags, CRASH))
    assert starts(user) == expected


def test_failures_do_not_let_a_grid_be_gathered_as_a_search_is(user):
    user.configure("""
        tasks:
          train: {run: '[ $x = 1 ]', params: {x: [1, 2]}, max_failures: 5}
          sum: {gather: [train], run: 'true'}
    """)
    assert "completed" not in [run["state"] for run in user.finish(user.submit("sum"))][1:]


@pytest.mark.parametrize("flags", [["--max-parallel=1"], ["--workers=1", "--max-parallel=1"]])
def test_the_rest_of_a_search_that_only_crashes_leaves_the_queue(on_cluster, flags):
    user = on_cluster
    id = submit(user, *SEARCH, "--samples=8", "--max-failures=2", *flags, CRASH)
    assert {run["state"] for run in user.finish(id)} == {"failed"}
    assert starts(user) == 2
    wait_until(lambda: not queued_jobs(user), "an empty queue")


def time_of(user, id):
    return user.json("show", id)[0]["settings"]["time"]


def test_a_run_gets_twice_the_time_up_to_the_most_and_resume_keeps_that(user):
    id = submit(user, "--time=1s", "--time-max=3s", "[ -e ~/go ] || exec sleep 999")
    run = assert_ended(user, id, "timeout", *["time_limit"] * 3)
    reasons = [attempt["reason"].rpartition(", and ")[2] for attempt in run["attempts"]]
    assert reasons == ["time is raised to 2s", "time is raised to 3s", "time_max is 3s"]
    (user.home / "go").touch()
    user.stint("resume", id, "--wait")
    assert time_of(user, id) == "3s"


def test_a_run_that_saves_its_progress_needs_no_more_time(user):
    script = "echo >>state; [ $STINT_ATTEMPT = 2 ] || exec sleep 999"
    id = submit(user, "--time=2s", "--time-max=9s", "--resumable", "--checkpoint=state", script)
    assert_ended(user, id, "completed", "time_limit", "exit")
    assert time_of(user, id) == "2s"


def test_more_memory_keeps_a_run_in_its_place_in_the_array(start_cluster):
    user = start_cluster(
        JobAcctGatherType="jobacct_gather/linux",
        JobAcctGatherParams="OverMemoryKill",
        JobAcctGatherFrequency=1,
    )
    hog = """import os, sys, time
granted = int(os.environ["SLURM_MEM_PER_NODE"]); print(granted, flush=True)
if granted < int(sys.argv[1]): held = b"x" * (granted + 50 << 20); time.sleep(900)"""
    limits = ["--mem=60M", "--mem-max=100M"]
    id = user.submit(*limits, "need=100,999,0", "--", PYTHON, "-Sc", hog, "{need}")
    fits, too_large, small = user.finish(id)
    assert (fits["state"], causes(fits)) == ("completed", ["out_of_memory", "exit"])
    assert len({attempt["job_id"] for attempt in fits["attempts"]}) == 1
    assert [user.output(run["id"]).split()[-1] for run in (fits, small)] == ["100", "60"]
    assert (too_large["state"], causes(too_large)) == ("failed", ["out_of_memory"] * 2)
    assert too_large["reason"].endswith("more than 100M, and mem_max is 100M")


def test_more_time_is_a_fresh_job_that_dependants_wait_for(on_cluster):
    user = on_cluster
    user.configure("""
        tasks:
          train:
            run: 'squeue -ho %l -j $SLURM_JOB_ID; [ $n$STINT_ATTEMPT != 11 ] || exec sleep 999'
            params: {n: [1, 2]}
            time: 2m
            time_max: 9m
          sum: {gather: [train], run: 'true'}
    """)
    id = user.submit("sum")
    user.await_log(f"{id}.1", "2:00")
    user.command("scontrol", "update", f"JobId={user.run(f'{id}.1')['job_id']}", "TimeLimit=0:01")
    runs = user.finish(id)
    assert [run["state"] for run in runs] == ["completed"] * 3
    assert causes(runs[0]) == ["time_limit", "exit"]
    assert user.output(f"{id}.1").split() == ["2:00", "4:00"]
    assert runs[0]["attempts"][1]["ended"] <= runs[2]["attempts"][0]["started"]


def test_a_most_that_cannot_be_had_is_refused(on_cluster):
    def refusal(*flags):
        return on_cluster.refused("submit", *flags, "--", "true")

    on_cluster.configure("")
    assert "add --mem" in refusal("--mem-max=1G")
    assert "--workers 0" in refusal("--time=1m", "--time-max=2m", "--workers=1")
    assert "lower mem_max" in refusal("--mem=50M", "--mem-max=900G")
