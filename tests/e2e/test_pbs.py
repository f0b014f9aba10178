"""PBS's requests and answers, with stand-ins. `make test-here` runs the real one."""

import pytest

NODES = "".join(
    f"""{name}[{socket}]
     Mom = {name}.site
     state = {state}
     resources_available.host = {name}
     resources_available.mem = 128gb
     resources_available.ncpus = 16
     resources_available.ngpus = 2
     resources_assigned.ncpus = {taken}
     resources_assigned.ngpus = {taken // 8}

"""
    for name, state, taken in (("a1", "free", 8), ("a2", "down", 0))
    for socket in (0, 1)
)
QUEUES = """Queue: gpu
    queue_type = Execution
    resources_max.walltime = 24:00:00
    enabled = True

Queue: staff
    acl_user_enable = True
    acl_users = somebody@*.site,
\tanother@*.site
    enabled = True
"""
# The last job that it has made is 6. Each command notes its words.
COMMANDS = {
    "qsub": 'cat >~/script; echo "Welcome"; [ ! -e ~/refusal ] || { cat ~/refusal >&2; exit 1; }\n'
    'n=$(($(grep -c ^qsub ~/calls) + 6)); case "$*" in *" -J "*) n="$n[]" ;; esac\n'
    'echo "$n.pbs" | tee -a ~/live',
    "qselect": "cat ~/live",
    "qdel": "",
    "pbs_rstat": "",
    "pbsnodes": "cat ~/nodes",
    "qstat": "case $1 in -Q) cat ~/queues ;;\n"
    '-B) printf "Server: pbs\\n    default_queue = gpu\\n" ;;\n'
    "*) cat ~/jobs; [ ! -s ~/complaint ] || { cat ~/complaint >&2; exit 1; } ;; esac",
}


@pytest.fixture
def pbs(user):
    for name, script in COMMANDS.items():
        user.wrap(name, f'echo "{name} $*" >>~/calls\n{script}')
    for name, text in {"nodes": NODES, "queues": QUEUES, "jobs": "", "live": ""}.items():
        (user.home / name).write_text(text)
    user.env.update(STINT_PROFILE="pbs", PBS_SERVER="pbs.site")
    user.configure("")
    return user


def calls(user, name):
    lines = (user.home / "calls").read_text().splitlines()
    return [line for line in lines if line.startswith(f"{name} ")]


def answer(user, **jobs):
    """A job is named as j7 for 7, j7_ for 7[] and j7_2 for 7[2]."""
    text = ""
    for name, record in jobs.items():
        number, _, element = name[1:].partition("_")
        text += f"Job Id: {number}{f'[{element}]' if '_' in name else ''}.pbs\n"
        text += "".join(f"    {key} = {value}\n" for key, value in record.items()) + "\n"
    (user.home / "jobs").write_text(text)


@pytest.mark.parametrize(
    "flags, expected",
    [
        ("-t 90m -p gpu -A lab -J 3d:net", "-N _3d_net -q gpu -A lab -l walltime=5400"),
        (
            "-N2 --nproc-per-node=4 -c2 --gpus-per-node=4 --mem=10G -C model=a100",
            "-l place=scatter -l select=2:ncpus=8:ompthreads=2:ngpus=4:mem=10240mb:model=a100",
        ),
        ("--exclusive", "-l place=free:exclhost -N"),
        ("--gpus=9 --qsub=-lselect=1:rt_f=1", "qsub -lselect=1:rt_f=1 -N"),
        ("n=1..5 --max-parallel=2", "-J 1-5%2"),
    ],
)
def test_settings_become_a_request(pbs, flags, expected):
    pbs.submit(*flags.split(), "--", "true")
    (call,) = calls(pbs, "qsub")
    assert expected in call


@pytest.mark.parametrize(
    "flags, complaint",
    [
        ("--gpus=5", "ngpus=5"),
        ("-N3", "and 2 have that"),
        ("--mem=300G", "300G of memory"),
        ("--qos=high", "PBS has no qos"),
        ("-C fast", "such as fast=true"),
        ("-x a1", "leave exclude out"),
    ],
)
def test_what_could_never_start_is_refused(pbs, flags, complaint):
    assert complaint in pbs.refused("submit", *flags.split(), "--", "true")


def test_a_refusal_is_passed_on_and_a_limit_leaves_the_rest_for_resume(pbs):
    pbs.write(pbs.home / "refusal", "qsub: Unknown queue\n")
    assert "Unknown queue" in pbs.refused("submit", "--", "true")
    pbs.write(pbs.home / "refusal", "qsub: would exceed queue generic's per-user limit\n")
    assert "stint resume" in pbs.stint("submit", "--", "true", status=1).stderr


