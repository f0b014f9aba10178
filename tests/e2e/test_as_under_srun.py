"""One probe runs under plain sbatch with srun, and under stint. Both must see the same."""

import re
from pathlib import Path

import pytest
from support import guest
from support.cluster import slurm_version
from support.counting import queued_jobs
from support.waiting import wait_until

PROBE = r"""#!/bin/bash
exec >"$HOME/seen-$1-$SLURM_PROCID"
# In one read, since the file's lines change their length.
printf 'cpus=%s\0' "$(sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status)"
lowest=
group=$(sed -n 's/^0:://p' /proc/self/cgroup)
for ((; ${#group} > 1; )); do
    read -r limit 2>/dev/null <"/sys/fs/cgroup$group/memory.max" && [[ $limit != max ]] &&
        ((!lowest || limit < lowest)) && lowest=$limit
    group=${group%/*}
done
printf 'memory=%s\0devices=' "$lowest"
for device in "${SLURM_CONF%/*}"/gpu[0-9]; do
    [[ $( (: <"$device") 2>&1) == *"not permitted"* ]] || printf %s "${device##*gpu}"
done
printf '\0'
env -0
"""

# Without it, the srun of 26.05 refuses to start where MaxMemPerCPU has raised the CPUs.
RECONCILE = "[[ $SLURM_TRES_PER_TASK != cpu=? ]] || SLURM_TRES_PER_TASK=cpu=$SLURM_CPUS_PER_TASK"

# Each of these has its row in the manual, which the last test checks.
ALWAYS_DIFFERS = {
    "SLURM_JOB_ID", "SLURM_JOBID", "SLURM_JOB_*_TIME", "SLURM_STEP_ID", "SLURM_STEPID",
    "SLURM_JOB_SLUID", "SLURM_TASK_PID", "SLURM_*_PORT", "SLURM_OPEN_MODE", "SLURM_OVERLAP",
    "SLURM_CPU_BIND*", "STINT_*", "PWD", "PYTHON*", "OMP_NUM_THREADS", "WANDB_*",
    "*RANK", "*WORLD_SIZE", "MASTER_*", "JAX_COORDINATOR_PORT", "PMI*",
}  # fmt: skip
OF_BASH = {"_", "SHLVL", "OLDPWD"}

TWO_SOCKETS = "Name=gpu File={folder}/gpu0 Cores=0-3\nName=gpu File={folder}/gpu1 Cores=4-7\n"
AFFINITY = "task/affinity,task/cgroup" if guest.INSIDE else "task/affinity"
SITES = {
    "plain": {},
    "cores": {"files": {"gres.conf": TWO_SOCKETS}},
    "capped": {"MaxMemPerCPU": 3000},
    "threads": {"NodeName": "DEFAULT ThreadsPerCore=2"},
    "affinity": {"TaskPlugin": AFFINITY},
    "pmi2": {"MpiDefault": "pmi2"},
}
MORE = [pytest.mark.sites]
CONFINED = [pytest.mark.guest]


def case(site, request, marks=(), ranks=1, **env):
    name = re.sub(r"[- ]+", "-", " ".join([site, request, f"x{ranks}", *env]))
    name += "-confined" * (marks is CONFINED)
    return pytest.param(site, request.split(), ranks, env, id=name, marks=marks)


CASES = [
    case("cores", "--gpus=2 -c1"),
    case("capped", "-c1 --mem=12000"),
    case("plain", "-N2 --gpus-per-task=1", ranks=2),
    case("plain", "", MORE),
    case("plain", "-c3 --mem=1G --gres=gpu:1", MORE),
    case("plain", "-c1 --exclusive", MORE),
    case("plain", "-N2 -c2 --mem-per-cpu=100M --gpus-per-node=2", MORE, ranks=2),
    case("plain", "--gpus=2 --mem-per-gpu=1G --cpus-per-gpu=2", MORE),
    case("plain", "--gpus-per-node=2 --gpu-bind=map_gpu:1,0", MORE, ranks=2),
    case("plain", "-c1", MORE, SLURM_EXACT="1", SLURM_KILL_BAD_EXIT="1", SLURM_LABELIO="1"),
    case("cores", "--gpus-per-task=1", MORE, ranks=2),
    case("capped", "-N2 -c1 --mem-per-cpu=6000", MORE, ranks=2),
    case("threads", "-c2 --hint=nomultithread", MORE, ranks=2),
    case("threads", "-c1", MORE, SLURM_HINT="nomultithread"),
    case("affinity", "-c1", MORE, ranks=2),
    case("affinity", "-c2", MORE, ranks=2, SLURM_CPU_BIND="cores"),
    case("pmi2", "-N2", MORE, ranks=2),
    case("plain", "-N2", MORE, SLURM_MPI_TYPE="pmi2"),
    case("cores", "--gpus=2 -c1", CONFINED),
    case("capped", "-c1 --mem=12000", CONFINED),
    case("plain", "-c1 --mem-per-cpu=300M --gres=gpu:1", CONFINED),
    case("plain", "-c1 --exclusive", CONFINED),
    case("plain", "--gpus-per-task=1", CONFINED, ranks=2),
    case("plain", "--gpus-per-node=2 --gpu-bind=map_gpu:1,0", CONFINED, ranks=2),
    case("affinity", "-c1 --mem=1G", CONFINED, ranks=2),
]


