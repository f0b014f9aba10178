"""A script that submits itself again is one run, and each of its jobs an attempt."""

import re

import pytest
from support.counting import assert_ended, queued_jobs
from support.waiting import wait_until


def chain(user, body, header="-t 30", *flags, arguments=()):
    user.write("job.sh", f"#!/bin/bash\n#SBATCH {header}\n{body}\n".encode())
    return user.submit(*flags, "job.sh", *arguments)


def slurm_states(user):
    wait_until(lambda: not queued_jobs(user), "the queue to empty")
    listed = user.command("squeue", "-h", "-t", "all", "--sort=i", "-o", "%T").stdout
    return listed.split()


def warn(user, job):
    user.command("scancel", "--batch", "--signal=USR1", job)


TRAINER = """
    trap '[ -e continue ] && rm continue && sbatch "$0" $(($1 + 1))' EXIT
    trap 'touch continue; exit 0' USR1
    echo "link $1 is job $SLURM_JOB_ID"
    [ $1 = 3 ] && { trap - EXIT; [ -e mended ]; exit; }
    sleep 900 & wait
"""


@pytest.mark.slow
def test_the_last_link_gives_the_state_and_a_resume_starts_from_it(on_cluster):
    user = on_cluster
    header = "-t 30 --signal=B:USR1@60 --mail-type=FAIL -o logs/%j.out"
    id = chain(user, TRAINER, header, "--notify=echo $STINT_STATE >>~/told", arguments=[1])
    for job in (1, 2):
        user.await_log(id, f"link {job} is job {job}\n")
        warn(user, job)
    run = assert_ended(user, id, "failed", "time_limit", "time_limit", "exit")
    assert [attempt["job_id"] for attempt in run["attempts"]] == ["1", "2", "3"]
    assert slurm_states(user) == ["COMPLETED", "COMPLETED", "FAILED"]
    wait_until(user.cluster.mails, "mail")
    assert [re.search(r"Job_id=(\d+)", mail)[1] for mail in user.cluster.mails()] == ["3"]
    assert (user.home / "told").read_text() == "failed\n"
    assert "Submitted batch job 3" in (user.project / "logs/2.out").read_text()
    assert "resubmitted itself as job 3" in user.stint("show", "--job", 2).stdout

    user.write("mended", "")
    user.stint("resume", id)
    user.stint("wait", id)
    assert re.findall(r"link (\d)", user.output(id)) == ["1", "2", "3", "3"]


@pytest.mark.slow
def test_thirty_links_are_one_run_however_they_call_sbatch(on_cluster):
    user = on_cluster
    body = """
        echo "link $1 ${COUNT:-1} $SLURM_JOB_NAME $(tr : '\\n' <<<$PATH | grep -c stint-chain)"
        [ $1 = 30 ] && exit
        export COUNT=$(($1 + 1))
        case $(($1 % 10)) in
        0) sbatch job.sh $COUNT ;;
        1) /usr/bin/sbatch "$0" $COUNT ;;
        2) PATH=/usr/bin:$PATH; sbatch --parsable "$0" $COUNT ;;
        3) sbatch "$(scontrol show job $SLURM_JOB_ID | grep -oP 'Command=\\K.*sh')" $COUNT ;;
        4) sh -c 'sbatch -d afterok:$SLURM_JOB_ID job.sh $COUNT' ;;
        5) srun sbatch -d singleton "$0" $COUNT ;;
        6) stint submit job.sh $COUNT ;;
        7) sbatch "$0" $COUNT; sbatch "$0" $COUNT ;;
        8) cp job.sh ~/copy.sh; sbatch -J job.sh ~/copy.sh $COUNT ;;
        9) sbatch -J renamed "$0" $COUNT ;;
        esac
    """
    id = chain(user, body, arguments=[1])
    run = assert_ended(user, id, "completed", *["exit"] * 30)
    names = {n: "renamed" if n % 10 == 0 else "job.sh" for n in range(1, 31)}
    assert re.findall(r"link .*", user.output(id)) == [
        f"link {n} {n} {name} 1" for n, name in names.items()
    ]
    assert [attempt["job_id"] for attempt in run["attempts"]] == [str(n) for n in names]
    assert slurm_states(user) == ["COMPLETED"] * 30 and len(user.json("ls", "--all")) == 1
    assert user.json("ls", "--job", 17)[0]["id"] == run["id"]


