"""Slurm sees the same request from `stint submit SCRIPT` as from plain sbatch."""

import random
import re

import pytest

# Each inner list holds options that cannot stand together. A pair is a name and a value.
OPTIONS = [
    [("job-name", "plain"), ("J", "two words"), ("job", 'it\'s "#1" \\o/')],
    [("time", "30"), ("t", "1-24:00:00"), ("time", "2880:00"), ("time", "1-2"), ("t", "0:90")],
    [("nodes", "2"), ("N", "1-3"), ("nodelist", "n2"), ("x", "n[1,3]"), ("exclude", "n1")],
    [("ntasks-per-node", "2"), ("n", "3"), ("tasks-per-node", "1")],
    [("cpus-per-task", "2"), ("c", "1"), ("mincpus", "2"), ("cpus-per-t", "2")],
    [("mem", "2G"), ("mem", "500"), ("mem", "1gb"), ("mem", "0"), ("mem-per-cpu", "900000k")],
    [("gres", "gpu:1"), ("gpus-per-node", "2"), ("gres", "gpu")],
    [("partition", "batch"), ("p", "batch,urgent"), ("part", "batch")],
    [("account", "lab"), ("A", "other")],
    [("mail-type", "END,FAIL"), ("mail-type", "all"), ("mail-user", "someone@localhost")],
    [("exclusive", None), ("exclusive=user", None), ("s", None), ("contiguous", None)],
    [("no-requeue", None), ("requeue", None), ("k", None)],
    [("nice=7", None), ("begin", "2099-01-01"), ("time-min", "1"), ("sockets-per-node", "1")],
    [("comment", "a | b"), ("dependency", "singleton"), ("D", ".."), ("chdir", "/tmp")],
    [("array", "1-5:2%2"), ("a", "3"), ("array", "0,2,9-11")],
    [("err", "e.txt"), ("o", "%x.out"), ("signal", "B:USR1@30"), ("export", "NONE")],
]
OWN_FIELDS = re.compile(
    r"(JobId|ArrayJobId|SubmitTime|AccrueTime|Priority|LastSchedEval|Scheduler|AllocNode:Sid)=\S*"
)


def quoted(value, choose):
    escaped = re.sub(r"""([\\'"#])""", r"\\\1", value)
    bare = [] if " " in value else [escaped, escaped]
    return choose([f'"{escaped}"', f"'{escaped}'", *bare])


def written(name, value, choose):
    if value is None:
        return f"-{name}" if len(name) == 1 else f"--{name}"
    if len(name) == 1:
        return f"-{name}{choose(['', ' '])}{quoted(value, choose)}"
    return f"--{name}{choose(['=', ' ', '=', chr(9)])}{quoted(value, choose)}"


def generated_script(seed):
    chance = random.Random(seed)
    choose = chance.choice
    text = "#!/bin/bash\n#SBATCH --hold"
    for choices in chance.sample(OPTIONS, 8):
        ending = choose(["", " # a comment -N 9", "#tight", "\n\n# words\n##SBATCH -N 9", " "])
        start = choose([f"{ending}\n#SBATCH ", f"{ending}\n#SBATCH", "\n#SBATCH\t", " "])
        text += start + written(*choose(choices), choose)
    return text + choose(["\n  #SBATCH -N 9\ntrue\n", "\ntrue\n#SBATCH -N 9\n", "\n#SBATCH\ntrue"])


def request(user, job):
    """All that scontrol shows, less what tells two jobs apart and where stint keeps its files."""
    shown = user.command("scontrol", "show", "job", job).stdout
    shown = re.sub(r"(StdOut|StdErr|SubmitLine)=.*", "", re.sub(r"Command=.*/", "Command=", shown))
    shown = shown.replace("=gres/", "=gres:")  # As older releases write it.
    shown = re.sub(r"\n *Comment= *\n", "\n", re.sub(r" ?stint:\w+", "", shown))
    return OWN_FIELDS.sub("", re.sub(r"EligibleTime=20[^9]\S*", "", shown)).split()


def job_of(user, *words):
    return user.runs(user.submit(*words))[0]["job_id"].split("_")[0]