def seen_by(user, who):
    views = {}
    for path in user.home.glob(f"seen-{who}-*"):
        entries = (entry.split("=", 1) for entry in path.read_text().split("\0") if entry)
        views[path.name.rpartition("-")[2]] = dict(entries)
    return views


def as_stint_flags(request):
    own = ("-c", "-N", "--gpus=", "--gpus-per-node", "--gres=", "--mem", "--exclusive")
    return [word if word.startswith(own) else f"--sbatch={word}" for word in request]


def differences(plain, ours):
    patterns = [name.replace("*", ".*") for name in ALWAYS_DIFFERS | OF_BASH]
    names = (name for name in {*plain, *ours} if not re.fullmatch("|".join(patterns), name))
    return {n: (plain.get(n), ours.get(n)) for n in names if plain.get(n) != ours.get(n)}


def pass_over_what_the_manual_explains(found, request, plain, ours):
    """Its first two rows. What the run has instead is checked."""
    if "--exclusive" in request and slurm_version() > (22, 5):
        assert ours["0"]["SLURM_CPUS_ON_NODE"] == "8"
        assert not guest.INSIDE or ours["0"]["cpus"] == "0-7"
        for name in ("SLURM_CPUS_ON_NODE", "cpus", "memory"):
            found["0"].pop(name, None)
    if {"--gpus-per-task=1", "--gpu-bind=map_gpu:1,0"} & set(request) and guest.INSIDE:
        for rank, view in ours.items():
            # Under srun, the first device that a task can open is the one that it was given.
            assert view["CUDA_VISIBLE_DEVICES"] == plain[rank]["devices"][0]
            assert view["devices"].startswith("01")
            numbers = ["GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK", "SLURM_STEP_GPUS"]
            for name in ("devices", *numbers, *(n for n in view if "_VISIBLE_" in n)):
                found[rank].pop(name, None)


@pytest.mark.parametrize("site, request_words, ranks, env", CASES)
def test_a_job_gets_what_sbatch_and_srun_give(start_cluster, site, request_words, ranks, env):
    user = start_cluster(**SITES[site])
    probe = user.write(user.home / "probe", PROBE, executable=True)
    script = user.write(user.home / "job.sh", f"#!/bin/bash\n{RECONCILE}\nsrun {probe} plain\n")
    nodes = [] if any(word.startswith("-N") for word in request_words) else ["-N1"]
    layout = ["-Jprobe", *nodes, *request_words]
    user.command("sbatch", *layout, f"--ntasks-per-node={ranks}", script, env=env)
    wait_until(lambda: not queued_jobs(user), "the plain job to end")
    plain = seen_by(user, "plain")
    assert plain, (user.project / "slurm-1.out").read_text()
    flags = ["-Jprobe", *as_stint_flags(layout[1:]), f"--nproc-per-node={ranks}"]
    user.stint("run", *flags, "--", probe, "stint", env=env)
    ours = seen_by(user, "stint")
    assert plain.keys() == ours.keys()
    found = {rank: differences(plain[rank], ours[rank]) for rank in plain}
    pass_over_what_the_manual_explains(found, request_words, plain, ours)
    assert not any(found.values()), found


@pytest.mark.guest
def test_confined_ranks_get_gpus_of_their_own_where_srun_cannot_lift_that(on_cluster):
    on_cluster.wrap("srun", '[[ $* != *allow-task-sharing* ]] && exec $REAL "$@"')
    flags = ["--nproc-per-node=2", "--sbatch=--gpus-per-task=1"]
    id = on_cluster.submit(*flags, "--", "printenv", "CUDA_VISIBLE_DEVICES")
    on_cluster.finish(id)
    assert [on_cluster.output(id, "--rank", rank) for rank in (0, 1)] == ["0\n", "1\n"]


def test_the_manual_gives_a_reason_for_each_difference():
    manual = (Path(__file__).parents[2] / "docs/reference/what-a-job-gets.md").read_text()
    assert [name for name in ALWAYS_DIFFERS if f"`{name}`" not in manual] == []
