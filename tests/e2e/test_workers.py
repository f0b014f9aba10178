"""Many runs in a few Slurm jobs, and in the job that the shell is in."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from support.counting import COUNTER, add_programs, assert_ended, causes, queued_jobs
from support.tools import frameworks
from support.waiting import wait_until
from support.workers import (
    HOLD,
    all_jobs,
    await_running,
    kill_inside,
    marking,
    marks,
    release,
)


def await_empty_queue(user):
    wait_until(lambda: not queued_jobs(user), "the queue to empty")


def attempt_files(user):
    return list(user.store.glob("runs/*/records/[0-9]*/attempt-*[0-9].jsonl"))


def assert_completed(user, id, count):
    runs = user.finish(id)
    assert [run["state"] for run in runs] == ["completed"] * count, user.stint("ls", id).stdout
    return runs


def test_a_few_jobs_carry_every_run_exactly_once(on_cluster):
    user = on_cluster
    id = user.submit("--workers=3", "--slots=2", "n=1..60", *marking(user, "echo out $n"))
    runs = assert_completed(user, id, 60)
    assert sorted(marks(user)) == list(range(1, 61))
    assert all(len(run["attempts"]) == 1 for run in runs)
    assert user.output(f"{id}.37") == "out 37\n"
    await_empty_queue(user)
    assert len(all_jobs(user)) == 3


def test_ls_and_show_tell_how_full_the_workers_were(on_cluster):
    user = on_cluster
    id = user.submit("--workers=1", "--slots=8", "n=1,2", "--", "sleep", "2")
    assert_completed(user, id, 2)
    await_empty_queue(user)
    (row,) = user.json("ls")
    assert row["workers"] == 1 and 0.1 < row["workers_full"] <= 0.25
    words = f"1 worker, {row['workers_full']:.0%} full"
    assert words in user.stint("ls", id).stderr
    assert words in user.stint("show", id).stdout


def test_submit_suggests_workers_for_many_short_runs(on_cluster):
    def suggests(*flags):
        return "--workers 8" in on_cluster.stint("submit", "--dry-run", *flags, "--", "true").stderr

    assert suggests("--time=5m", "n=1..50") and suggests("n=1..200")
    assert not suggests("--time=5m", "n=1..5") and not suggests("--time=9h", "n=1..200")
    assert not suggests("--workers=0", "n=1..200") and not suggests("--workers=2", "n=1..200")


def test_common_set_up_is_done_once_in_a_worker(anywhere):
    user = anywhere
    user.write("env/bin/python", "", executable=True)
    user.write("env/bin/activate", 'echo venv >>"$HOME/steps"')
    user.configure(
        """
        tasks:
          train:
            venv: env
            worker_setup: ['echo common >>"$HOME/steps"; export WHO=all; sleep 900 &']
            setup: ['echo own >>"$HOME/steps"; export WHICH=$n']
            params: {n: [1, 2, 3]}
            run: echo $WHO $WHICH ${VIRTUAL_ENV##*/}
        """
    )
    id = user.submit("train", "--workers=1", "--slots=3")
    assert_completed(user, id, 3)
    assert [user.output(f"{id}.{n}") for n in (1, 2, 3)] == [f"all {n} env\n" for n in (1, 2, 3)]
    steps = (user.home / "steps").read_text().split()
    times = 1 if user.cluster else 3
    assert [steps.count(step) for step in ("common", "own")] == [times, 3]


def test_common_set_up_that_fails_is_told_by_each_run(on_cluster):
    id = on_cluster.submit("--workers=1", "--worker-setup=exit 7", "--", "true")
    (run,) = on_cluster.finish(id)
    assert (run["state"], run["exit_code"]) == ("failed", 7)


def test_data_is_staged_once_in_a_worker_and_goes_with_it(on_cluster):
    user = on_cluster
    user.write(user.home / "set/a", "content")
    task = "scratch: /mnt, params: {n: [1, 2, 3]}, run: 'cat $STINT_DATA_SET/a'"
    user.configure(f"tasks: {{train: {{{task}, data: {{set: {{from: '{user.home}/set'}}}}}}}}")
    id = user.submit("train", "--workers=1")
    assert_completed(user, id, 3)
    copied = [re.search(r": (\S+) copied", user.logs(f"{id}.{n}"))[1] for n in (1, 2, 3)]
    assert copied[1] == copied[2] != copied[0] and user.output(f"{id}.3").strip() == "content"
    await_empty_queue(user)
    assert not list((user.cluster.folder / "disk-n1").rglob("a"))


@pytest.mark.heavy
def test_containers_run_in_workers(on_cluster, provide):
    user = on_cluster
    box = provide(user, "apptainer")
    program = ["--", "sh", "-c", "echo $n; [ ! -e /usr/bin/python3 ]"]
    id = user.submit("--workers=1", "--slots=2", f"--container={box.image}", "n=1..3", *program)
    assert_completed(user, id, 3)
    assert user.output(f"{id}.2") == "2\n"


def test_each_run_has_its_own_devices_and_sees_a_job_of_its_own_size(on_cluster):
    user = on_cluster
    show = "echo $CUDA_VISIBLE_DEVICES $SLURM_NTASKS $SLURM_CPUS_PER_TASK $SLURM_MEM_PER_NODE"
    flags = ["--workers=1", "--slots=2", "--gpus=1", "-c2", "--mem=100M"]
    id = user.submit(*flags, "n=1,2", *marking(user, f"{show}; {HOLD}"))
    await_running(user, id, 2)
    job = user.command("scontrol", "show", "job").stdout
    assert re.search(r"NumNodes=1 NumCPUs=4 ", job) and "MinMemoryNode=200M" in job
    release(user)
    assert_completed(user, id, 2)
    assert sorted(user.output(f"{id}.{n}") for n in (1, 2)) == ["0 1 2 100\n", "1 1 2 100\n"]


def test_slots_keep_to_cpus_of_their_own(on_cluster):
    user = on_cluster
    show = "grep Cpus_allowed_list /proc/self/status"
    id = user.submit("--workers=1", "--slots=2", "n=1,2", *marking(user, f"{show}; {HOLD}"))
    await_running(user, id, 2)
    release(user)
    assert_completed(user, id, 2)
    has_two = int(user.command("nproc").stdout) > 1
    assert (user.output(f"{id}.1") != user.output(f"{id}.2")) == has_two


@pytest.mark.parametrize("slots, shares", [([], 4), (["--slots=6"], 6)])
def test_runs_share_a_gpu(anywhere, slots, shares):
    user = anywhere
    if not user.cluster:
        user.env.update(CUDA_VISIBLE_DEVICES="0,1" if slots else "0", STINT_LOCAL_CPUS="16")
    program = marking(user, f"echo $CUDA_VISIBLE_DEVICES; {HOLD}")
    id = user.submit("--workers=1", *slots, "--gpus=0.25", "n=1..9", *program)
    await_running(user, id, shares)
    first = [user.output(f"{id}.{n}").strip() for n in range(1, shares + 1)]
    assert user.states(id).count("running") == shares
    assert sorted(first) == ["0"] * 4 + ["1"] * (shares - 4)
    release(user)
    assert_completed(user, id, 9)


def test_a_whole_gpu_waits_for_those_who_share_it(user):
    user.env["CUDA_VISIBLE_DEVICES"] = "0"
    shared = user.submit("--gpus=.5", "n=1", *marking(user, HOLD))
    await_running(user, shared, 1)
    whole = user.submit("--gpus=1", "--", "true")
    assert user.states(whole) == ["pending"]
    release(user)
    assert_completed(user, whole, 1)


def test_a_worker_uses_every_node_of_its_job(on_cluster):
    user = on_cluster
    program = marking(user, f"echo $(hostname) $CUDA_VISIBLE_DEVICES; {HOLD}")
    id = user.submit("--workers=1", "--slots=5", "--gpus=1", "n=1..8", *program)
    await_running(user, id, 5)
    running = [run["id"] for run in user.runs(id) if run["state"] == "running"]
    slots = {user.output(run) for run in running}
    assert len(slots) == 5 and {slot.split()[0] for slot in slots} == {"n1", "n2", "n3"}
    release(user)
    assert_completed(user, id, 8)
    assert len(all_jobs(user)) == 1


def test_runs_of_several_nodes_take_turns_in_a_worker(on_cluster):
    user = on_cluster
    program = ["--", "sh", "-c", "echo $n $RANK $WORLD_SIZE $(hostname)"]
    id = user.submit("--workers=1", "--nodes=2", "n=1..3", *program)
    assert_completed(user, id, 3)
    for n in (1, 2, 3):
        ranks = [user.output(f"{id}.{n}", f"--rank={rank}") for rank in (0, 1)]
        assert ranks == [f"{n} 0 2 n1\n", f"{n} 1 2 n2\n"]
    assert len(all_jobs(user)) == 1


def test_a_run_that_fails_hangs_or_is_cancelled_leaves_its_neighbours_alone(on_cluster):
    user = on_cluster
    script = f"case $n in 1) exit 3;; 2) sleep 900;; 3) kill -KILL 0;; esac; {HOLD}"
    id = user.submit("--workers=1", "--slots=5", "--stall=1h", "n=1..6", *marking(user, script))
    user.await_states(id, "failed", "running", "failed", "running", "running", "running")
    user.stint("cancel", f"{id}.2")
    user.await_states(f"{id}.2", "cancelled")
    release(user)
    runs = user.finish(id)
    assert [run["state"] for run in runs[3:]] == ["completed"] * 3
    assert runs[0]["exit_code"] == 3 and len(marks(user)) == 6
    assert len(all_jobs(user)) == 1


def test_a_worker_outlasts_the_notice_of_its_last_run(on_cluster):
    user = on_cluster
    user.finish(user.submit("--workers=1", '--notify=sleep 2; touch "$HOME/told"', "--", "true"))
    await_empty_queue(user)
    assert (user.home / "told").exists()


def test_each_run_has_its_own_time_limit(on_cluster):
    user = on_cluster
    program = marking(user, "[ $n = 2 ] || sleep 900")
    id = user.submit("--workers=1", "--time=2s", "--warn=0", "n=1,2", *program)
    assert [run["state"] for run in user.finish(id)] == ["timeout", "completed"]


def test_cancelling_the_submission_ends_its_workers(on_cluster):
    user = on_cluster
    id = user.submit("--workers=2", "n=1..5", *marking(user, HOLD))
    await_running(user, id, 2)
    user.stint("cancel", id)
    assert [run["state"] for run in user.finish(id)] == ["cancelled"] * 5
    await_empty_queue(user)
    assert len(all_jobs(user)) == 2 and len(marks(user)) == 2

    release(user)
    user.stint("resume", id)
    assert_completed(user, id, 5)


def test_a_worker_that_is_scancelled_is_not_replaced_and_its_run_goes_on(on_cluster):
    user = on_cluster
    script = f"trap 'exit 0' TERM; {HOLD}"
    id = user.submit("--workers=2", "n=1..4", *marking(user, script))
    await_running(user, id, 2)
    job = user.run(f"{id}.1")["job_id"]
    user.command("scancel", job)
    user.await_states(f"{id}.1", "pending")
    release(user)
    runs = assert_completed(user, id, 4)
    assert causes(runs[0]) == ["requeued", "exit"] and runs[0]["job_id"] != job
    assert len(all_jobs(user)) == 2


def test_runs_are_cancelled_with_their_last_worker(on_cluster):
    user = on_cluster
    id = user.submit("--workers=1", "n=1,2", *marking(user, HOLD))
    await_running(user, id, 1)
    user.command("scancel", "1")
    assert [run["state"] for run in user.finish(id)] == ["cancelled"] * 2
    assert "workers were cancelled" in user.run(f"{id}.2")["reason"]


def test_no_job_is_started_for_a_stage_that_is_blocked(on_cluster):
    user = on_cluster
    user.configure(
        f"""
        tasks:
          train: {{params: {{n: [1, 2, 3]}}, run: '{HOLD}; echo $n >model; [ $n != 3 ]'}}
          same: {{needs: train, time: 5m, run: 'cat "$STINT_NEEDS_TRAIN/model"'}}
          other: {{needs: same, gpus: 1, run: 'echo gpu $CUDA_VISIBLE_DEVICES'}}
        """
    )
    id = user.submit("other", "--workers=1", "--slots=3")
    user.await_states(id, *["running"] * 3, *["pending"] * 6)
    assert len(all_jobs(user)) == 1
    release(user)
    states = [run["state"] for run in user.finish(id)]
    assert states == ["completed", "completed", "failed"] + [
        *("completed", "completed", "blocked") * 2
    ]
    assert user.output(f"{id}.5") == "2\n" and user.output(f"{id}.7").startswith("gpu ")
    await_empty_queue(user)
    assert len(all_jobs(user)) == 2


def test_a_free_worker_takes_new_runs_and_no_job_is_added(on_cluster):
    user = on_cluster
    program = marking(user, f"[ $n != 1 ] || {{ {HOLD}; }}")
    id = user.submit("--workers=3", "--slots=4", "n=1", *program)
    await_running(user, id, 1)
    user.stint("extend", id, "n=2,3")
    user.await_states(id, "running", "completed", "completed")
    release(user)
    assert_completed(user, id, 3)
    assert len(all_jobs(user)) == 1

    user.stint("extend", id, "n=4")
    assert_completed(user, id, 4)
    assert sorted(marks(user)) == [1, 2, 3, 4]


def test_a_live_worker_takes_up_a_stopped_run_that_is_resumed(on_cluster):
    user = on_cluster
    script = f"""
        echo '{{"step": 1, "loss": '$n'}}' >>"$STINT_METRICS_FILE"
        [ $n$STINT_ATTEMPT != 21 ] || until [ -e "$STINT_STOP_FILE" ]; do sleep 0.1; done
        [ $n != 1 ] || {{ {HOLD}; }}
    """
    flags = ["--workers=1", "--slots=2", "--minimize=loss", "--early-stop=1"]
    id = user.submit(*flags, "n=1", *marking(user, script))
    wait_until(lambda: user.run(id)["metrics"], "the first run's metric")
    wait_until(lambda: list(user.store.glob("runs/*/records/study-*/*.json")), "its rung")
    user.stint("extend", id, "n=2")
    user.await_states(f"{id}.2", "stopped")
    user.stint("resume", f"{id}.2")
    user.await_states(f"{id}.2", "completed")
    assert len(all_jobs(user)) == 1


def test_nothing_of_the_submitter_stays_on_the_login_node(on_cluster):
    user = on_cluster
    id = user.submit("--workers=1", "n=1..3", *marking(user, HOLD))
    assert not [pid for pid in user.processes() if user.cluster.login.holds(pid)]
    release(user)
    assert_completed(user, id, 3)


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--workers=2", "--time=2h", "--worker-time=1h"], "can never finish in a worker of 1h"),
        (["--workers=2", "--worker-time=3d"], "a worker: 3d is longer than partition"),
        (["--workers=2", "--gpus=3"], "refused"),
        (["--gpus=0.5"], "share one only in workers"),
        (["--slots=2"], "add --workers"),
        (["--workers=1", "--gpus=1.5"], "a share of one such as 0.25"),
        (["--workers=1", "--gpus=0.5", "--nodes=2"], "several nodes cannot have a share"),
        (["-P", "allocation"], "this shell is in no Slurm job"),
    ],
)
def test_a_run_that_could_never_fit_is_refused(on_cluster, flags, message):
    assert message in on_cluster.refused("submit", *flags, "n=1,2", "--", "true")
    assert not queued_jobs(on_cluster)


def test_workers_that_can_start_nothing_are_given_up_with_the_cause(on_cluster):
    user = on_cluster
    user.wrap("sbatch", 'exec $REAL "${@/#--time=*/--time=2}"')
    id = user.submit("--workers=1", "--time=30m", "n=1,2", "--", "true")
    runs = user.finish(id)
    assert [run["state"] for run in runs] == ["failed"] * 2
    assert re.search(f"3 workers in a row .* run {id}.1 may take 30m", runs[0]["reason"])
    await_empty_queue(user)
    assert len(all_jobs(user)) == 3


def test_a_workers_time_is_enough_for_its_share_within_the_sites_limit(on_cluster):
    user = on_cluster
    for time, limit in (("10m", "00:52:00"), ("20h", "2-00:00:00")):
        flags = ["--workers=1", "--slots=2", f"--time={time}", "--sbatch=--hold"]
        user.submit(*flags, "n=1..10", "--", "true")
        assert f"TimeLimit={limit} " in user.command("scontrol", "show", "job").stdout


@pytest.mark.slow
@pytest.mark.slowest
def test_a_worker_that_runs_out_of_time_is_replaced(on_cluster):
    user = add_programs(on_cluster)
    flags = ["--workers=1", "--worker-time=1m", "--warn=42s", "--resumable"]
    id = user.submit(*flags, "--", *COUNTER, "--leave-with=0")
    run = assert_ended(user, id, "completed", "time_limit", "exit")
    assert len({attempt["job_id"] for attempt in run["attempts"]}) == 2


@pytest.mark.slow
def test_a_worker_starts_no_run_that_cannot_finish_in_its_time(on_cluster):
    user = on_cluster
    flags = ["--workers=1", "--worker-time=1m", "--time=48s"]
    id = user.submit(*flags, "n=1,2", *marking(user, "sleep 3"))
    runs = assert_completed(user, id, 2)
    assert [[attempt["job_id"] for attempt in run["attempts"]] for run in runs] == [["1"], ["2"]]


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["REQUEUE", "CANCEL"])
def test_preemption_is_no_failure_and_the_runs_go_on(start_cluster, mode):
    user = start_cluster(PreemptMode=mode)
    script = f"trap 'exit 0' TERM USR1; [ $STINT_ATTEMPT = 2 -o $n -gt 2 ] || {{ {HOLD}; }}"
    id = user.submit("--workers=1", "--slots=2", "n=1..4", *marking(user, script))
    await_running(user, id, 2)
    user.command("sbatch", "-p", "urgent", "-N3", "--exclusive", "-o", "/dev/null", "--wrap=true")
    runs = assert_completed(user, id, 4)
    assert [causes(run) for run in runs] == [["preempted", "exit"]] * 2 + [["exit"]] * 2
    await_empty_queue(user)


@pytest.mark.slow
@pytest.mark.slowest
@pytest.mark.parametrize("loss", ["node", "head"])
def test_a_lost_worker_is_replaced_and_its_run_goes_on(on_cluster, loss):
    user = on_cluster
    script = f"[ $STINT_ATTEMPT = 2 ] || {{ {HOLD}; }}"
    id = user.submit("--workers=2", "--exclusive", "n=1,2", *marking(user, script))
    await_running(user, id, 2)
    (host,) = user.run(f"{id}.1")["attempts"][0]["hosts"]
    if loss == "node":
        user.cluster.kill_node(host)
    else:
        kill_inside(user, host, "internal-worker", signal.SIGKILL)
    user.await_states(id, "completed", "running", timeout=300)
    release(user)
    assert_completed(user, id, 2)
    assert sorted(marks(user)) == [1, 1, 2]


@pytest.mark.parametrize("depth", [2, 3], ids=["supervisor", "agent"])
def test_a_run_whose_own_process_is_killed_starts_again(on_cluster, depth):
    user = on_cluster
    above = "p=$$; for _ in $(seq %d); do p=$(cut -d' ' -f4 /proc/$p/stat); done" % (4 - depth)
    script = f"[ $n$STINT_ATTEMPT != 11 ] || {{ {above}; kill -KILL $p; sleep 900; }}"
    id = user.submit("--workers=1", "--slots=2", "n=1..3", *marking(user, script))
    assert_completed(user, id, 3)
    assert sorted(marks(user)) == [1, 1, 2, 3] and len(all_jobs(user)) == 1


@pytest.mark.slow
def test_a_site_that_takes_one_job_still_gets_through(start_cluster):
    user = start_cluster(accounting=True, AccountingStorageEnforce="limits")
    user.cluster.admin("sacctmgr", "-i", "modify", "user", "researcher", "set", "MaxSubmitJobs=1")
    flags = ["--workers=3", "--worker-time=1m", "--time=48s"]
    sent = user.stint("submit", *flags, "n=1,2", *marking(user, "sleep 3"))
    assert "1 worker will have to do for now" in sent.stderr
    assert_completed(user, int(sent.stdout), 2)


@pytest.mark.heavy
def test_lightnings_requeue_moves_only_its_own_run(on_cluster):
    user = add_programs(on_cluster, "lightning_requeue.py")
    train = f"echo pid $$; exec {frameworks()}/bin/python lightning_requeue.py"
    script = f"if [ $n = 1 ]; then {train}; else {HOLD}; fi"
    id = user.submit("--workers=1", "--slots=2", "n=1,2", *marking(user, script))
    user.await_log(f"{id}.1", "step 3\n", timeout=400)
    user.cluster.hosts["n1"].root("kill", "-USR1", re.search(r"pid (\d+)", user.logs(f"{id}.1"))[1])
    user.await_states(id, "completed", "running", timeout=400)
    first, second = map(int, re.findall(r"starting at step (\d+)", user.logs(f"{id}.1")))
    assert first == 0 and second >= 3
    release(user)
    assert [len(run["attempts"]) for run in assert_completed(user, id, 2)] == [2, 1]
    assert "Restarts=0 " in user.command("scontrol", "show", "job").stdout


def test_a_programs_requeue_is_its_own_and_other_calls_reach_slurm(on_cluster):
    user = on_cluster
    script = """
        scontrol show job $SLURM_JOB_ID | grep -o JobState=RUNNING
        [ -n "$SLURM_RESTART_COUNT" ] || { scontrol requeue $SLURM_JOB_ID; sleep 900; }
    """
    id = user.submit("--workers=1", "--", "sh", "-c", script)
    (run,) = assert_completed(user, id, 1)
    assert causes(run) == ["asked", "exit"] and user.output(id).count("JobState=RUNNING") == 2
    assert "Restarts=0 " in user.command("scontrol", "show", "job").stdout


def test_the_shells_own_job_carries_the_runs(on_cluster):
    user = on_cluster
    user.write("where.sh", 'echo "$(hostname) $CUDA_VISIBLE_DEVICES"; sleep 2')
    inside = """
        stint run -P allocation --gpus 1 n=1..4 -- sh where.sh &&
        stint run -P allocation --nodes 2 -- hostname && ! stint run -P allocation --nodes 3 -- true
    """
    done = user.command("salloc", "-N2", "-c2", "--gpus-per-node=2", "sh", "-c", inside)
    assert "this run needs 3 nodes, but job 1 has 2" in done.stderr
    slots = sorted(user.output(f"1.{n}") for n in range(1, 5))
    assert slots == ["n1 0\n", "n1 1\n", "n2 0\n", "n2 1\n"]
    assert [user.output(2, f"--rank={rank}") for rank in (0, 1)] == ["n1\n", "n2\n"]
    assert len(all_jobs(user)) == 1


def test_cancel_in_an_allocation_leaves_the_job(on_cluster):
    user = on_cluster
    inside = """
        id=$(stint submit -P allocation n=1..3 -- sleep 900)
        until stint ls $id | grep -q running; do sleep 0.1; done
        stint cancel $id; stint wait $id; srun echo still here
    """
    assert user.command("salloc", "sh", "-c", inside).stdout.endswith("still here\n")
    assert user.states(1) == ["cancelled"] * 3


@pytest.mark.guest
def test_three_nfs_clients_take_each_run_once(on_cluster, request):
    """An emulated guest gets through about two runs a second, so `--long` takes 45 minutes."""
    user = on_cluster
    count = 5000 if request.config.getoption("--long") else 100
    flags = ["--workers=3", "--exclusive", "--no-snapshot", f"n=1..{count}"]
    id = user.submit(*flags, *marking(user, ":"))
    runs = user.json("wait", id, timeout=10 * count)
    assert {(run["state"], len(run["attempts"])) for run in runs} == {("completed", 1)}
    assert sorted(marks(user)) == list(range(1, count + 1))
    assert len({run["attempts"][0]["hosts"][0] for run in runs}) == 3


@pytest.mark.parametrize("then", ["resume", "extend"])
@pytest.mark.parametrize("how", ["gc", "purge"])
def test_a_run_that_has_ended_never_starts_again_when_its_files_are_gone(on_cluster, how, then):
    user = on_cluster
    script = '[ $n != 4 ] || [ -e "$HOME/go" ]'
    id = user.submit("--workers=1", "--slots=2", "n=1..4", *marking(user, script))
    assert [run["state"] for run in user.finish(id)] == ["completed"] * 3 + ["failed"]
    await_empty_queue(user)
    if how == "gc":
        user.stint("gc", id, "--state=completed")
    else:
        shutil.rmtree(user.store / "runs")
    release(user)
    user.stint(then, id, *(["n=5"] if then == "extend" else []))
    user.finish(id)
    await_empty_queue(user)
    assert sorted(marks(user)) == [1, 2, 3, 4, 5 if then == "extend" else 4]


def test_a_purge_before_anyone_has_looked_loses_no_end_of_a_job_for_one_run(on_cluster):
    user = on_cluster
    id = user.submit("n=1,2", *marking(user, "[ $n = 1 ]"))
    await_empty_queue(user)
    shutil.rmtree(user.store / "runs")
    assert [run["reason"] for run in user.runs(id)][1].startswith("exited 1")
    assert not list(user.store.glob("submissions/*/*/ends/*"))
    user.stint("resume", id)
    assert [run["state"] for run in user.finish(id)] == ["completed", "failed"]
    assert sorted(marks(user)) == [1, 2, 2]


def test_runs_that_were_cancelled_with_their_worker_stay_so_when_another_is_resumed(on_cluster):
    user = on_cluster
    id = user.submit("--workers=1", "n=1..3", *marking(user, HOLD))
    await_running(user, id, 1)
    user.command("scancel", "1")
    user.await_states(id, *["cancelled"] * 3)
    release(user)
    user.stint("resume", f"{id}.3")
    user.await_states(f"{id}.3", "completed")
    await_empty_queue(user)
    assert user.states(id) == ["cancelled", "cancelled", "completed"]
    assert sorted(marks(user)) == [1, 3]


def test_work_that_is_done_is_not_repeated_when_its_supervisor_dies_before_saying_so(on_cluster):
    user = on_cluster
    script = "kill -STOP $(cut -d' ' -f4 /proc/$PPID/stat)"
    id = user.submit("--workers=1", "n=1", *marking(user, script))
    wait_until(
        lambda: any('"exit_code":0' in path.read_text() for path in attempt_files(user)),
        "the program's exit to be on record",
    )
    (stopped,) = [p for p in user.processes() if ") T " in Path(f"/proc/{p}/stat").read_text()]
    os.kill(stopped, signal.SIGKILL)
    (run,) = assert_completed(user, id, 1)
    assert marks(user) == [1] and causes(run) == ["exit"]


@pytest.mark.parametrize("deleted", ["records/1", ""], ids=["its records", "everything"])
def test_a_live_run_whose_records_are_deleted_does_not_start_a_second_time(on_cluster, deleted):
    user = on_cluster
    script = f'if [ $n = 1 ]; then {HOLD}; else until [ -e "$HOME/on" ]; do sleep 0.2; done; fi'
    id = user.submit("--workers=2", "n=1,2", *marking(user, script))
    await_running(user, id, 2)
    (root,) = user.store.glob("runs/*")
    shutil.rmtree(root / deleted)
    user.write(user.home / "on", "")
    wait_until(lambda: len(queued_jobs(user)) == 1 or len(marks(user)) > 2, "a worker to leave")
    release(user)
    await_empty_queue(user)
    assert sorted(marks(user)) == [1, 2] and user.states(id) == ["completed"] * 2


def test_a_worker_leaves_when_its_runs_are_cancelled_during_its_set_up(on_cluster):
    user = on_cluster
    setup = '--worker-setup=: >"$HOME/set"; sleep 900'
    id = user.submit("--workers=1", setup, "n=1,2", "--", "true")
    wait_until((user.home / "set").exists, "the set-up to begin")
    for run in (1, 2):
        user.stint("cancel", f"{id}.{run}")
    await_empty_queue(user)
    assert len(all_jobs(user)) == 1


@pytest.mark.parametrize("where", ["own job", "worker", "allocation"])
def test_usr1_for_the_batch_process_warns_only_programs_that_can_hear_it(on_cluster, where):
    user = on_cluster
    script = f"[ $n = 1 ] || trap 'exit 75' USR1; : >~/set-$n; [ $STINT_ATTEMPT = 2 ] || {HOLD}"
    words = ["n=1,2", *marking(user, script)]
    if where == "allocation":
        user.start("salloc", "-c2", "stint", "run", "-P", "allocation", *words)
    else:
        user.submit(*(["--workers=1", "--slots=2"] if where == "worker" else []), *words)
    wait_until(lambda: len(list(user.home.glob("set-*"))) == 2, "both programs to start")
    if where == "allocation":
        kill_inside(user, "login", "internal-worker", signal.SIGUSR1)
    else:
        user.command("scancel", "--batch", "--signal=USR1", *{r["job_id"] for r in user.runs(1)})
    wait_until(lambda: causes(user.run("1.2"))[0], "the run that has a handler to leave")
    wait_until(lambda: list(user.store.glob("runs/*/records/1/attempt-1.stop")), "the stop file")
    release(user)
    runs = assert_completed(user, 1, 2)
    assert [causes(run) for run in runs] == [["exit"], ["asked", "exit"]]
