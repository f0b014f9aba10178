"""Settings that real sites and their users have, and that sbatch and srun take in their stride."""

import re

import pytest
from support import guest
from support.counting import COUNTER, add_programs, assert_ended, queued_jobs
from support.user import PYTHON
from support.waiting import wait_until

SLURM_COMMANDS = ("sbatch", "srun", "scontrol", "squeue", "sacct", "sacctmgr", "sinfo", "scancel")


def shell(script):
    return ["--", "bash", "-c", script]


def test_the_users_variables_and_functions_reach_the_job_and_the_next_one(on_cluster):
    user = on_cluster
    mine = {"SLURM_MPI_TYPE": "pmi2", "SLURM_EXACT": "1", "SLURM_HINT": "nomultithread"}
    mine |= {"SLURM_LABELIO": "1", "SLURM_OF_MY_OWN": "x"}
    env = {**mine, "BASH_FUNC_module%%": "() { echo loaded $1\n}", "SBATCH_EXPORT": "NONE"}
    report = user.write("report", f"module cuda; printenv {' '.join(mine)}")
    inner = f"bash '{report}'; stint submit -- bash '{report}' >&2"
    user.stint("run", *shell(inner), env=env)
    user.stint("wait", 2)
    assert user.output(1).splitlines() == ["loaded cuda", *mine.values()]
    assert user.output(2) == user.output(1)


def test_a_flag_wins_over_the_shells_default_of_its_kind(on_cluster):
    show = shell("echo $STINT_GPUS ${SLURM_MEM_PER_CPU-}")
    defaults = {"SBATCH_GRES": "gpu:1", "SBATCH_MEM_PER_NODE": "1G"}
    for flags, seen in [("", "1"), ("--gpus=2 --mem-per-cpu=10M", "2 10"), ("--gpus=0", "0")]:
        assert on_cluster.stint("run", *flags.split(), *show, env=defaults).stdout == seen + "\n"


def test_a_script_is_told_its_nodes_and_its_folder(on_cluster):
    text = "#!/bin/sh\n#SBATCH -N2 --chdir=.\necho $STINT_NODES; printenv PWD\n"
    on_cluster.write("job.sh", text, executable=True)
    on_cluster.stint("run", "job.sh")
    assert on_cluster.output(1) == f"2\n{on_cluster.project}\n"


def test_a_node_that_gets_too_few_gpus_fails_the_run(on_cluster):
    on_cluster.wrap("srun", 'exec $REAL --gpus-per-node=1 "$@"')
    on_cluster.stint("run", "--gpus-per-node=2", "--", "true", status=1)
    assert "on n1 1 of the 2 GPUs that were asked for" in on_cluster.run(1)["reason"]


def test_the_programs_own_steps_and_attach_get_the_whole_job_beside_it(start_cluster):
    gres = "Name=gpu File={folder}/gpu0 Cores=0-3\nName=gpu File={folder}/gpu1 Cores=4-7\n"
    user = start_cluster(files={"gres.conf": gres}, MaxMemPerCPU=3000)
    request = ["--gpus=2", "-c1", "--mem=12000"]
    show = "echo $CUDA_VISIBLE_DEVICES $SLURM_CPUS_ON_NODE"
    assert user.stint("shell", *request, *shell(show)).stdout.startswith("0,1 ")
    id = user.submit(*request, *shell(f"srun sh -c '{show}'; sleep 999"))
    user.await_log(id, "0,1 4\n")
    seen = user.stint("attach", id, *shell(f"{show} $SLURM_JOB_NAME")).stdout
    assert seen == "0,1 4 bash\n"


def test_a_rank_variable_that_the_user_set_stands(user):
    show = shell("[ $LOCAL_RANK = 0 ] || echo $RANK $WORLD_SIZE $MASTER_ADDR:$MASTER_PORT")
    flags = ["--nproc-per-node=2", "-e", "MASTER_ADDR=ib0", "--setup", "export WORLD_SIZE=9"]
    result = user.stint("run", *flags, *show, env={"MASTER_PORT": "1234"})
    assert result.stdout == "[rank 1] 1 9 ib0:1234\n"
    assert user.stint("run", "--nproc-per-node=2", *show, env={"RANK": "5"}).stdout[9] == "5"
    assert "you have set RANK, so it is the same for every rank" in user.logs(2)