def test_a_stage_waits_for_whole_arrays_that_are_still_there(pbs):
    pbs.configure("tasks: {a: {run: 'true', params: {n: [1, 2]}}, b: {run: 'true', gather: [a]}}")
    answer(pbs, j7_=dict(job_state="Q", array_indices_remaining="1-2"), j8=dict(job_state="H"))
    id = pbs.submit("b")
    assert calls(pbs, "qsub")[1].endswith("-W depend=afterany:7[]")
    assert [run["job_id"] for run in pbs.runs(id)] == ["7[1]", "7[2]", "8"]

    assert pbs.json("show", "--job=7[2]")[0]["id"] == f"{id}.2"

    pbs.stint("hold", f"{id}.2")
    assert calls(pbs, "qdel") == ["qdel 8", "qdel 7[2]"]
    answer(pbs, j7_=dict(job_state="Q", array_indices_remaining="1"))
    assert pbs.states(id) == ["pending"] * 3
    answer(
        pbs,
        **{f"j{n}": dict(job_state="Q") for n in (9, 10)},
        j7_=dict(job_state="B", array_indices_remaining="1"),
    )
    pbs.stint("release", id)
    assert calls(pbs, "qsub")[3].endswith("-W depend=afterany:7[]:9")


RAN = "Job run at Sat Jan 02 at 05:41 on (a1:ncpus=1)"


@pytest.mark.parametrize(
    "record, complaint, state, reason",
    [
        (
            dict(job_state="Q", comment="Not Running: Insuffic\n\tient"),
            "",
            "pending",
            "Insufficient",
        ),
        (dict(job_state="F"), "", "cancelled", "taken out of the queue"),
        (dict(job_state="F", comment=f"{RAN} and terminated by me"), "", "cancelled", "qdel"),
        (dict(job_state="F", comment=RAN, Exit_status=-29), "", "timeout", "out of time"),
        (dict(job_state="F", comment=RAN, Exit_status=2), "", "failed", "must share runs_dir"),
        (None, "qstat: Unknown Job Id 7.pbs", "cancelled", "taken out of the queue"),
        (None, "qstat: cannot connect to server pbs (errno=15010)", "pending", "does not answer"),
    ],
)
def test_a_job_that_left_no_record_is_judged_by_what_pbs_says(
    pbs, record, complaint, state, reason
):
    id = pbs.submit("--", "true")
    answer(pbs, **({"j7": record} if record else {}))
    pbs.write(pbs.home / "complaint", complaint)
    run = pbs.run(id)
    assert run["state"] == state and reason in run["reason"]


def test_info_adds_up_vnodes_and_init_takes_the_default_queue(pbs):
    gpu, staff = pbs.json("info")["partitions"]
    keys = ("default", "max_time", "nodes", "cpus", "free_cpus", "node_memory")
    assert [gpu[key] for key in keys] == [True, 86400, 2, 64, 16, 256 << 30]
    assert gpu["gpus"] == [{"type": None, "total": 8, "free": 2, "most_on_a_node": 4}]
    assert (staff["usable"], staff["reason"]) == (False, "not for you")
    (pbs.project / "stint.yaml").unlink()
    pbs.stint("init")
    assert "  pbs:\n" in (text := (pbs.project / "stint.yaml").read_text())
    assert "    partition: gpu\n" in text


SCRIPT = """#!/bin/bash
#PBS -N sim -q gpu -A lab
#PBS -l select=2:ncpus=4:mpiprocs=4,walltime=1:00:00
#PBS -lplace=pack -v A=1,B=two -J 2-3
#PBS -o out-^array_index^.txt -j oe
cd "$PBS_O_WORKDIR"
#PBS -q too-late
echo $PBS_JOBNAME $PBS_ARRAY_INDEX $A $B $(wc -l <"$PBS_NODEFILE")
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_script_keeps_its_own_request_and_also_runs_here(pbs, newline):
    pbs.write("job.pbs", SCRIPT.replace("\n", newline).encode())
    pbs.submit("job.pbs")
    (call,) = calls(pbs, "qsub")
    own = "-l select=2:ncpus=4:mpiprocs=4 -l place=pack -N sim -q gpu -A lab -l walltime=3600"
    assert call.startswith(f"qsub {own} ") and call.endswith("-J 2-3")
    pbs.stint("run", "-P", "local", "job.pbs")
    assert (pbs.project / "out-3.txt").read_text() == "sim 3 1 two 1\n"
    pbs.write("job.pbs", "#PBS -t 1-3\ntrue\n")
    assert "write an array as -J" in pbs.refused("submit", "job.pbs")