def test_a_link_has_its_own_options_over_those_of_the_first_submission(on_cluster):
    user = on_cluster
    body = """
        echo "link $(squeue -h -j $SLURM_JOB_ID -o '%l %C %m') $WORD"
        case $STINT_ATTEMPT in
        1) sbatch -t 7 --export=ALL,WORD=passed "$0" ;;
        2) sed -i 's/--mem=1[0]0/--mem=200/' job.sh; sbatch --hold job.sh ;;
        esac
    """
    id = chain(user, body, "-t 30 --mem=100", "-t", "20", "-n", "2")
    wait_until(lambda: queued_jobs(user) == ["3 PENDING"], "the third link")
    assert (user.run(id)["state"], user.run(id)["job_id"]) == ("pending", "3")
    user.command("scontrol", "release", "3")
    user.stint("wait", id)
    assert re.findall(r"link (.*)", user.output(id)) == [
        "20:00 2 100M ",
        "7:00 2 100M passed",
        "20:00 2 200M passed",
    ]


@pytest.mark.slow
def test_a_successor_that_will_never_start_carries_nothing_on(on_cluster):
    user = on_cluster
    endings = {
        'next=$(sbatch --parsable "$0"); scancel $next': ("completed", 1),
        'sbatch -d afterok:$SLURM_JOB_ID "$0"; exit 3': ("failed", 1),
        'sbatch -d afternotok:$SLURM_JOB_ID "$0"; [ $STINT_ATTEMPT = 2 ]': ("completed", 2),
        'sbatch -p nowhere "$0"; true': ("failed", 1),
        'sbatch "$0"; false': ("failed", 3),
    }
    ids = [chain(user, body, "-t 5", "--max-attempts=3") for body in endings]
    runs = [user.finish(id)[0] for id in ids]
    assert [(run["state"], len(run["attempts"])) for run in runs] == list(endings.values())
    assert "could not submit itself again" in runs[3]["reason"] and "nowhere" in runs[3]["reason"]
    assert "max_attempts" in runs[4]["reason"]
    wait_until(lambda: not queued_jobs(user), "the queue to empty")


@pytest.mark.slow
def test_a_call_that_got_no_answer_and_made_no_job_is_no_completion(on_cluster):
    user = on_cluster
    timed_out = (
        "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation"
    )
    user.wrap(
        "sbatch",
        f'[ ! -e ~/deaf ] || {{ echo "{timed_out}" >&2; exit 1; }}; exec $REAL "$@"',
    )
    (run,) = user.finish(chain(user, 'touch ~/deaf; sbatch "$0"; true', "-t 5", "--max-attempts=2"))
    assert run["state"] == "failed" and "could not submit itself again" in run["reason"]


@pytest.mark.slow
def test_a_cancel_ends_the_chain_wherever_it_finds_it(on_cluster):
    user = on_cluster
    waiting = chain(user, 'sbatch --hold "$0"')
    wait_until(lambda: queued_jobs(user) == ["2 PENDING"], "the second link")
    user.stint("cancel", "--job", 2)
    trapped = "trap 'sbatch \"$0\"' EXIT; echo up; sleep 900 & wait"
    by_stint, by_slurm = chain(user, trapped), chain(user, trapped)
    for id in (by_stint, by_slurm):
        user.await_log(id, "up\n")
    user.stint("cancel", by_stint)
    user.command("scancel", user.run(by_slurm)["job_id"])
    for id in (waiting, by_stint, by_slurm):
        assert user.finish(id)[0]["state"] == "cancelled"
    assert len(slurm_states(user)) == 4