@pytest.mark.parametrize(
    "command, threads",
    [
        ("show", 8),
        ("torchrun train.py", 8),
        ("torchrun --nproc-per-node 4 train.py", 2),
        ("python -u -m torch.distributed.run --nproc_per_node=$TWO train.py", 4),
        ("sh launch.sh", 2),
        ("uv run accelerate launch train.py", 1),
        ("mpirun -np 16 show", 1),
    ],
)
def test_a_launchers_workers_share_the_ranks_threads(user, command, threads):
    for name in ("show", "torchrun", "python", "uv", "mpirun"):
        user.wrap(name, "echo $OMP_NUM_THREADS")
    user.write("launch.sh", "torchrun \\\n  --standalone --nproc_per_node=4 train.py\n")
    assert user.stint("run", "-c8", *shell(command), env={"TWO": "2"}).stdout == f"{threads}\n"


def test_a_partition_that_a_plugin_adds_is_not_refused(start_cluster):
    user = start_cluster(JobSubmitPlugins="all_partitions")
    user.cluster.admin("scontrol", "update", "PartitionName=urgent", "MaxTime=5-0")
    user.stint("run", "-t", "3d", "--", "true")
    assert "longer than partition" in user.refused("run", "-t", "6d", "--", "true")
    assert "longer than partition" in user.refused("run", "-t", "3d", "-p", "batch", "--", "true")


def test_a_site_that_hides_its_partitions_and_nodes_works(start_cluster):
    user = start_cluster(PrivateData="partitions,nodes")
    user.stint("run", "-p", "urgent", "-N2", "--", "true")
    assert "nvalid partition" in user.refused("run", "-p", "nope", "--", "true")
    assert "The site hides its partitions and nodes" in user.stint("info").stdout
    user.stint("init")


@pytest.mark.slow
def test_accountings_limits_are_read_as_slurm_reads_them(start_cluster):
    user = start_cluster(accounting=True, AccountingStorageEnforce="limits,qos")

    def change(*words):
        user.cluster.admin("sacctmgr", "-i", *words)

    def until_sbatch(status, *flags):
        test = ["sbatch", "--test-only", *flags, "--wrap=true"]
        wait_until(lambda: user.command(*test, status=None).returncode == status, "the change")

    assert "longer than partition" in user.refused("run", "-t", "3d", "--", "true")
    change("add", "qos", "long", "flags=PartitionTimeLimit")
    change("add", "qos", "shut", "MaxSubmitJobsPerUser=0")
    change("modify", "user", "researcher", "set", "qos=long,shut", "defaultqos=long")
    until_sbatch(0, "--qos=long")
    user.stint("run", "-t", "3d", "--", "true")
    assert "QoS 'shut' allows no jobs" in user.refused("run", "--qos=shut", "n=1..3", "--", "true")
    change("modify", "user", "researcher", "set", "MaxSubmitJobs=0")
    until_sbatch(1)
    assert "account 'lab' allows no jobs" in user.refused("run", "--", "true")

    change("modify", "user", "researcher", "set", "MaxSubmitJobs=-1")
    until_sbatch(0)
    user.stint("run", *shell("[ $SLURM_CLUSTERS = testbed ]"), env={"SLURM_CLUSTERS": "testbed"})
    assert "elsewhere" in user.stint(
        "run", "--", "true", env={"SLURM_CLUSTERS": "elsewhere"}, status=None
    ).stderr
    assert "name just one" in user.refused("run", "--", "true", env={"SBATCH_CLUSTERS": "a,b"})


@pytest.mark.slow
def test_accounting_is_asked_about_the_chosen_cluster(start_cluster):
    user = start_cluster(accounting=True)
    for words in (["cluster", "home"], ["account", "old"], ["user", "researcher", "account=old"]):
        where = ["cluster=home"] * (words[0] != "cluster")
        user.cluster.admin("sacctmgr", "-i", "add", *words, *where)
    # As on a login node of the cluster "home", which shares its accounting with ours.
    conf = user.cluster.conf.read_text().replace("ClusterName=testbed", "ClusterName=home")
    conf = user.write(user.home / "home.conf", conf)
    for command in ("sacct", "sacctmgr"):
        user.wrap(command, f'SLURM_CONF={conf} $REAL "$@" | tee -a ~/{command}')
    user.env["SLURM_CLUSTERS"] = "testbed"
    assert [(a["name"], a["default"]) for a in user.json("info")["accounts"]] == [("lab", True)]

    id = user.submit("--sbatch=--hold", "--", "true")
    user.command("scancel", user.run(id)["job_id"])
    user.wrap("squeue", "exit 0")
    wait_until(lambda: user.run(id) and "CANCELLED" in (user.home / "sacct").read_text(), "sacct")


