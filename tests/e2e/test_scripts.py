"""Existing sbatch scripts: what they see, and how they end."""

import re

import pytest
from support.counting import assert_ended, causes, queued_jobs
from support.waiting import wait_until


def script(user, header, body, name="job.sbatch", interpreter="/bin/bash"):
    directives = "".join(f"#SBATCH {line}\n" for line in header)
    user.write(name, f"#!{interpreter}\n{directives}{body}\n".encode())
    return name


def test_a_script_runs_in_place_with_its_own_arguments(anywhere):
    user = anywhere
    user.configure("defaults: {nproc_per_node: 2, env: {GREETING: hello}}")
    body = 'printf "<%s>" "$@"; echo; echo "$PWD $SLURM_SUBMIT_DIR $SLURM_JOB_NAME $GREETING$RANK"'
    words = ["a b", "--help", "", "x=1", "--", "$HOME;\n"]
    out = user.stint("run", script(user, [], body), *words).stdout
    assert out == "".join(f"<{word}>" for word in words) + (
        f"\n{user.project} {user.project} job.sbatch hello\n"
    )


def test_a_task_beats_a_file_of_its_name(user):
    user.configure("tasks: {job: echo task}")
    script(user, [], "echo file", name="job")
    assert user.stint("run", "job").stdout == "task\n"
    assert user.stint("run", "./job").stdout == "file\n"


def test_rerun_and_diff_know_the_script_as_it_was(anywhere):
    user = anywhere
    user.stint("run", script(user, ["-t 10"], 'echo "old $1"'), "first")
    assert user.stint("diff", 1).stdout == ""
    script(user, ["-t 20"], 'echo "new $1"')
    assert user.stint("rerun", 1, "--wait", "--", "second").stdout == "old second\n"
    changes = user.stint("diff", 1).stdout
    assert "time: 10 -> 20" in changes and '-echo "old $1"\n' in changes


@pytest.mark.parametrize(
    "interpreter, body",
    [
        ("/bin/sh -e", "srun --cpu-bind none sh -c 'echo task $SLURM_PROCID'"),
        (
            "/usr/bin/env python3",
            "import os; os.execlp('srun', 'srun', 'sh', '-c', 'echo task $SLURM_PROCID')",
        ),
    ],
)
def test_its_own_srun_works_whatever_its_interpreter(anywhere, interpreter, body):
    name = script(anywhere, ["-N 2 --ntasks-per-node=2"], body, interpreter=interpreter)
    tasks = sorted(anywhere.stint("run", name).stdout.splitlines())
    assert tasks == [f"task {n}" for n in range(4 if anywhere.cluster else 2)]
    assert "task 1" in anywhere.logs(1)


def test_a_failing_step_gives_its_status(anywhere):
    anywhere.stint("run", script(anywhere, [], "srun sh -c 'exit 42'"), status=42)


def test_its_array_becomes_runs_with_their_own_numbers(anywhere):
    user = anywhere
    body = """
        echo $SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT/$SLURM_ARRAY_TASK_MAX
        [ $SLURM_ARRAY_TASK_ID != 7 ] || [ -e mended ]
    """
    id = user.submit(script(user, ["--array=20,3-11:4%1", "-o logs/%x-%3a.out"], body))
    runs = user.finish(id)
    assert [run["state"] for run in runs] == ["completed", "failed", "completed", "completed"]
    user.write("mended", "")
    user.stint("resume", id)
    user.stint("wait", id)
    for run, number in zip(runs, (3, 7, 11, 20)):
        expected = f"{number}/4/20\n" * (2 if number == 7 else 1)
        assert run["params"] == {"SLURM_ARRAY_TASK_ID": str(number)}
        assert user.output(run["id"]) == expected
        assert (user.project / f"logs/job.sbatch-{number:03}.out").read_text() == expected
        if user.cluster:
            assert run["job_id"] == f"1_{number}"
            assert user.json("ls", "--job", run["job_id"])[0]["id"] == run["id"]
    assert user.stint("rerun", f"{id}.3", "--wait").stdout == "11/4/20\n"


def test_a_sweep_multiplies_its_array(anywhere):
    name = script(anywhere, [], 'echo "$lr $1 $SLURM_ARRAY_TASK_ID"')
    id = anywhere.submit("lr=a,b", "--array", "1-2", name, "{lr}")
    outputs = sorted(anywhere.output(run["id"]) for run in anywhere.finish(id))
    assert outputs == ["a a 1\n", "a a 2\n", "b b 1\n", "b b 2\n"]


