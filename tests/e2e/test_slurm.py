"""What Slurm is asked for, and what stint makes of its answers."""

import json
import re
import shutil
from pathlib import Path

import pytest
from support.counting import queued_jobs
from support.waiting import wait_until

HOLD = ["--", "sh", "-c", "echo up; until [ -e ~/go ]; do sleep 0.2; done"]


def job_fields(user, job):
    line = user.command("scontrol", "--oneliner", "show", "job", job).stdout
    return dict(re.findall(r"(\S+?)=(\S*)", line))


def test_settings_reach_slurm_with_sbatchs_meanings(on_cluster):
    user = on_cluster
    flags = "-J big -N2 --nproc-per-node gpu --gpus 4 -c 3 --mem 1.5G -t 1d90s -x n1 -p batch"
    script = 'echo "$SLURM_CPUS_ON_NODE $OMP_NUM_THREADS $STINT_GPUS $CUDA_VISIBLE_DEVICES"'
    user.stint("run", *flags.split(), "--sbatch=--comment=mine", "--", "sh", "-c", script)
    fields = job_fields(user, 1)
    expected = {"JobName": "big", "NumNodes": "2", "NumTasks": "4", "CPUs/Task": "3"}
    expected |= {"MinMemoryNode": "1.50G", "TimeLimit": "1-00:02:00", "NodeList": "n[2-3]"}
    assert {key: fields[key] for key in expected} == expected
    assert fields["Comment"] == "mine"
    assert user.output(1, "--rank", "3") == "6 3 2 0,1\n"
    header = user.logs(1).splitlines()[0]
    assert re.search(
        r"\d\d:\d\d:\d\d \| hosts n\[2-3\] \| node 0 \| GPUs 0,1 \| job 1 \| partition batch",
        header,
    )
    assert "--cpus-per-task=3" in user.stint("show", 1).stdout


def test_a_sweep_is_split_at_max_array_size(start_cluster):
    user = start_cluster(MaxArraySize=4)
    id = user.submit("n=1..9", "--", "sh", "-c", "echo $n")
    runs = user.finish(id)
    assert [user.output(run["id"]) for run in runs] == [f"{n}\n" for n in range(1, 10)]
    assert [run["job_id"].partition("_")[2] for run in runs] == [*"123123123"]
    assert user.json("ls", "--job", runs[5]["job_id"]) == [runs[5]]


def test_2500_runs_go_as_three_arrays(on_cluster):
    id = on_cluster.submit("n=1..2500", "--sbatch=--hold", "--", "true")
    assert len(queued_jobs(on_cluster)) == 2500
    assert on_cluster.stint("show", id).stdout.count("--array=1-1000 ") == 2
    assert on_cluster.json("ls")[0]["counts"]["pending"] == 2500
    on_cluster.stint("cancel", id)
    assert not queued_jobs(on_cluster)


def test_listed_jobs_share_an_array_only_with_equal_resources_and_name(on_cluster):
    jobs = [{"job_name": "a"}, {"job_name": "b"}, {"job_name": "a"}, {"job_name": "a", "mem": "1G"}]
    lines = "".join(json.dumps({"run": "echo $SLURM_JOB_NAME", **job}) + "\n" for job in jobs)
    runs = on_cluster.finish(on_cluster.submit("--commands", "-", input=lines))
    arrays = [run["job_id"].split("_")[0] for run in runs]
    assert arrays[0] == arrays[2] and len(set(arrays)) == 3
    assert [on_cluster.output(run["id"]) for run in runs] == ["a\n", "b\n", "a\n", "a\n"]


def test_max_parallel_holds_across_arrays(start_cluster):
    user = start_cluster(MaxArraySize=3)
    script = "echo + >>~/turns; sleep 1; echo - >>~/turns"
    user.stint("run", "n=1..8", "--max-parallel", "2", "--", "sh", "-c", script)
    turns = (user.home / "turns").read_text().split()
    assert max(2 * turns[:at].count("+") - at for at in range(17)) <= 2 and len(turns) == 16


def test_mail_comes_for_each_run_with_a_warning_for_many(on_cluster):
    user = on_cluster
    user.stint("run", "n=1..3", "--mail-type", "end", "--", "true")
    wait_until(lambda: len(user.cluster.mails()) == 3, "three mails")
    large = user.stint("submit", "--dry-run", "n=1..50", "--mail-type", "END", "--", "true")
    assert "mail comes for each of the 50 runs" in large.stderr