def test_a_run_and_its_element_have_one_number_after_a_resume_too(on_cluster):
    user = on_cluster
    script = "echo $n $SLURM_ARRAY_TASK_ID; [ $STINT_ATTEMPT = 2 ] || [ $((n % 2)) = 1 ]"
    id = user.submit("n=1..4", *shell(script))
    assert [run["job_id"] for run in user.finish(id)] == ["1_1", "1_2", "1_3", "1_4"]
    user.stint("resume", id)
    assert [run["job_id"].partition("_")[2] for run in user.finish(id)] == [*"1234"]
    assert user.output(f"{id}.4") == "4 4\n4 4\n"


def requests_since_reset(user):
    counts = re.findall(r"researcher .* count:(\d+)", user.cluster.admin("sdiag").stdout)
    return int(counts[0])


def test_cancelling_many_runs_takes_a_few_requests(on_cluster):
    user = on_cluster
    id = user.submit("n=1..600", "--sbatch=--hold", "--", "true")
    user.cluster.admin("sdiag", "--reset")
    user.stint("cancel", f"{id}.2-400,450-550")
    assert requests_since_reset(user) < 10
    assert len(queued_jobs(user)) == 100


def test_a_runs_life_takes_four_calls(on_cluster):
    user = on_cluster
    for program in SLURM_COMMANDS:
        user.wrap(program, f'echo {program} >>~/calls; exec $REAL "$@"')
    user.stint("info")
    (user.home / "calls").unlink()
    user.submit("--", "true")
    idle = ["squeue", "--noheader"]
    wait_until(lambda: not user.cluster.admin(*idle).stdout, "the job to end")
    assert user.states(1) == ["completed"]
    assert sorted((user.home / "calls").read_text().split()) == [
        "sbatch", "scontrol", "scontrol", "srun",
    ]  # fmt: skip


SAVES_IN_BASH = """
    [ $STINT_ATTEMPT = 1 ] || exit 0
    trap 'echo rank $RANK saved 1; exit 0' USR1
    echo rank $RANK loaded 0
    while :; do sleep 0.1; done
"""
# Its threads and its forked worker must all come through Slurm's TERM.
WITH_WORKERS = """if 1:
    import os, runpy, signal, sys, threading, time
    signal.signal(signal.SIGUSR1, lambda *_: None)
    trainer = os.getpid()
    if os.fork() == 0:
        signal.signal(signal.SIGTERM, lambda *_: print("OVERLAP: a worker got TERM"))
        while os.getppid() == trainer:
            time.sleep(0.1)
        os._exit(0)
    threading.Thread(target=time.sleep, args=[999], daemon=True).start()
    runpy.run_path("counter.py", run_name="__main__")
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "command, flags",
    [
        pytest.param(COUNTER, ["-N2"], id="python"),
        pytest.param(["bash", "-c", SAVES_IN_BASH], ["-N2"], id="bash"),
        pytest.param([PYTHON, "-c", WITH_WORKERS], ["-N2"], id="threads", marks=pytest.mark.sites),
        pytest.param(COUNTER, ["--nproc-per-node=2", "--workers=1"], id="in-a-worker"),
        pytest.param(COUNTER, ["-N2"], id="confined", marks=pytest.mark.guest),
    ],
)
def test_a_program_that_handles_only_the_warning_has_the_grace_time(on_cluster, command, flags):
    user = add_programs(on_cluster)
    if guest.INSIDE:
        user.cluster.admin("scontrol", "update", "PartitionName=batch", "GraceTime=120")
    id = user.submit(*flags, "--resumable", "--", *command)
    user.await_log(id, " loaded 0", count=2)
    savers = 0 if guest.INSIDE else 4 if WITH_WORKERS in command else 2
    wait_until(lambda: user.traced_count() >= savers, "the guards to find the handlers", 30)
    user.command("sbatch", "-p", "urgent", "-N3", "--exclusive", "-o", "/dev/null", "--wrap=true")
    user.await_log(id, " saved ", count=2)
    assert_ended(user, id, "completed", "preempted", "exit")