def assert_same_request(user, plain_flags=(), flags=()):
    plain = user.command("sbatch", "--parsable", *plain_flags, "job.sh", "an arg", status=None)
    if plain.returncode:
        user.refused("submit", *flags, "job.sh", "an arg")
        return False
    ours = request(user, job_of(user, *flags, "job.sh", "an arg"))
    assert ours == request(user, plain.stdout.strip()), (user.project / "job.sh").read_text()
    return True


def test_generated_headers_ask_for_what_sbatch_would(on_cluster):
    accepted = 0
    for seed in range(120):
        on_cluster.write("job.sh", generated_script(seed).encode())
        accepted += assert_same_request(on_cluster)
    assert accepted > 80


def test_pbs_lines_and_sbatch_variables_keep_their_meaning(on_cluster):
    on_cluster.write("job.sh", "#!/bin/sh\n#SBATCH -H -A mine\n#PBS -l nodes=2\ntrue\n")
    on_cluster.env["SBATCH_ACCOUNT"] = "inherited"
    assert assert_same_request(on_cluster)
    assert {"NumNodes=2-2", "Account=inherited"} <= set(request(on_cluster, "2"))


@pytest.mark.parametrize(
    "flags", [["--time=5"], ["-N", "1", "-J", "renamed"], ["--ntasks", "6", "-w", "n[1-2]"]]
)
def test_flags_override_the_header(on_cluster, flags):
    on_cluster.write("job.sh", "#!/bin/sh\n#SBATCH -H -t 60 -N 2 -n 2 -J first --mem=1G\ntrue\n")
    assert assert_same_request(on_cluster, flags, flags)


def test_a_flag_replaces_its_whole_group(on_cluster):
    on_cluster.write("job.sh", "#!/bin/sh\n#SBATCH -H --mem=1G --gres=gpu:2\ntrue\n")
    shown = request(on_cluster, job_of(on_cluster, "--mem-per-cpu=300M", "--gpus=1", "job.sh"))
    assert {"MinMemoryCPU=300M", "TresPerJob=gres:gpu:1"} <= set(shown)
    assert not any(field.startswith("TresPerNode") for field in shown)


def test_a_named_profile_moves_the_script(on_cluster):
    user = on_cluster
    user.configure("profiles: {here: {partition: urgent, time: 9, sbatch: [--nice=1]}}")
    user.write("job.sh", "#!/bin/sh\n#SBATCH -H -p far -A away -q odd -t 5 --nice=4\ntrue\n")
    assert "no partition 'far'" in user.refused("submit", "job.sh", env={"STINT_PROFILE": "here"})
    shown = set(request(user, job_of(user, "-P", "here", "job.sh")))
    assert {"Partition=urgent", "Account=(null)", "TimeLimit=00:05:00", "Nice=4"} <= shown


def test_options_that_stint_has_never_heard_of_reach_sbatch(on_cluster):
    user = on_cluster
    user.write("job.sh", "#!/bin/sh\n#SBATCH -H\n#SBATCH --site-flavour mild --site-x\ntrue\n")
    assert "job.sh:3: " in user.refused("submit", "job.sh")
    user.wrap(
        "sbatch", 'grep SBATCH "${@: -1}" >~/seen; sed -i "/site\\|mild/d" "${@: -1}"; $REAL "$@"'
    )
    user.submit("job.sh")
    words = re.findall(r'"(.*)"', (user.home / "seen").read_text())
    assert words == ["-H", "--site-flavour", "mild", "--site-x"]


def test_no_flag_or_argument_adds_a_line_to_the_batch_script(on_cluster):
    user = on_cluster
    user.write("job.sh", '#!/bin/sh\nprintf %s "$1"\n')
    user.wrap("sbatch", 'cat "${@: -2:1}" >~/seen; exec $REAL "$@"')
    text = 'a"\ntouch ~/ran; $(touch ~/ran)'
    assert user.stint("run", f"--wckey={text}", "job.sh", text).stdout == text
    first, directive, command = (user.home / "seen").read_text().splitlines()
    assert directive.startswith("#SBATCH") and "touch" not in first + command
    assert not (user.home / "ran").exists()
