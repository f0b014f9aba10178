"""What is meant for Torque, LSF or HTCondor runs nowhere else. They are stand-ins."""

import pytest


def put_on_login_node(user, command):
    """Slurm is installed where the tests run, so its folder leaves the PATH."""
    for needed in ("git", "true"):
        (user.bin / needed).symlink_to(f"/usr/bin/{needed}")
    user.wrap(command, "exit 1")
    user.env["PATH"] = str(user.bin)
    del user.env["STINT_PROFILE"]


@pytest.mark.parametrize(
    "command, name, in_job",
    [
        ("qsub", "Torque", "PBS_JOBID"),
        ("qsub", "Grid Engine", "SGE_JOB_SPOOL_DIR"),
        ("bsub", "LSF", "LSB_JOBID"),
        ("condor_submit", "HTCondor", "_CONDOR_JOB_AD"),
    ],
)
def test_nothing_trains_on_a_login_node_but_in_a_job_it_does(user, command, name, in_job):
    put_on_login_node(user, command)
    for verb in ("run", "submit", "shell"):
        said = user.refused(verb, "--", "true")
        assert command in said and name in said and "-P local" in said
    assert "Only runs with -P local" in user.stint("info").stdout
    user.stint("run", "--", "true", env={in_job: "7"})


def test_only_naming_the_local_backend_lets_a_run_stay_on_a_login_node(user):
    put_on_login_node(user, "qsub")
    user.configure(
        """
        profiles: {long: {time: 1h}, here: {backend: local}}
        tasks:
          first: {run: ['true']}
          second: {run: ['true'], profile: local, needs: [first]}
          own: {run: ['true'], backend: local}
        """
    )
    for words in (["first", "-P", "local"], ["first", "-P", "here"], ["own", "-P", "long"]):
        user.stint("run", *words)
    user.stint("run", "first", "-P", "long", "--backend", "local")
    user.stint("run", "first", env={"STINT_PROFILE": "local"})
    for words in (["run", "first", "-P", "long"], ["run", "second"], ["rerun", 1, "-P", "long"]):
        assert "qsub" in user.refused(*words)


def test_over_ssh_it_is_the_hosts_scheduler_that_counts(me, box):
    me.wrap("bsub", "exit 1")
    me.cluster.login.root("mount", "--bind", "/dev/null", "/usr/bin/sbatch")
    me.stint("run", "--", "true")
    box.wrap("qsub", "exit 1")
    assert "box has qsub" in me.refused("run", "--", "true")
    me.stint("run", "--host", "box", "-P", "local", "--", "true")


@pytest.mark.parametrize(
    "header, complaint",
    [
        ("#!/bin/sh\r\n#PBS\t-l nodes=2\r", "a directive of PBS"),
        ("#BSUB -n 4", "job.sh:1: '#BSUB -n 4' is a directive of LSF"),
        ("#!/bin/sh\n#SBATCH -t 5\n#$ -cwd -t 1-3", "write it as #SBATCH --array"),
        ("#!/bin/sh\n#SBATCH -t 5\n#PBS -N x", "write it as #SBATCH --job-name"),
        ("#!/bin/sh\n#SBATCH -J x\n#BSUB -J x[1-3]", "write it as #SBATCH --array"),
        ("#!/bin/sh\n#SBATCH -J x\n#BSUB -oo log", "write it as #SBATCH --output"),
    ],
)
def test_another_schedulers_directive_is_never_dropped(user, header, complaint):
    user.write("job.sh", f"{header}\ntrue\n".encode())
    assert complaint in user.refused("submit", "-P", "slurm", "job.sh")


@pytest.mark.parametrize(
    "header",
    [
        "#$ ls -l\n#$HOME -x\n#$ ----\n#PBS is gone\n#PBS_O_WORKDIR\n##PBS -N x\n# BSUB -n 4",
        "#SBATCH --ignore-pbs\n#PBS -N x\n#$ -t 1-3",
    ],
)
def test_a_comment_that_only_looks_like_a_directive_passes(user, header):
    user.write("job.sh", f"#!/bin/sh\n{header}\ntrue\n")
    user.stint("run", "job.sh")


def test_a_script_for_several_schedulers_runs_by_its_sbatch_lines(anywhere):
    header = "#SBATCH -J x -a 2\n#PBS -N x\n#PBS -t 1-3\n#$ -t 1-3 -tc 1\n#BSUB -J x[1-3]"
    anywhere.write("job.sh", f"#!/bin/sh\n{header}\necho $SLURM_ARRAY_TASK_COUNT\n")
    assert anywhere.stint("run", "job.sh").stdout == "1\n"


def test_a_script_for_grid_engine_runs_here_and_never_on_slurm(user):
    user.write("job.sh", "set -e\n#$-cwd -t 3 -pe smp 2\necho $SGE_TASK_ID $NSLOTS $PWD\n")
    assert user.stint("run", "job.sh").stdout == f"3 2 {user.project}\n"
    user.write("job.sh", "#!/bin/sh\n#$ -t 1-3\ntrue\n")
    complaint = "job.sh:2: '#$ -t 1-3' is a directive of Grid Engine"
    assert complaint in user.refused("submit", "-P", "slurm", "job.sh")