@pytest.mark.parametrize(
    "flags, message",
    [
        ("-t 3d", "3d is longer than partition 'batch' allows (2d); use --time 2d --resumable"),
        ("-N 4", "partition 'batch' can give it 3"),
        ("-N 2 -x n[1-2]", "can give it 1"),
        ("-p nope", "no partition 'nope'; it has batch, urgent"),
        ("--gpus-per-node 3", "node configuration is not available"),
        ("--mem 1T", "Memory specification can not be satisfied"),
        ("-C nothing", "Invalid feature"),
        ("--sbatch=--no-such-option", "unrecognized option"),
        ("--runs-dir /proc/nowhere", "/proc/nowhere"),
    ],
)
def test_a_request_that_can_never_start_is_refused_at_once(on_cluster, flags, message):
    assert message in on_cluster.refused("submit", *flags.split(), "--", "true")
    assert not queued_jobs(on_cluster)


def test_one_impossible_job_in_a_list_submits_nothing(on_cluster):
    lines = '{"run": "sleep 99"}\n{"run": "sleep 99", "gpus_per_node": 9}\n'
    on_cluster.refused("submit", "--commands", "-", input=lines)
    assert not queued_jobs(on_cluster)


def test_drained_nodes_are_no_reason_to_refuse(on_cluster):
    on_cluster.cluster.admin("scontrol", "update", "node=n[1-3]", "state=drain", "reason=work")
    id = on_cluster.submit("--commands", "-", input='true\n{"run": "true", "mem": "1G"}\n')
    assert on_cluster.states(id) == ["pending"] * 2


def test_cached_limits_never_refuse_what_is_allowed_now(on_cluster):
    on_cluster.refused("submit", "-t", "3d", "--", "true")
    on_cluster.cluster.admin("scontrol", "update", "PartitionName=batch", "MaxTime=5-0")
    on_cluster.stint("run", "-t", "3d", "--", "true")


def test_submitting_from_inside_a_job_leaks_nothing_of_it(on_cluster):
    user = on_cluster
    report = (
        'echo "${SLURM_MEM_PER_NODE-}|${SLURM_ARRAY_TASK_ID-}|${RANK-}|$STINT_GPUS|$SLURM_CONF"'
    )
    inner = ["stint", "submit", "--mem-per-cpu", "50M", "--", "sh", "-c", report]
    outer = ["n=1,2", "--max-parallel=1", "--mem=1G", "--gpus=1", "-c2", "--nproc-per-node=1"]
    user.stint("run", *outer, "--", *inner)
    user.stint("wait", 2, 3)
    assert user.output(2) == f"|||0|{user.cluster.conf}\n"


@pytest.mark.slow
def test_state_is_right_without_accounting_after_slurm_forgets(start_cluster):
    user = start_cluster(MinJobAge=2)
    id = user.submit("code=0,7", "--", "sh", "-c", "exit $code")
    wait_until(lambda: not user.command("squeue", "-h", "-t", "all").stdout, "the purge", 200)
    assert [(run["state"], run["exit_code"]) for run in user.runs(id)] == [
        ("completed", 0),
        ("failed", 7),
    ]


@pytest.mark.slow
def test_accounting_tells_what_became_of_a_forgotten_job(start_cluster):
    user = start_cluster(accounting=True, MinJobAge=2)
    id = user.submit("--sbatch=--hold", "--", "true")
    user.command("scancel", "1")
    wait_until(lambda: not user.command("squeue", "-h", "-t", "all").stdout, "the purge", 200)
    assert user.states(id) == ["cancelled"]


def test_a_failed_query_means_stale_and_never_finished(on_cluster):
    user = on_cluster
    id = user.submit(*HOLD)
    user.await_states(id, "running")
    user.wrap("squeue", "echo 'Unable to contact slurm controller' >&2; exit 1")
    assert (user.run(id)["state"], user.run(id)["stale"]) == ("running", True)
    assert "running (stale)" in user.stint("ls").stdout
    user.stint("resume", id, status=125)
    user.write(user.home / "go", "")
    user.stint("wait", id)


def test_one_query_serves_a_whole_listing(on_cluster):
    user = on_cluster
    for _ in range(3):
        user.submit("n=1,2", "--sbatch=--hold", "--", "true")
    for program in ("squeue", "scontrol", "sacct"):
        user.wrap(program, f'echo {program} >>~/calls; exec $REAL "$@"')
    user.stint("ls", env={"SQUEUE_PARTITION": "urgent"})
    assert (user.home / "calls").read_text() == "squeue\n"
    assert "held" in user.runs(1)[0]["reason"]


def test_a_record_that_shows_up_late_gives_the_true_result(on_cluster):
    user = on_cluster
    id = user.submit("--", "sh", "-c", "exit 5")
    wait_until(lambda: not queued_jobs(user), "the job to end")
    (records,) = user.store.glob("runs/*/records/1")
    hidden = shutil.move(records, user.home)
    for copy in (records.parent / "taken", *user.store.glob("**/ends")):
        shutil.rmtree(copy)
    assert user.states(id) == ["pending"]
    user.wrap("squeue", "true")
    assert user.states(id) == ["lost"]
    with user.start("stint", "wait", id) as waiter:
        shutil.move(hidden, records)
        assert waiter.wait() == 5


