"""Real MPICH and Open MPI programs as a run's ranks."""

import subprocess
from pathlib import Path

import pytest
from support.counting import causes
from support.user import PYTHON

FOUR = ["-N2", "--nproc-per-node=2"]
ONE_WORLD = [f"rank {rank} of 4, sum 6\n" for rank in range(4)]
LINKING = {
    "mpich": ["-l:libmpich.so.12"],
    # Open MPI 6 keeps its handles in a second library.
    "openmpi": ["-DOPEN_MPI", "-Wl,--copy-dt-needed-entries", "-l:libmpi.so.40"],
}
# The nodes are really one machine.
TRANSPORT = {"UCX_TLS": "tcp,self", "OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "tcp,self"}
ONLY_NONE = '[[ $1 != --mpi=list ]] || { echo none cray_shasta >&2; exit; }; exec $REAL "$@"'
each_library = pytest.mark.parametrize("library", LINKING)


def build(user, library, name="sum"):
    source = Path(__file__).parent.parent / "programs/mpi_sum.c"
    subprocess.run(["gcc", source, "-o", user.bin / name, *LINKING[library]], check=True)
    user.env.update(TRANSPORT)
    return user


def has_pmix(user):
    """Debian's build of Slurm 26.05 has none."""
    listed = user.command("srun", "--mpi=list")
    return "pmix" in listed.stdout + listed.stderr


def is_refused_for_want_of_pmix(user, library):
    if library != "openmpi" or has_pmix(user):
        return False
    user.stint("run", *FOUR, "--", "sum", status=1)
    assert "it needs pmix, which 'srun --mpi=list' does not show" in user.run(1)["reason"]
    assert user.output(1) == ""
    return True


def outputs(user, id=1):
    return [user.output(id, "--rank", rank) for rank in range(4)]


@pytest.mark.slow
@each_library
def test_ranks_form_one_world_and_keep_their_warning_and_continuation(start_cluster, library):
    user = build(start_cluster(TmpFS="/mnt"), library)
    if is_refused_for_want_of_pmix(user, library):
        return
    id = user.submit(*FOUR, "--", "sum", "train")
    user.await_log(id, "sum 6", count=4)
    user.command("scancel", "--batch", "--signal=USR1", "1")
    (run,) = user.finish(id)
    assert (run["state"], causes(run)) == ("completed", ["asked", "exit"])
    assert outputs(user) == [line * 2 for line in ONE_WORLD]


@each_library
def test_each_trial_is_a_new_world_and_an_abort_fails_the_run(start_cluster, library):
    user = build(start_cluster(TmpFS="/mnt"), library)
    if is_refused_for_want_of_pmix(user, library):
        return
    user.write("go.sh", "cd .\ntime env A=1 sum\n")
    user.stint("run", *FOUR, "--trials=2", "--preflight=true", "--", "bash", "go.sh")
    assert outputs(user) == [line * 2 for line in ONE_WORLD]
    user.stint("run", *FOUR, "--", "sum", "abort", status=None, timeout=100)
    assert user.run(2)["state"] == "failed"
    assert user.stint("run", "--", "sum").stdout == "rank 0 of 1, sum 0\n"


@pytest.mark.parametrize("way", ["setting", "variable", "site"])
def test_a_program_that_hides_its_mpi_gets_the_type_that_srun_would_use(start_cluster, way):
    user = build(start_cluster(**{"MpiDefault": "pmi2"} if way == "site" else {}), "mpich")
    flags = ["--mpi=pmi2"] if way == "setting" else []
    env = {"SLURM_MPI_TYPE": "pmi2"} if way == "variable" else {}
    user.stint("run", *FOUR, *flags, "-e", "P=sum", "--", "sh", "-c", "$P", env=env)
    assert outputs(user) == ONE_WORLD


def test_ranks_meet_in_a_workers_slot_too(on_cluster):
    user = build(on_cluster, "mpich")
    user.stint("run", "n=1,2", "--workers=1", "--nproc-per-node=4", "--", "sum")
    assert outputs(user, "1.1") == outputs(user, "1.2") == ONE_WORLD


def test_mpi4py_is_offered_each_kind_that_the_site_has(start_cluster):
    user = start_cluster(TmpFS="/mnt")
    user.write("mpi4py.py", "MPI = None")
    report = "print(*(os.environ.get(name) for name in ('RANK', 'PMI_RANK', 'PMIX_RANK')))"
    user.write("train.py", f"import os\nfrom mpi4py import MPI\n{report}\n")
    user.stint("run", *FOUR, "--", PYTHON, "-u", "-m", "train")
    of_pmix = range(4) if has_pmix(user) else [None] * 4
    assert outputs(user) == [f"{rank} {rank} {of_pmix[rank]}\n" for rank in range(4)]


def test_a_site_with_no_pmi_that_fits_fails_the_run_with_the_cause(on_cluster):
    user = build(on_cluster, "mpich")
    user.stint("run", *FOUR, "--mpi=nonesuch", "--", "sum", status=1)
    assert "srun --mpi=nonesuch could not start" in user.run(1)["reason"]
    user.wrap("srun", ONLY_NONE)
    user.stint("run", *FOUR, "--", "sum", status=1)
    assert "sum uses MPI: it needs pmi2, which 'srun --mpi=list' does not" in user.run(2)["reason"]
    assert user.output(1) + user.output(2) == ""


@each_library
def test_ranks_that_could_not_meet_here_are_not_run_as_worlds_of_one(user, library):
    build(user, library).stint("run", *FOUR, "--", "sum", status=1)
    assert "'mpiexec -n 4 PROGRAM' as one rank" in user.run(1)["reason"]
    user.stint("run", *FOUR, "--", "ls", user.bin / "sum")
    if library == "mpich":
        user.stint("run", *FOUR, "--mpi=none", "--", "sum")
        assert outputs(user, 3) == ["rank 0 of 1, sum 0\n"] * 4
