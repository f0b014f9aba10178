"""From one attempt to the next with no time lost, and with all that hangs on the job kept right."""

import re

import pytest
from support.cluster import slurm_version
from support.counting import assert_ended, queued_jobs
from support.waiting import wait_until

OFTEN = "batch_sched_delay=0,sched_interval=1,bf_interval=1"
AGE_COUNTS = {
    "PriorityType": "priority/multifactor",
    "PriorityWeightAge": 100000,
    "PriorityFlags": "ACCRUE_ALWAYS",
}
# Each attempt goes on until it is told how to end.
OBEYS = [
    "--",
    "sh",
    "-c",
    "echo up $STINT_ATTEMPT; until [ -s ~/end-$STINT_ATTEMPT ]; do sleep 0.2; done;"
    "exit $(cat ~/end-$STINT_ATTEMPT)",
]


def end_attempt(user, id, attempt, status):
    user.await_log(id, f"up {attempt}\n")
    user.write(user.home / f"end-{attempt}", str(status))


def job_fields(user, job):
    shown = user.command("scontrol", "-o", "show", "job", job, env={"SLURM_TIME_FORMAT": "%s"})
    return dict(re.findall(r"(\w+)=(\S*)", shown.stdout))


def requeue_delay(user, job):
    fields = job_fields(user, job)
    return int(fields["EligibleTime"]) - int(fields["SubmitTime"])


def jobs_of(run):
    return [attempt["job_id"] for attempt in run["attempts"]]


@pytest.fixture
def with_usual_delay(start_cluster, folder):
    return lambda **site: start_cluster(AuthInfo=f"socket={folder}/cluster/munge", **site)


@pytest.mark.slow
@pytest.mark.parametrize("site", ["eager", "defaults", "epilog"])
def test_a_run_continues_as_the_same_job_without_the_requeue_delay(with_usual_delay, folder, site):
    epilog = folder / "epilog"
    epilog.write_text("#!/bin/sh\nsleep 4\n")
    epilog.chmod(0o755)
    sites = {"defaults": {"SchedulerParameters": "bf_window=1440"}, "epilog": {"Epilog": epilog}}
    user = with_usual_delay(**sites.get(site, {}))
    script = 'echo "restarts ${SLURM_RESTART_COUNT:-0}"; [ $STINT_ATTEMPT = 3 ] || exit 75'
    id = user.submit("--nodes=2", "--", "sh", "-c", script)
    run = assert_ended(user, id, "completed", "asked", "asked", "exit")
    assert jobs_of(run) == ["1"] * 3 and "restarts 2" in user.logs(id)
    assert requeue_delay(user, 1) < 60
    assert user.command("sbatch", "--parsable", "--hold", "--wrap=true").stdout == "2\n"


@pytest.mark.slow
def test_a_delay_that_the_site_has_named_stands(with_usual_delay):
    user = with_usual_delay(SchedulerParameters=f"{OFTEN},requeue_delay=120")
    user.submit("--", "sh", "-c", "exit 75")
    wait_until(lambda: job_fields(user, 1)["Reason"] == "BeginTime", "the requeue")
    assert requeue_delay(user, 1) > 100


@pytest.mark.slow
@pytest.mark.parametrize(
    "how", ["requeuehold $j", "requeue $j; scontrol update Job=$j Start=now+1day"]
)
def test_a_hold_or_a_later_start_that_came_with_the_requeue_stands(with_usual_delay, how):
    user = with_usual_delay()
    user.write("job.sh", f"#!/bin/sh\ntrap '' TERM\nj=$SLURM_JOB_ID\nscontrol {how}\n")
    user.submit("job.sh")
    wait_until(lambda: job_fields(user, 1)["Restarts"] == "1", "the requeue")
    wait_until(lambda: queued_jobs(user) == ["1 PENDING"], "the job to leave its node")
    assert job_fields(user, 1)["Priority"] == "0" or requeue_delay(user, 1) > 20 * 3600


@pytest.mark.slow
def test_a_first_stall_stays_in_the_allocation_and_a_second_leaves_it(on_cluster):
    script = 'echo "restarts ${SLURM_RESTART_COUNT:-0}"; [ $STINT_ATTEMPT = 3 ] || sleep 999'
    id = on_cluster.submit("--stall=6s", "--resumable", "--", "sh", "-c", script)
    assert_ended(on_cluster, id, "completed", "stalled", "stalled", "exit")
    assert re.findall(r"restarts (\d)", on_cluster.output(id)) == ["0", "0", "1"]


@pytest.mark.slow
def test_a_retry_with_no_time_to_work_takes_a_new_allocation_and_still_counts(on_cluster):
    # The warning is due after 29 seconds, and the set-up takes more than half of them.
    flags = ["--time=1", "--warn=21s", "--resumable", "--retries=1"]
    setup = "--setup=[ $STINT_ATTEMPT = 2 ] || sleep 15"
    script = 'echo "restarts ${SLURM_RESTART_COUNT:-0}"; exit 3'
    id = on_cluster.submit(*flags, setup, "--", "sh", "-c", script)
    assert_ended(on_cluster, id, "failed", "exit", "exit")
    assert re.findall(r"restarts (\d)", on_cluster.output(id)) == ["0", "1"]