@pytest.mark.slow
def test_a_link_that_was_queued_first_outlives_its_parent(on_cluster):
    user = on_cluster
    body = """
        [ $STINT_ATTEMPT = 4 ] && exit
        sbatch -H "$0"; echo up
        case $STINT_ATTEMPT in
        1) scancel $SLURM_JOB_ID ;;
        2) scontrol requeue $SLURM_JOB_ID ;;
        esac
        sleep 900
    """
    id = chain(user, body, "-t 30 --requeue")
    for link in (2, 3):
        wait_until(lambda: queued_jobs(user) == [f"{link} PENDING"], f"link {link} alone")
        user.command("scontrol", "release", link)
    user.await_log(id, "up\n", 3)
    host = user.cluster.hosts[user.run(id)["attempts"][-1]["hosts"][0]]
    supervisor = host.root("scontrol", "listpids", "3", env=user.cluster.env).stdout.split()[5]
    host.root("sh", "-c", f"kill -KILL {supervisor}")
    wait_until(lambda: queued_jobs(user) == ["4 PENDING"], "link 4 alone")
    assert user.states(id) == ["pending"]
    user.command("scontrol", "release", 4)
    (run,) = user.finish(id)
    assert run["state"] == "completed"
    assert [attempt["job_id"] for attempt in run["attempts"]] == ["1", "2", "3", "4"]


def test_each_element_of_an_array_has_its_own_chain(on_cluster):
    body = """
        echo $SLURM_ARRAY_TASK_ID of $SLURM_ARRAY_TASK_COUNT
        [ $STINT_ATTEMPT = 2 ] || sbatch -Q --array=$SLURM_ARRAY_TASK_ID "$0"
    """
    id = chain(on_cluster, body, "-t 5 --array=4,7")
    for index, element in enumerate((4, 7), 1):
        assert_ended(on_cluster, f"{id}.{index}", "completed", "exit", "exit")
        assert on_cluster.output(f"{id}.{index}") == f"{element} of 2\n" * 2


def test_other_jobs_get_the_real_sbatch_and_none_of_ours(on_cluster):
    user = on_cluster
    user.write("other.sh", "#!/bin/bash\ntype sbatch >other; echo $PATH$STINT_CHAIN >>other\n")
    body = """
        [ $1 ] && { touch "ran-$1"; exit; }
        sbatch -o /dev/null other.sh; sbatch -o /dev/null <<<$'#!/bin/sh\\ntouch piped'
        for part in a b; do sbatch -o /dev/null "$0" $part; done
    """
    assert_ended(user, chain(user, body), "completed", "exit", "exit")
    assert slurm_states(user) == ["COMPLETED"] * 5
    assert all((user.project / name).exists() for name in ("ran-a", "ran-b", "piped"))
    assert (user.project / "other").read_text() == (
        f"sbatch is /usr/bin/sbatch\n{user.env['PATH']}\n"
    )


@pytest.mark.slow
@pytest.mark.slowest
def test_a_chain_goes_on_from_its_own_warning_and_from_slurms_term(on_cluster):
    body = """
        [ $STINT_ATTEMPT = 2 ] && exit
        trap 'sbatch "$0"' EXIT; trap 'exit 0' USR1 TERM
        sleep 900 & wait
    """
    ids = [chain(on_cluster, body, header) for header in ("-t 1 --signal=B:USR1@50", "-t 1")]
    for id in ids:
        run = assert_ended(on_cluster, id, "completed", "time_limit", "exit")
        assert len({attempt["job_id"] for attempt in run["attempts"]}) == 2
    assert slurm_states(on_cluster) == ["COMPLETED", "TIMEOUT", "COMPLETED", "COMPLETED"]
