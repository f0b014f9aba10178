"""What is particular to Grid Engine. test_conformance.py has what it shares with all platforms."""

import re

import pytest
from support.cluster import UID, why_unavailable
from support.gridengine import GridEngine
from support.tools import unavailable
from support.user import User
from support.waiting import wait_until
from support.workers import HOLD, release

pytestmark = [pytest.mark.conformance, pytest.mark.hosts]

TWICE = "echo $JOB_ID; [ $STINT_ATTEMPT = 2 ] || exit 75"
PIPELINE = f"""
tasks:
  first: {{run: '{TWICE}; touch model'}}
  second: {{needs: first, run: 'ls "$STINT_NEEDS_FIRST/model"'}}
"""


@pytest.fixture
def start(folder, binary):
    """Called with GridEngine's arguments, it gives that cluster's ordinary user."""
    if reason := why_unavailable():
        unavailable(reason)
    clusters = []

    def start_one(**options):
        clusters.append(GridEngine(folder / "cluster", **options).__enter__())
        return User(folder, binary, clusters[-1], UID)

    yield start_one
    for cluster in clusters:
        cluster.__exit__()


def shown(user, id):
    return " ".join(user.command("qstat", "-j", user.run(id)["job_id"]).stdout.split())


def test_a_new_job_avoids_a_node_that_failed_its_check(start):
    user = start()
    once = "mkdir ~/failed 2>/dev/null && hostname >~/failed/host; ! grep $(hostname) ~/failed/host"
    user.stint("run", f"--health={once}", "--", "true")
    bad = (user.home / "failed/host").read_text().strip()
    submitted = user.stint("submit", "--qsub=-h", "--", "true")
    assert f"avoiding {bad}," in submitted.stderr and f"!{bad}" in shown(user, 2).replace("(", "")


def test_settings_reach_it_by_the_sites_names_and_no_variable_is_shown_or_left(start):
    user = start()
    flags = ["-J", "1 b", "-p", "short.q", "-A", "lab", "-t", "10", "-c4", "--gpus=1", "--mem=1G"]
    flags += ["-x", "n[1-2]", "--qsub", "-h -l arch=lx-amd64"]
    id = user.submit(*flags, "--", "hostname", env={"TOKEN": "hunter2"})
    job = shown(user, id)
    for part in ("_1_b", "short.q", "project: lab", "h_rt=600", "smp range: 4", "gpu=0.25"):
        assert part in job
    assert "mem_free=1024M" in job and "arch=lx-amd64" in job and "hunter2" not in job
    user.command("qrls", user.run(id)["job_id"])
    user.stint("wait", id)
    assert user.output(id) == "n3\n"
    search = ["grep", "-r", "hunter2", user.home]
    wait_until(lambda: user.command(*search, status=None).returncode == 1, "the variables to go")

    for flags, complaint in [
        (["-t", "3d"], "would never start"),
        (["-p", "absent"], "unknown queue"),
        (["--qos", "high"], "has no qos"),
        (["--gpus", "a100:1"], "no types of GPU"),
        (["--gpus=1", "--gpu-resource=cards"], "Name it as gpu_resource"),
        (["-N2", "-c9"], "as parallel_env"),
        (["--qsub", "-q all.q"], "use 'partition'"),
    ]:
        assert complaint in user.refused("submit", *flags, "--", "true")
    user.write("job.sh", "#!/bin/sh\n#SBATCH -t 5\ntrue\n")
    assert "would ignore #SBATCH" in user.refused("submit", "job.sh")


def test_a_run_goes_on_where_nodes_may_neither_submit_nor_ask(start):
    user = start(nodes_submit=False)
    user.configure(PIPELINE)
    assert [len(run["attempts"]) for run in user.json("wait", user.submit("second"))] == [2, 1]
    assert len(set(user.output("1.1").split())) == 1
    user.stint("run", "--workers=1", "n=1..3", "--", "true")


def test_a_run_goes_on_in_a_fresh_job_where_exit_99_is_forbidden(start):
    user = start(qmaster_params="FORBID_RESCHEDULE=true")
    user.configure(PIPELINE + "defaults: {qsub: -h}")
    user.command("qrls", *(run["job_id"] for run in user.runs(user.submit("second"))))
    assert [len(run["attempts"]) for run in user.json("wait", 1)] == [2, 1]
    assert len(set(user.output("1.1").split())) == 2


def test_the_new_job_of_a_held_run_begins_held(start):
    user = start()
    id = user.submit("--qsub=-h", "--", "true")
    old = user.run(id)["job_id"]
    user.stint("hold", id)
    user.stint("update", id, "--time=9m", "--qsub=-p -1")
    new = user.run(id)["job_id"]
    assert new != old and re.search(rf"^ *{new} .* hqw ", user.command("qstat").stdout, re.M)
    user.stint("release", id)
    user.stint("wait", id)


