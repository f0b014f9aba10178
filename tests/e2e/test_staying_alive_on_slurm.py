"""The ways of staying alive that need Slurm's own clock, scheduler and nodes."""

import re
import signal

import pytest
from support.counting import COUNTER, add_programs, assert_ended, causes, queued_jobs
from support.tools import frameworks
from support.user import PYTHON
from support.waiting import wait_until
from support.workers import kill_inside

pytestmark = pytest.mark.slow

# Slurm's shortest limit is a minute. This warns after about 7 seconds of it.
SHORT = ["--time", "1", "--warn", "46s"]
# Room for PyTorch to load on a busy machine: a warning after about 10 seconds waits for it.
ROOMY = ["--time", "5", "--warn", "280s"]


def start_counter(user, *options, flags=()):
    id = add_programs(user).submit(*flags, "--", *COUNTER, *options)
    user.await_log(id, "loaded 0")
    return id


def await_empty_queue(user):
    wait_until(lambda: not queued_jobs(user), "the queue to empty")


@pytest.mark.heavy
@pytest.mark.parametrize(
    "command, ranks",
    [
        ("$PYTHON regression.py 0", 1),
        pytest.param(
            "trap 'echo tidied' EXIT; $PYTHON regression.py 0", 1, marks=pytest.mark.exhaustive
        ),
        ("$PYTHON -m torch.distributed.run --nproc-per-node 2 regression.py 0", 2),
        ("$PYTHON regression.py 2", 1),
    ],
    ids=["plain", "exit_trap", "torchrun", "loader_workers"],
)
def test_three_attempts_give_the_weights_of_an_unbroken_run(on_cluster, command, ranks):
    user = add_programs(on_cluster, "regression.py")
    # Debian's torchrun does not work with Debian's Python.
    user.env["PYTHON"] = python = str(frameworks() / "bin/python") if ranks > 1 else PYTHON
    user.configure(f"tasks:\n  train:\n    run: |\n      {command}\n")
    id = user.submit("train", *ROOMY, "--resumable")
    unbroken = user.command(python, "regression.py", "0").stdout.splitlines()[-1]
    user.await_log(id, "saved 20", count=ranks, timeout=400)
    job = user.run(id)["job_id"]
    # So that the last attempt is over before its warning, however busy the machine is.
    wait_until(lambda: len(user.run(id)["attempts"]) == 2 and user.states(id) == ["pending"], "it")
    user.cluster.admin("scontrol", "update", f"JobId={job}", "TimeLimit=60")

    run = assert_ended(user, id, "completed", "time_limit", "time_limit", "exit")
    log = user.logs(id)
    assert re.findall("weights .*", log) == [unbroken] * ranks
    assert re.findall("warnings .*", log) == ["warnings 1"] * 2 * ranks
    assert log.count("tidied") == (3 if "trap" in command else 0)
    assert {attempt["job_id"] for attempt in run["attempts"]} == {job}


def test_a_warning_before_the_handler_waits_for_it(on_cluster):
    id = start_counter(on_cluster, "--late-handler", "--leave-with=75", flags=SHORT)
    assert_ended(on_cluster, id, "completed", "asked", "exit")
    assert "heard ['USR1']" in on_cluster.logs(id)


@pytest.mark.slowest
def test_a_program_that_ignores_the_warning_is_a_timeout(on_cluster):
    id = on_cluster.submit(
        "--time", "1", "--", "bash", "-c", "trap 'exit 0' TERM; sleep 900 & wait"
    )
    on_cluster.stint("wait", id, status=124)
    assert_ended(on_cluster, id, "timeout", "time_limit")


@pytest.mark.slowest
def test_the_supervisor_follows_a_shortened_limit(on_cluster):
    flags = ["--time", "60", "--warn", "40s"]
    id = start_counter(on_cluster, "--leave-with=75", flags=flags)
    on_cluster.command("scontrol", "update", f"JobId={on_cluster.run(id)['job_id']}", "TimeLimit=2")
    assert_ended(on_cluster, id, "completed", "asked", "exit")


@pytest.mark.slowest
def test_the_supervisor_follows_a_lengthened_limit(on_cluster):
    user = on_cluster
    script = """
        echo up
        until [ $(date +%s) -gt $((STINT_DEADLINE + 2)) ]; do sleep 1; done
        [ ! -e "$STINT_STOP_FILE" ]
    """
    id = user.submit("--time", "1", "--warn", "1s", "--", "bash", "-c", script)
    user.await_log(id, "up\n")
    user.cluster.admin("scontrol", "update", f"JobId={user.run(id)['job_id']}", "TimeLimit=60")
    assert_ended(user, id, "completed", "exit")


