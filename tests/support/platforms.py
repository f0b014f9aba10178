"""What the conformance suite knows of each platform: its commands, and how its scripts begin."""

from dataclasses import dataclass


@dataclass
class Platform:
    name: str
    # A header for an array of the elements 2 and 4, named "old", which writes to old-ELEMENT.out.
    header: str
    element: str
    job_name: str
    cancel: str = ""
    # A shell command that prints a line for each of the user's jobs, with its id first.
    listing: str = ""


SBATCH = dict(
    header="#SBATCH -J old -t 5\n#SBATCH --array=2-4:2\n#SBATCH -o old-%a.out",
    element="SLURM_ARRAY_TASK_ID",
    job_name="SLURM_JOB_NAME",
)
PLATFORMS = {
    "local": Platform("local", **SBATCH),
    "slurm": Platform("slurm", **SBATCH, cancel="scancel", listing="squeue --me -h -o %F"),
    "gridengine": Platform(
        "gridengine",
        header="#$ -N old -l h_rt=0:5:0 -cwd\n#$ -t 2-4:2\n#$ -j y -o old-$TASK_ID.out",
        element="SGE_TASK_ID",
        job_name="JOB_NAME",
        cancel="qdel",
        listing='qstat -u "$(id -un)"',
    ),
    "pbs": Platform(
        "pbs",
        header="#PBS -N old -l walltime=0:5:0\n#PBS -J 2-4:2\n#PBS -j oe -o old-^array_index^.out\n"
        'cd "$PBS_O_WORKDIR"',
        element="PBS_ARRAY_INDEX",
        job_name="PBS_JOBNAME",
        cancel="qdel",
        listing='qselect -u "$(id -un)"',
    ),
    # A worker's start file is there for as long as it runs, and the id is in the name of its log.
    "machines": Platform(
        "machines",
        **SBATCH,
        listing='for f in "$STINT_HOME"/runs/*/records/job-*.start; do'
        ' ls "${f%/*}" | sed -n "s/^machines-//p"; done',
    ),
}


def settle_in(user, name, settings=""):
    """Makes a user ready for the suite. `settings` are YAML's "key: value, ..." for every run."""
    user.platform = PLATFORMS[name]
    config = f"defaults: {{time: 5m, profile: {name}}}\nprofiles: {{{name}: {{{settings}}}}}\n"
    user.write(user.home / ".config/stint/config.yaml", config)
    return user