def test_waiting_elements_of_a_stepped_array_are_pending(on_cluster):
    id = on_cluster.submit(script(on_cluster, ["--array=0-40:4 --hold"], "true"))
    assert on_cluster.states(id) == ["pending"] * 11
    on_cluster.stint("cancel", f"{id}.2")
    assert "1_4 PENDING" not in queued_jobs(on_cluster) and len(queued_jobs(on_cluster)) == 10


def test_its_output_files_appear_and_keep_every_attempt(anywhere):
    user = anywhere
    user.write("work/words", "typed\n")
    header = ["-D work -i words", "--output=a/b/%x.out", "--err %x/e.txt", "-J named"]
    body = 'cat; echo "$PWD" >&2; [ $STINT_ATTEMPT = 2 ] || exit 75'
    user.write("work/a/b/named.out", "from before\n")
    assert_ended(user, user.submit(script(user, header, body)), "completed", "asked", "exit")
    assert (user.project / "work/a/b/named.out").read_text() == "typed\n" * 2
    assert (user.project / "work/named/e.txt").read_text() == f"{user.project}/work\n" * 2


def test_it_finds_itself_in_scontrol(anywhere):
    body = (
        """scontrol show job $SLURM_JOB_ID | sed -n 's/ *Command=//p' >command; echo "${0##*/}" """
    )
    name = script(anywhere, [], body, name="my.job.sh")
    assert anywhere.stint("run", name).stdout == "my.job.sh\n"
    command = (anywhere.project / "command").read_text().strip()
    assert command.endswith("/my.job.sh")
    assert open(command).read() == (anywhere.project / name).read_text()