@pytest.mark.parametrize(
    "site, on_term",
    [
        ({}, "exit-0"),
        ({}, "save"),
        ({"SlurmctldParameters": "preempt_send_user_signal"}, "exit-0"),
        ({"PreemptMode": "CANCEL"}, "exit-0"),
    ],
    ids=["requeue", "saving", "user_signal", "cancel"],
)
def test_preemption_continues_even_after_exit_0(start_cluster, site, on_term):
    user = start_cluster(**site)
    id = start_counter(user, "--on-term", on_term, "--save-every=5")
    user.await_log(id, "saved")
    user.command("sbatch", "-p", "urgent", "-N3", "--exclusive", "-o", "/dev/null", "--wrap=true")
    assert_ended(user, id, "completed", "preempted", "exit")
    if "SlurmctldParameters" in site:
        assert "heard ['USR1']" in user.logs(id)
    await_empty_queue(user)


@pytest.mark.parametrize("mode", ["REQUEUE", "CANCEL"])
def test_preemption_continues_a_program_that_outstays_its_grace(start_cluster, mode):
    user = start_cluster(PreemptMode=mode)
    id = start_counter(user, "--on-term=save", "--save-needs=never")
    user.command("sbatch", "-p", "urgent", "-N3", "--exclusive", "-o", "/dev/null", "--wrap=true")
    assert_ended(user, id, "completed", "preempted", "exit")


def assert_cancel_is_final(user, id):
    await_empty_queue(user)
    user.stint("wait", id, status=1)
    assert_ended(user, id, "cancelled", "cancelled")


def test_scancel_is_final_even_after_exit_0(on_cluster):
    id = start_counter(on_cluster, "--on-term=exit-0", flags=["--resumable"])
    on_cluster.command("scancel", on_cluster.run(id)["job_id"])
    assert_cancel_is_final(on_cluster, id)


def test_scancel_during_checkpoint_is_final(on_cluster):
    options = ["--on-term=save", "--save-needs=go", "--leave-with=75"]
    id = start_counter(on_cluster, *options, flags=[*SHORT, "--resumable"])
    on_cluster.await_log(id, "saving")
    run = on_cluster.run(id)
    on_cluster.command("scancel", run["job_id"])
    on_cluster.write(f"{run['dir']}/go", "")
    assert_cancel_is_final(on_cluster, id)


def test_scancel_just_before_the_requeue_is_final(on_cluster):
    on_cluster.wrap(
        "scontrol",
        """
        if [[ $1 == requeue ]]; then
            trap 'told=1' TERM
            scancel "$2"
            until [[ $told ]]; do sleep 0.05; done
            $REAL "$@" && touch ~/undone
        else
            exec $REAL "$@"
        fi
        """,
    )
    id = on_cluster.submit("--", "sh", "-c", "exit 75")
    wait_until((on_cluster.home / "undone").exists, "the requeue that undoes the scancel")
    assert_cancel_is_final(on_cluster, id)


def test_scancel_while_waiting_to_continue_is_final(on_cluster):
    id = on_cluster.submit("--notify", "echo $STINT_STATE >>~/told", "--", "sh", "-c", "exit 75")
    wait_until(lambda: causes(on_cluster.run(id)) == ["asked"], "the first attempt")
    wait_until(lambda: queued_jobs(on_cluster) == ["1 PENDING"], "the requeue")
    on_cluster.command("scancel", "1")
    assert on_cluster.finish(id)[0]["state"] == on_cluster.run(id)["state"] == "cancelled"
    assert (on_cluster.home / "told").read_text() == "cancelled\n"


@pytest.mark.parametrize("victim", [0, 1], ids=["batch_node", "other_node"])
@pytest.mark.slowest
def test_a_dead_node_is_replaced(on_cluster, victim):
    user = on_cluster
    id = start_counter(user, "--save-every=5", flags=["--nodes", "2"])
    user.await_log(id, "rank 1 saved")
    host = user.run(id)["attempts"][0]["hosts"][victim]
    user.cluster.kill_node(host)
    run = assert_ended(user, id, "completed", "node_failure", "exit")
    assert host not in run["attempts"][1]["hosts"]
    assert f"lost node {host}" in user.stint("show", id).stdout
    if victim:
        assert f"ExcNodeList={host}" in user.command("scontrol", "show", "job", "1").stdout


