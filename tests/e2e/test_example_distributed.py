"""examples/distributed, by the commands of its README."""

import random
import re
import subprocess
import tarfile
from pathlib import Path

import pytest
from support.examples import EXAMPLES, install_example
from support.terminal import Terminal

EXAMPLE = EXAMPLES / "distributed"
SHORT = ["--", "--steps", 40]


def install(user):
    """The example, with its shards made behind a link to another disk."""
    install_example(user, "distributed")
    words = random.Random(0).choices(["one", "two", "three", "four"], k=6000)
    user.write("raw/text", " ".join(words))
    (user.home / "disk").mkdir()
    (user.project / "shards").symlink_to(user.home / "disk")
    user.own(user.home)
    assert "wrote 1282 shards" in user.stint("run", "shards").stdout
    return user


def quick_venv(user):
    user.command("python3", "-m", "venv", "--system-site-packages", "--without-pip", ".venv")
    return user


def assert_learned(run):
    # Guessing among 256 bytes would give 5.5.
    assert run["state"] == "completed" and run["metrics"]["loss"] < 3
    assert (Path(run["dir"]) / "model.pt").exists()


@pytest.mark.heavy
def test_housekeeping_runs_in_place_even_on_a_login_node(on_cluster):
    user = install(on_cluster)
    assert all(task["help"] for task in user.json("tasks"))
    assert "is not a folder" in user.stint("run", "shards", "source=nowhere", status=1).stderr
    user.stint("run", "venv", env={"PIP_NO_INDEX": "1"})
    user.write("where.py", "import sys; print(sys.prefix, sys.argv[1:])")
    shown = user.stint("run", "python", "-P", "local", "--", "where.py", "a b").stdout
    assert shown == f"{user.project}/.venv ['a b']\n"
    shown = user.stint("run", "exec", "-P", "local", "--", "sh", "-c", "echo $VIRTUAL_ENV").stdout
    assert shown == f"{user.project}/.venv\n"
    user.stint("run", "clean")
    assert not (user.project / ".venv").exists()
    assert user.command("squeue", "-h", "-t", "all").stdout == ""


def test_training_refuses_to_start_with_a_shard_missing(user):
    quick_venv(install(user))
    (user.project / "shards/train-0700.bin").unlink()
    assert "1281 of 1282" in user.refused("run", "train").replace(",", "")


@pytest.mark.heavy
def test_two_simulated_nodes_train_each_with_a_pane(user):
    quick_venv(install(user)).env.update(TMUX_TMPDIR=str(user.home))
    id = user.submit("train", "--nodes", 2, "--tmux", *SHORT)
    assert len(user.command("tmux", "list-panes", "-t", f"stint-{id}").stdout.splitlines()) == 2
    assert_learned(*user.finish(id))
    assert "rank 1 of 2 has 641 shards" in user.logs(id)


@pytest.mark.heavy
def test_two_machines_started_by_hand_train_together(on_cluster):
    user = quick_venv(install(on_cluster))
    words = ["stint", "run", "train", "-P", "local", "--nodes", "2", "--master", "n1"]
    machines = [
        subprocess.Popen(
            [*user.cluster.hosts[name].enter(user.uid, user.project), *words]
            + ["--node-rank", str(rank), *map(str, SHORT)],
            env=user.env,
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank, name in enumerate(["n1", "n2"])
    ]
    first, second = (machine.communicate(timeout=400)[0] for machine in machines)
    assert [machine.returncode for machine in machines] == [0, 0]
    assert "rank 1 of 2" in second and float(re.findall(r"loss=(\S+)", first)[-1]) < 3


def stand_in_for_base_image(user, docker):
    """No registry is in reach, so the base image is a shell around this machine's /usr."""
    (name,) = re.findall(r"FROM (\S+)", (EXAMPLE / "Dockerfile").read_text())
    links = {name: f"usr/{name}" for name in ("bin", "lib", "lib64")}
    with tarfile.open(user.folder / "base.tar", "w") as archive:
        archive.add("/etc/alternatives")
        archive.add("/tmp", recursive=False)
        for path, target in {**links, "opt/python": "/usr/bin/python3"}.items():
            entry = tarfile.TarInfo(path)
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            archive.addfile(entry)
    docker.everywhere("import", "--change=ENV PATH=/opt:/bin", user.folder / "base.tar", name)
    text = (EXAMPLE / "stint.yaml").read_text()
    user.configure(text.replace("runtime: docker", "runtime: docker, mounts: ['/usr:/usr:ro']"))


@pytest.mark.heavy
def test_it_all_runs_in_docker(user, provide):
    docker = provide(install(user), "docker")
    stand_in_for_base_image(user, docker)
    user.stint("run", "image", "zone=Europe/Vienna")
    shown = user.stint("run", "exec", "-P", "docker", "--", "printenv", "TZ").stdout
    assert shown == "Europe/Vienna\n"
    assert_learned(*user.finish(user.submit("train", "-P", "docker", *SHORT)))
    with Terminal(user, "stint", "shell", "-P", "docker", env={"DISPLAY": ":7"}) as terminal:
        terminal.type('echo "$DISPLAY $PYTHONDONTWRITEBYTECODE $(ls shards/ | wc -l)"; exit\n')
        terminal.expect(":7 1 1282")
        assert terminal.finish() == 0
    assert docker.containers() == []