LISTENERS = """
    trap 'echo batch heard; touch ~/heard' USR1
    srun bash -c 'trap "echo step heard; touch ~/heard" USR1; echo up
        until [ -e ~/heard ]; do sleep 0.1; done; sleep 1' &
    while kill -0 $! 2>/dev/null; do wait; done
    [ $STINT_ATTEMPT = 2 ]
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "header, flags, heard",
    [
        (["--signal=B:USR1@42"], [], ["batch"]),
        (["--signal=SIGUSR1@42"], [], ["step"]),
        ([], ["--warn=42s"], ["batch"]),
    ],
    ids=["batch", "steps", "asked_for"],
)
def test_its_signal_means_what_it_meant(anywhere, header, flags, heard):
    id = anywhere.submit(*flags, script(anywhere, ["-t 1", *header], LISTENERS))
    assert "after the warning" in assert_ended(anywhere, id, "failed", "exit")["reason"]
    assert re.findall(r"(\w+) heard", anywhere.logs(id)) == heard


@pytest.mark.slow
def test_a_slow_scancel_holds_up_no_output_and_its_warning_still_counts(on_cluster):
    on_cluster.wrap("scancel", '$REAL "$@" && until [ -e ~/printed ]; do sleep 0.1; done')
    body = """
        srun bash -c 'trap "exit 0" USR1; while :; do sleep 0.1; done'
        seq 200000; touch ~/printed
    """
    id = on_cluster.submit(script(on_cluster, ["-t 1", "--signal=USR1@42"], body))
    assert_ended(on_cluster, id, "timeout", "time_limit")
    assert "sent USR1" in on_cluster.logs(id)


def test_with_no_signal_of_its_own_it_gets_none(user):
    user.configure("defaults: {warn: 2s}")
    body = "trap 'echo heard' USR1; [ $STINT_ATTEMPT = 2 ] || { sleep 900 & wait; wait; }"
    id = user.submit("--time=3s", "--resumable", script(user, [], body))
    assert_ended(user, id, "completed", "time_limit", "exit")
    assert "heard" not in user.logs(id)


def test_scancel_batch_signal_reaches_the_script(on_cluster):
    body = "trap 'exit 9' HUP; echo up; sleep 900 & wait"
    id = on_cluster.submit(script(on_cluster, [], body))
    on_cluster.await_log(id, "up\n")
    on_cluster.command("scancel", "--batch", "--signal=HUP", "1")
    on_cluster.stint("wait", id, status=9)


@pytest.mark.slow
@pytest.mark.parametrize("option", ["--requeue", "--no-requeue"])
def test_preemption_honours_no_requeue(on_cluster, option):
    user = on_cluster
    body = "echo up; [ $STINT_ATTEMPT = 2 ] || srun sleep 900; exit 0"
    id = user.submit(script(user, [option], body))
    user.await_log(id, "up\n")
    user.command("sbatch", "-p", "urgent", "-N3", "--exclusive", "-o", "/dev/null", "--wrap=true")
    if option == "--requeue":
        assert_ended(user, id, "completed", "preempted", "exit")
    else:
        assert "--no-requeue" in assert_ended(user, id, "failed", "preempted")["reason"]
    wait_until(lambda: not queued_jobs(user), "the queue to empty")


@pytest.mark.slow
def test_a_script_that_requeues_itself_gets_one_successor(anywhere):
    body = """
        echo start >>starts
        [ -n "$SLURM_RESTART_COUNT" ] || scontrol requeue $SLURM_JOB_ID
    """
    (run,) = anywhere.finish(anywhere.submit("--resumable", script(anywhere, [], body)))
    assert (run["state"], len(causes(run))) == ("completed", 2)
    assert (anywhere.project / "starts").read_text() == "start\n" * 2


@pytest.mark.parametrize(
    "again",
    [
        'STINT_CHAIN= sbatch --hold -J next "$0"',
        "env /usr/bin/sbatch --hold -J next ./job.sbatch",
        "stint submit --hold -P slurm job.sbatch",
    ],
)
def test_a_script_that_resubmits_itself_gets_no_second_successor(on_cluster, again):
    user = on_cluster
    body = f"sbatch --hold -J other --wrap=true; {again}; exit 75"
    id = user.submit("--resumable", script(user, ["-t 5"], body))
    assert "resubmitted itself as job 3" in assert_ended(user, id, "timeout", "asked")["reason"]
    wait_until(lambda: sorted(queued_jobs(user)) == ["2 PENDING", "3 PENDING"], "one successor")
    assert "try: squeue --job 3" in user.stint("show", id).stdout


def test_submitting_other_jobs_does_not_stop_a_script_from_continuing(on_cluster):
    script(on_cluster, ["-J eval"], "true", name="eval/job.sbatch")
    body = "sbatch --hold eval/job.sbatch; [ $STINT_ATTEMPT = 3 ] || exit 75"
    id = on_cluster.submit(script(on_cluster, ["--no-requeue -J train -a 1-2"], body))
    for index in (1, 2):
        assert_ended(on_cluster, f"{id}.{index}", "completed", "asked", "asked", "exit")


def test_cancel_ends_a_chain_that_submits_its_successor_first(on_cluster):
    body = 'sbatch --dependency=afterany:$SLURM_JOB_ID "$0"; echo up; sleep 900'
    id = on_cluster.submit(script(on_cluster, ["-t 15"], body))
    on_cluster.await_log(id, "up\n")
    on_cluster.stint("cancel", id)
    wait_until(lambda: not queued_jobs(on_cluster), "the queue to empty")
    assert "cancelled with stint cancel" in on_cluster.run(id)["reason"]


def test_a_completed_script_shows_that_it_has_resubmitted_itself(on_cluster):
    on_cluster.stint("run", script(on_cluster, ["-t 15"], 'STINT_CHAIN= sbatch --hold "$0"'))
    assert "resubmitted itself as job 2" in on_cluster.stint("ls", 1).stdout


def test_a_step_can_save_on_term_when_stint_stops_the_script(anywhere):
    saver = "trap 'sleep 1; echo saved; exit' TERM; touch ~/up; while :; do sleep 0.1; done"
    body = f'until [ -e ~/up ]; do echo waiting; sleep 0.2; done &\nsrun bash -c "{saver}"'
    id = anywhere.submit("--stall=8s", script(anywhere, [], body))
    assert_ended(anywhere, id, "failed", "stalled")
    assert "saved\n" in anywhere.output(id)


@pytest.mark.slow
@pytest.mark.slowest
def test_slurm_itself_ends_a_script_at_its_limit(on_cluster):
    id = on_cluster.submit(script(on_cluster, ["-t 1"], "sleep 900"))
    assert_ended(on_cluster, id, "timeout", "time_limit")
    wait_until(lambda: not queued_jobs(on_cluster), "the job to end")
    assert "JobState=TIMEOUT" in on_cluster.command("scontrol", "show", "job", "1").stdout


def test_its_own_signal_sent_by_hand_is_the_warning(on_cluster):
    body = "trap 'exit 0' USR1; echo up; sleep 900 & wait"
    id = on_cluster.submit(script(on_cluster, ["-t 30 --signal=B:USR1@60"], body))
    on_cluster.await_log(id, "up\n")
    on_cluster.command("scancel", "--batch", "--signal=USR1", "1")
    assert_ended(on_cluster, id, "timeout", "time_limit")


def test_one_output_file_keeps_the_order_of_both_streams(user):
    user.stint("run", script(user, ["-o log"], "for n in 1 2 3; do echo o$n; echo e$n >&2; done"))
    assert (user.project / "log").read_text().split() == "o1 e1 o2 e2 o3 e3".split()


def test_common_options_mean_the_same_without_slurm(anywhere):
    anywhere.write("sub/here", "")
    body = """
        srun -n1 -W 60 --export=ALL,B=2 --chdir sub sh -c 'echo $A $B *'
        srun -n1 python3 -c 'import signal as s; print(s.getsignal(2) is s.default_int_handler)'
        echo typed | srun -n1 cat
        srun -K sh -c '[ $SLURM_PROCID = 0 ] && exit 3; sleep 900' || echo stopped
    """
    name = script(anywhere, ["--export=ALL,A=1 -N1 -n2"], body)
    assert anywhere.stint("run", name).stdout == "1 2 here\nTrue\ntyped\nstopped\n"


def test_without_slurm_a_script_submits_nothing(user):
    user.wrap("sbatch", "touch ~/submitted")
    assert (
        "did nothing" in user.stint("run", script(user, ["-t 5"], 'sbatch "$0"'), status=1).stderr
    )
    assert not (user.home / "submitted").exists()


def test_dead_directives_are_named_by_line(user):
    user.write(
        "job.sh",
        b"#!/bin/sh\n #SBATCH -c 2\n#sbatch -c 3\n#SBATCH -J $NAME\n##SBATCH -c 4\n"
        b"echo ${SLURM_CPUS_PER_TASK:-none}\n#SBATCH -c 5\n",
    )
    done = user.stint("run", "job.sh")
    assert done.stdout == "none\n"
    warnings = re.findall(
        r"job.sh:(\d+): warning: .*(indented|upper case|\$VAR|line 6)", done.stderr
    )
    assert warnings == [("2", "indented"), ("3", "upper case"), ("4", "$VAR"), ("7", "line 6")]


def test_pasted_text_is_repaired_in_the_copy(anywhere):
    original = "\ufeff#!/bin/sh\r\n#SBATCH –job-name=a–b\u00a0–c 2\r\n".encode()
    original += b"echo $SLURM_JOB_NAME $SLURM_CPUS_PER_TASK\r\n"
    path = anywhere.write("job.sh", original)
    done = anywhere.stint("run", "job.sh")
    assert done.stdout == "a–b 2\n" and path.read_bytes() == original
    assert all(word in done.stderr for word in ("byte-order", "CRLF", "job.sh:2: changed a pasted"))


@pytest.mark.parametrize(
    "text, complaint",
    [
        ("echo hi", "starts with #!"),
        ("#!/bin/sh\n\0", "starts with #!"),
        ("#!/bin/sh\n#SBATCH -N1\n#SBATCH HetJob\n", "job.sh:3: heterogeneous jobs"),
        ("#!/bin/sh\n#SBATCH -J 'open\n", "job.sh:2: a quote is not closed"),
        ("#!/bin/sh\n#SBATCH -J two words\n", "job.sh:2: 'words' is not an option"),
        ("#!/bin/sh\n\n#SBATCH --time=soon\n", "job.sh:3: time takes a time"),
        ("#!/bin/sh\n#SBATCH --mem\n", "job.sh:2: --mem needs a value"),
        ("#!/bin/sh\n#SBATCH -a 5-1\n", "job.sh:2: -a 5-1 is not an array"),
        ("#!/bin/sh\n#SBATCH -a 0-2000000\n", "up to a million runs"),
        ("#!/bin/sh\n#SBATCH --signal=B:NOPE\n", "is not a signal"),
        ("#!/bin/sh\n#SBATCH -t 1 --signal=B:USR1@60\n", "job.sh:2: warn (60s) must be shorter"),
        ("#!/bin/sh\n#SBATCH -M other\n", "job.sh:2: -M other is not supported"),
        ("#!/bin/sh\n#SBATCH -D absent\n", "absent, does not exist"),
        ("#!/bin/sh\n#SBATCH -o job.sh/log\n", "job.sh, the folder of its --output"),
        ("#!/bin/sh\nsbatch <<E\n#!/bin/sh\n#SBATCH -t 1\nE\n", "job.sh:2: this file has no dir"),
        ("#!/bin/sh\n" + "#" * (4 << 20), "larger than the 4 MB"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_script_is_refused_by_name(user, text, complaint):
    user.write("job.sh", text.encode())
    assert complaint in user.refused("submit", "job.sh")


def test_flags_that_cannot_apply_are_refused(user):
    name = script(user, [], "true")
    assert "does not apply" in user.refused("submit", "--nproc-per-node=2", name)
    assert "--nproc-per-node" in user.refused("submit", "--ntasks=2", "--", "true")
    assert "no script 'absent.sh'" in user.refused("submit", "absent.sh")