@pytest.mark.slowest
def test_the_controller_may_be_down_across_the_deadline(on_cluster):
    user = on_cluster
    id = start_counter(user, "--leave-with=75", flags=["--time", "1", "--warn", "25s"])
    run = user.run(id)
    user.cluster.stop_controller()
    assert user.run(id)["stale"]
    (attempt,) = run["attempts"]
    past_the_limit = f"[ $(date +%s) -gt {attempt['deadline'] + 12} ]"
    user.command("sh", "-c", f"until {past_the_limit}; do sleep 1; done")
    assert "rank 0 saved" in open(attempt["log"]).read()
    user.cluster.start_controller()
    assert_ended(user, id, "completed", "asked", "exit")


def test_one_array_element_continues_and_its_siblings_are_left_alone(on_cluster):
    user = on_cluster
    # The last element to start has the array's own job id, by which a requeue restarts all.
    script = """
        echo "start $role" >>~/starts
        case $role.$STINT_ATTEMPT in
        waits.*) until [ -e ~/continued ]; do sleep 0.2; done ;;
        continues.1) [ $SLURM_JOB_ID = $SLURM_ARRAY_JOB_ID ] && exit 75 ;;
        continues.2) touch ~/continued ;;
        esac
    """
    id = user.submit("role=done,waits,continues", "--", "sh", "-c", script)
    assert [causes(run) for run in user.finish(id)] == [["exit"], ["exit"], ["asked", "exit"]]
    assert user.states(id) == ["completed"] * 3
    assert len((user.home / "starts").read_text().splitlines()) == 4


@pytest.mark.parametrize("refusal", ["site", "no_requeue"])
def test_a_fresh_job_carries_on_where_requeueing_is_refused(on_cluster, refusal):
    user = on_cluster
    user.configure("")
    flags = ["--mem", "100M"] + (["--sbatch=--no-requeue"] if refusal == "no_requeue" else [])
    if refusal == "site":
        user.wrap(
            "scontrol", '[[ $1 != requeue ]] || { echo denied >&2; exit 1; }; exec $REAL "$@"'
        )
    script = 'echo "$PWD $STINT_RUN_ID"; [ $STINT_ATTEMPT = 3 ] || exit 75'
    id = user.submit("n=1,2", *flags, "--", "sh", "-c", script)
    for index in (1, 2):
        run = assert_ended(user, f"{id}.{index}", "completed", "asked", "asked", "exit")
        assert len({attempt["job_id"] for attempt in run["attempts"]}) == 3
        assert user.output(run["id"]).splitlines() == [f"{run['dir']} {run['id']}"] * 3
        assert user.json("ls", "--job", run["job_id"])[0]["id"] == run["id"]
    await_empty_queue(user)


@pytest.mark.heavy
def test_lightning_requeues_itself_and_gets_one_successor(on_cluster):
    user = add_programs(on_cluster, "lightning_requeue.py")
    id = user.submit("--time", "60", "--", frameworks() / "bin/python", "lightning_requeue.py")
    user.await_log(id, "step 3\n", timeout=400)
    user.command("scancel", "--batch", "--signal=USR1", "1")
    assert_ended(user, id, "completed", "requeued", "exit")
    first, second = map(int, re.findall(r"starting at step (\d+)", user.logs(id)))
    assert first == 0 and second >= 3
    await_empty_queue(user)
    assert "Restarts=1 " in user.command("scontrol", "show", "job", "1").stdout


def test_slurms_memory_kill_is_out_of_memory_and_not_a_cancel(start_cluster):
    user = start_cluster(
        JobAcctGatherType="jobacct_gather/linux",
        JobAcctGatherParams="OverMemoryKill",
        JobAcctGatherFrequency=1,
    )
    hog = "import time; held = b'x' * (400 << 20); time.sleep(900)"
    id = user.submit("--mem", "100M", "--", PYTHON, "-c", hog)
    assert_ended(user, id, "failed", "out_of_memory")
    assert f"stint resume {id}.1 --mem 200M" in user.stint("show", id).stdout


@pytest.mark.slowest
@pytest.mark.parametrize("second_rank", ["echo up; sleep 999", "exit"], ids=["at work", "finished"])
def test_the_term_that_follows_a_killed_task_elsewhere_is_no_cancel(on_cluster, second_rank):
    """Nor has the run completed, if that node's rank had finished and the other leaves with 0."""
    user = on_cluster
    script = f"""
        [ $STINT_ATTEMPT = 2 ] && exit
        [ $RANK = 0 ] || {{ {second_rank}; }}
        trap 'exit 0' TERM; echo up; sleep 999 & wait
    """
    teardown = "[ $STINT_ATTEMPT = 2 ] || { echo up; sleep 999; }"
    id = user.submit("-N2", "--retries=1", "--teardown", teardown, "--", "sh", "-c", script)
    user.await_log(id, "up\n", count=2)
    kill_inside(user, "n2", "internal-agent", signal.SIGKILL)
    assert_ended(user, id, "completed", "exit", "exit")
