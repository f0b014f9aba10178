"""`info` and the profile that `init` writes from it."""

import pytest
from support.cluster import USER
from support.waiting import wait_until


def by_name(rows):
    return {row["name"]: row for row in rows}


def test_free_nodes_and_gpus_follow_jobs_and_drains(on_cluster):
    id = on_cluster.submit("--gpus", 1, "-x", "n[2-3]", "--", "sleep", "infinity")
    on_cluster.await_states(id, "running")
    on_cluster.cluster.admin("scontrol", "update", "NodeName=n3", "State=DRAIN", "Reason=test")
    info = on_cluster.json("info")
    batch, urgent = info["partitions"]
    assert (batch["name"], batch["default"], batch["max_time"]) == ("batch", True, 48 * 3600)
    assert (urgent["default"], urgent["max_time"]) == (False, 3600)
    assert (batch["free_nodes"], batch["nodes"], batch["cpus"]) == (1, 3, 24)
    # Both partitions hold every node, and the cluster's count has each once.
    assert batch["gpus"] == info["gpus"] == [dict(type=None, total=6, free=3, most_on_a_node=2)]
    assert (info["accounting"], info["accounts"], info["user"]) == (False, [], USER)
    text = on_cluster.stint("info").stdout
    assert "batch*" in text and "3/6" in text and "Accounting is off" in text


def test_gpus_are_counted_by_type(on_cluster):
    rows = """
        a1 batch mixed 4/4/0/8 1000 gpu:a100:4(S:0-1),shard:8 gpu:a100:3(IDX:0,2-3),shard:0
        a2 batch idle* 0/8/0/8 1000 gpu:a100:4(S:0-1) gpu:a100:0(IDX:N/A)
        b1 batch idle~ 0/8/0/8 1000 gpu:a100:1,gpu:1g.5gb:7 gpu:a100:0,gpu:1g.5gb:0
        c1 batch allocated 8/0/0/8 1000 gpu:v100:2 gpu:v100:0(IDX:N/A)
        d1 batch idle 0/8/0/8 1000 (null) gpu:0
        cut short"""
    on_cluster.wrap("sinfo", f"echo '{rows}'")
    counts = {gpu["type"]: (gpu["free"], gpu["total"]) for gpu in on_cluster.json("info")["gpus"]}
    assert counts == {"a100": (2, 9), "1g.5gb": (7, 7), "v100": (0, 2)}


@pytest.mark.slow
def test_init_picks_an_account_and_qos_that_the_cluster_accepts(start_cluster):
    user = start_cluster(accounting=True, AccountingStorageEnforce="associations,qos")
    admin = user.cluster.admin
    for words in (
        "add qos long MaxWall=1-0 MaxJobsPU=3 MaxTRESPU=cpu=16",
        "add qos staff",
        "add account speech-2",
        f"add user {USER} account=speech-2 qos=normal,long",
    ):
        admin("sacctmgr", "-i", *words.split())
    admin("scontrol", "update", "PartitionName=batch", "AllowQos=staff")
    admin("scontrol", "update", "PartitionName=urgent", "AllowQos=long")
    info = user.json("info")
    accounts, qos, partitions = (by_name(info[key]) for key in ("accounts", "qos", "partitions"))
    assert {name: row["default"] for name, row in accounts.items()} == {
        "lab": True,
        "speech-2": False,
    }
    assert set(qos) == {"normal", "long"}
    assert [qos["long"][key] for key in ("max_time", "max_running", "max_at_once")] == [
        86400,
        3,
        "cpu=16",
    ]
    assert not partitions["batch"]["usable"]
    assert partitions["urgent"]["access"] == [{"account": "speech-2", "qos": ["long"]}]
    assert "not for your accounts" in user.stint("info").stdout

    user.stint("init")
    wait_until(lambda: not user.stint("check", "--no-job", status=None).returncode, "the account")
    shown = "echo $SLURM_JOB_PARTITION $SLURM_JOB_ACCOUNT $SLURM_JOB_QOS"
    assert user.stint("run", "--", "sh", "-c", shown).stdout == "urgent speech-2 long\n"


def test_init_without_accounting_writes_a_project_that_runs_here_and_there(on_cluster):
    on_cluster.write("train.py", "import socket; print(socket.gethostname())")
    on_cluster.env["SCRATCH"] = str(on_cluster.home / "scratch")
    on_cluster.stint("init")
    text = (on_cluster.project / "stint.yaml").read_text()
    assert "partition: batch" in text and "# urgent: up to 1h, 3 nodes, GPUs: 6" in text
    assert on_cluster.stint("run", "train").stdout == "n1\n"
    assert on_cluster.run(1)["dir"].startswith(on_cluster.env["SCRATCH"])
    assert on_cluster.stint("run", "train", "-P", "local").stdout == "login\n"


def test_when_slurm_is_silent_info_fails_and_init_still_writes(on_cluster):
    on_cluster.wrap("scontrol", "echo 'Unable to contact slurm controller' >&2; exit 1")
    assert "does not answer" in on_cluster.stint("info", status=125).stderr
    assert "writing no profile" in on_cluster.stint("init").stderr
    assert [task["name"] for task in on_cluster.json("tasks")] == ["train"]


def test_info_describes_the_platform_that_the_profile_names(on_cluster):
    on_cluster.configure("profiles: {desk: {backend: local}}")
    assert on_cluster.json("info")["backend"] == "slurm"
    assert on_cluster.json("info", "-P", "desk")["backend"] == "local"
    assert on_cluster.json("info", env={"STINT_PROFILE": "local"})["backend"] == "local"


def test_without_slurm_info_describes_this_machine(user):
    info = user.json("info", env={"CUDA_VISIBLE_DEVICES": "2,3"})
    assert (info["backend"], info["cpus"], info["gpu_ids"]) == ("local", 4, ["2", "3"])


def test_init_finds_a_venv_and_never_replaces_a_file(user):
    user.write(".venv/bin/python", "#!/bin/sh\necho from the venv\n", executable=True)
    user.stint("init")
    assert user.stint("run", "train").stdout == "from the venv\n"
    user.configure("tasks: {}")
    assert "already exists" in user.refused("init")
    assert (user.project / "stint.yaml").read_text() == "tasks: {}"