def test_a_run_of_another_cluster_is_stale_and_left_alone(on_cluster):
    user = on_cluster
    id = user.submit("--sbatch=--hold", "--", "true")
    (journal,) = user.store.glob("submissions/*/1/journal-1.jsonl")
    journal.write_text(journal.read_text().replace('"testbed"', '"elsewhere"'))
    assert user.run(id)["stale"]
    user.stint("cancel", id)
    assert queued_jobs(user) == ["1 PENDING"]
    user.command("scontrol", "release", "1")
    wait_until(lambda: not queued_jobs(user), "the job to read the cancel")
    assert (user.run(id)["state"], user.run(id)["attempts"]) == ("cancelled", [])


def test_cancelling_some_runs_leaves_the_others(on_cluster):
    user = on_cluster
    id = user.submit("n=1..5", "--max-parallel=2", *HOLD)
    user.await_states(id, "running", "running", "pending", "pending", "pending")
    user.command("scancel", "1_5")
    user.stint("cancel", f"{id}.1,4")
    user.write(user.home / "go", "")
    expected = ["cancelled", "completed", "completed", "cancelled", "cancelled"]
    assert [run["state"] for run in user.finish(id)] == expected


def test_resume_takes_new_resources_and_keeps_the_folder(on_cluster):
    user = on_cluster
    user.configure("")
    script = "echo $SLURM_MEM_PER_NODE >>seen; [ $SLURM_MEM_PER_NODE = 200 ]"
    id = user.submit("--mem=100M", "--", "sh", "-c", script)
    user.finish(id)
    user.stint("resume", id, "--mem=200M")
    assert Path(user.finish(id)[0]["dir"], "seen").read_text() == "100\n200\n"


def test_jobs_need_only_read_the_home_and_not_the_installed_binary(on_cluster):
    user = on_cluster
    user.configure("")
    scratch = user.write(user.folder / "100% scratch/x", "").parent
    for name in ("n1", "n2", "n3"):
        user.cluster.hosts[name].root("mount", "--bind", "-o", "ro", user.home, user.home)
        user.cluster.hosts[name].root("mount", "-t", "tmpfs", "none", user.bin)
    user.stint("run", "--runs-dir", scratch, "--", "touch", "result")
    assert Path(user.run(1)["dir"], "result").exists()


def test_a_runs_dir_that_the_nodes_cannot_see_is_a_failure_with_its_cause(on_cluster):
    user = on_cluster
    scratch = user.write(user.folder / "login only/x", "").parent
    for name in ("n1", "n2", "n3"):
        user.cluster.hosts[name].root("mount", "-t", "tmpfs", "-o", "mode=755", "none", scratch)
    assert "runs_dir" in user.stint("run", "--runs-dir", scratch, "--", "true", status=1).stderr


def test_one_step_takes_the_whole_job_and_the_job_exits_as_the_program_did(on_cluster):
    user = on_cluster
    user.wrap("srun", 'echo "$*" >>~/steps; exec $REAL "$@"')
    user.stint("run", "--nproc-per-node=2", "-c3", "--", "sh", "-c", "exit 42", status=42)
    (step,) = (user.home / "steps").read_text().splitlines()
    assert "--cpus-per-task" not in step and "--overlap" not in step
    wait_until(lambda: not queued_jobs(user), "the job to end")
    assert "ExitCode=42:0" in user.command("scontrol", "show", "job", "1").stdout


def test_a_job_that_has_got_the_id_of_a_vanished_one_is_left_alone(on_cluster):
    user = on_cluster
    id = user.submit("--sbatch=--hold", "--", "true")
    user.command("scontrol", "update", "JobId=1", "Comment=replaced")
    assert user.states(id) == ["pending"]
    user.cluster.stop_controller()
    for path in user.cluster.folder.glob("state/job_state*"):
        path.unlink()
    user.cluster.start_controller()
    user.command("sbatch", "--hold", "--wrap=true")
    assert user.states(id) == ["lost"]
    user.stint("cancel", id)
    assert queued_jobs(user) == ["1 PENDING"]


def test_a_cancel_sends_one_term_and_is_named_as_stints(anywhere):
    count_terms = """if 1:
        import os, select, signal, time
        reader, writer = os.pipe2(os.O_NONBLOCK)
        signal.signal(signal.SIGTERM, lambda *_: None)
        signal.set_wakeup_fd(writer)
        print("up")
        select.select([reader], [], [])
        time.sleep(1)
        print("terms", len(os.read(reader, 9)))
    """
    id = anywhere.submit("--", "python3", "-c", count_terms)
    anywhere.await_log(id, "up\n")
    anywhere.stint("cancel", id)
    assert anywhere.finish(id)[0]["reason"] == "cancelled with stint cancel"
    assert "terms 1\n" in anywhere.output(id)