@pytest.mark.slow
def test_an_early_successor_takes_over_the_dependants_and_the_mail(start_cluster):
    user = start_cluster(**AGE_COUNTS)
    id = user.submit("--resumable", "--time=60", "--mail-type=END,FAIL", *OBEYS)
    user.await_log(id, "up 1\n")
    assert sorted(queued_jobs(user)) == ["1 RUNNING", "2 PENDING"]
    user.command("sbatch", "-d", "afterok:1", "-o", "/dev/null", "--wrap=touch ~/followed")
    end_attempt(user, id, 1, 75)
    user.await_log(id, "up 2\n")
    assert job_fields(user, 3)["Dependency"] == "afterok:2(unfulfilled)"
    end_attempt(user, id, 2, 0)
    assert jobs_of(assert_ended(user, id, "completed", "asked", "exit")) == ["1", "2"]
    wait_until(lambda: not queued_jobs(user) and user.cluster.mails(), "the end of every job")
    assert (user.home / "followed").exists()
    assert job_fields(user, 4)["JobState"] == "CANCELLED"
    (mail,) = user.cluster.mails()
    assert "Job_id=2 " in mail and "COMPLETED" in mail


@pytest.mark.slow
@pytest.mark.parametrize("how", ["stint", "scancel", "scancel_while_requeued"])
def test_an_early_successor_never_undoes_a_cancel(start_cluster, how):
    user = start_cluster(**AGE_COUNTS)
    id = user.submit("--resumable", "--time=60", *OBEYS)
    user.await_log(id, "up 1\n")
    if how == "scancel_while_requeued":
        user.cluster.admin("scontrol", "requeuehold", "1")
        wait_until(lambda: sorted(queued_jobs(user)) == ["1 PENDING", "2 PENDING"], "the requeue")
    user.command(*(["stint", "cancel", id] if how == "stint" else ["scancel", "1"]))
    wait_until(lambda: not queued_jobs(user), "the queue to empty")
    (run,) = user.finish(id)
    assert (run["state"], len(run["attempts"])) == ("cancelled", 1)


@pytest.mark.slow
@pytest.mark.parametrize("why", ["switched_off", "job_limit", "cancelled_by_hand", "sweep"])
def test_without_an_early_successor_the_run_is_requeued(start_cluster, why):
    one_job = {"MaxJobCount": 1 if slurm_version() > (24, 11) else 2}  # Those count one too many.
    user = start_cluster(**AGE_COUNTS, **(one_job if why == "job_limit" else {}))
    flags = {"switched_off": ["--no-queue-early"], "sweep": ["n=1,2", "--max-parallel=1"]}
    id = f"{user.submit('--resumable', '--time=60', *flags.get(why, []), *OBEYS)}.1"
    user.await_log(id, "up 1\n")
    assert ("2 PENDING" in queued_jobs(user)) == (why == "cancelled_by_hand")
    if why == "cancelled_by_hand":
        user.command("scancel", "2")
    user.write(user.home / "end-2", "0")
    end_attempt(user, id, 1, 75)
    assert len(set(jobs_of(assert_ended(user, id, "completed", "asked", "exit")))) == 1


@pytest.mark.slow
def test_time_min_fills_a_gap_and_the_next_job_asks_for_the_whole_time(on_cluster):
    user = on_cluster
    maintenance = ["ReservationName=work", "StartTime=now+10minutes", "Duration=600", "Nodes=ALL"]
    user.cluster.admin("scontrol", "create", "reservation", *maintenance, "Users=root")
    id = user.submit("--time=5h", "--time-min=3m", "--resumable", *OBEYS)
    user.await_log(id, "up 1\n")
    job = job_fields(user, 1)
    assert 180 <= int(job["EndTime"]) - int(job["StartTime"]) <= 600
    assert user.run(id)["attempts"][0]["deadline"] == int(job["EndTime"]) - 30

    user.cluster.admin("scontrol", "update", "PartitionName=batch", "State=DOWN")
    end_attempt(user, id, 1, 75)
    wait_until(lambda: queued_jobs(user) == ["2 PENDING"], "the next job")
    assert job_fields(user, 2)["TimeLimit"] == "05:00:00"
    user.cluster.admin("scontrol", "update", "PartitionName=batch", "State=UP")
    end_attempt(user, id, 2, 0)
    assert_ended(user, id, "completed", "asked", "exit")


@pytest.mark.parametrize(
    "flags, complaint",
    [
        (["--time=2h", "--time-min=1h"], "add --resumable"),
        (["--time=2h", "--time-min=3h", "--resumable"], "longer than the time limit"),
        (["--time-min=10m", "--warn=10m", "--resumable"], "shorter than time_min"),
        (["--spare-nodes=-1"], "spare"),
    ],
)
def test_settings_that_cannot_work_are_refused(user, flags, complaint):
    assert complaint in user.refused("submit", *flags, "--", "true")