def test_a_job_is_found_by_its_token_when_qsub_gives_no_answer(start):
    user = start()
    user.wrap("qsub", '[[ $* == *-ac* ]] || exec $REAL "$@"; $REAL "$@" >/dev/null; exit 1')
    user.stint("wait", user.submit("n=1,2", "--", "sh", "-c", 'echo $n >>"$HOME/started"'))
    assert sorted((user.home / "started").read_text().split()) == ["1", "2"]


def test_what_became_of_a_job_is_told_and_a_failed_query_is_no_end(start):
    user = start(reporting_params="accounting=true accounting_flush_time=00:00:10")
    id = user.submit("--max-parallel=1", "n=1..3", "--", "sh", "-c", f"echo up; {HOLD}")
    user.await_log(f"{id}.1", "up")
    assert all(run["stale"] for run in user.json("ls", id, env={"SGE_QMASTER_PORT": "1"}))
    second = user.run(f"{id}.2")["job_id"]
    assert user.json("ls", "--job", second)[0]["id"] == f"{id}.2"
    user.command("qdel", second, user.run(f"{id}.1")["job_id"])
    user.await_log(f"{id}.3", "up")
    release(user)
    assert [run["state"] for run in user.finish(id)] == ["cancelled", "cancelled", "completed"]

    user.stint("check")
    user.cluster.login.root("mount", "-t", "tmpfs", "own", "/mnt")
    (run,) = user.finish(user.submit("--runs-dir", "/mnt/runs", "--", "true"))
    assert run["state"] == "failed" and "/mnt/runs" in run["reason"]


def test_a_cancel_gives_term_and_teardown_and_a_retry_reaches_every_node_again(start):
    user = start()
    script = "[ $STINT_ATTEMPT = 3 ] || exit; trap 'echo term; exit' TERM; echo up; sleep 99 & wait"
    flags = ["-N2", "--retries=2", "--teardown", "echo cleared"]
    id = user.submit(*flags, "--", "sh", "-c", script)
    user.await_log(id, "up", count=2)
    user.stint("cancel", id)
    assert user.states(id) == ["cancelled"] and user.logs(id).count("term") == 2
    assert user.logs(id).count("cleared") == 6


@pytest.mark.exhaustive
@pytest.mark.parametrize("how", ["dies", "is cut off"])
def test_a_run_goes_on_without_a_lost_node(start, how):
    user = start(max_unheard="0:0:20")
    id = user.submit("-N2", "--", "sh", "-c", f"echo up; {HOLD}")
    user.await_log(id, "up", count=2)
    dead = user.run(id)["attempts"][0]["hosts"][1]
    if how == "dies":
        user.cluster.kill_node(dead)
    else:
        user.cluster.set_link(dead, "down")
    user.await_log(id, "up", count=4, timeout=150)
    release(user)
    (run,) = user.json("wait", id)
    assert len(run["attempts"]) == 2 and dead not in run["attempts"][1]["hosts"]


def test_a_worker_spreads_over_nodes_and_carries_runs_of_several(start):
    user = start()
    where = ["--", "sh", "-c", f"echo $(hostname) $CUDA_VISIBLE_DEVICES up; {HOLD}"]
    id = user.submit("--workers=1", "--slots=4", "--gpus=1", "n=1..4", *where)
    user.await_states(id, *["running"] * 4)
    release(user)
    assert len({user.output(run["id"]) for run in user.json("wait", id)}) == 4
    runs = user.json("wait", user.submit("--workers=1", "-N2", "n=1,2", *where))
    assert all(len(set(user.output(run["id"]).splitlines())) == 2 for run in runs)


def test_a_script_keeps_its_shell_folder_slots_logs_and_limits(start):
    user = start()
    user.write(user.home / "logs/old.err", "before\n")
    user.write(
        "job.sh",
        """\
        #$ -S /bin/bash -N old -pe mpi 3 -v A="a b"
        #$ -l h_rt=0:2:0,s_rt=0:0:5 -o logs -e $HOME/logs/$JOB_NAME.err
        trap 'echo warned >&2; exit' USR1
        echo "${BASH_VERSION:+bash} $PWD $A $NSLOTS $(wc -l <$PE_HOSTFILE)"
        qrsh -inherit "$(tail -1 $PE_HOSTFILE | cut -d' ' -f1)" echo elsewhere
        while :; do sleep 0.2; done
        """,
    )
    (run,) = user.finish(user.submit("job.sh"))
    assert run["state"] == "timeout"
    out = (user.home / f"logs/old.o{run['job_id']}").read_text()
    assert out.startswith(f"bash {user.home} a b 3 3\n")
    assert (user.home / "logs/old.err").read_text() == "before\nwarned\n"
    user.write("job.sh", "#$ -l h_rt=12\nsleep 99\n")
    assert [run["state"] for run in user.finish(user.submit("job.sh"))] == ["timeout"]
