"""Driving other hosts from a laptop that shares no disk with them, through a real sshd."""

import contextlib
import json
import os
import random
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support.over_ssh import CONFIG, ONE_TIME_CODES, socket_on
from support.python_packages import give_conda
from support.terminal import Terminal
from support.tools import unavailable
from support.user import PYTHON
from support.uv_projects import give_uv, pyproject
from support.waiting import wait_until

UNAME = '#!/bin/sh\n[ $1 = -m ] || printf "Linux "; echo {cpu}\n'
ELF_MACHINE = 18  # Where a program's file says which CPU it is for.
GIVE_ONE_GPU = "export CUDA_VISIBLE_DEVICES=0\n"
AWAIT_GO = "until [ -e ~/go ]; do sleep 0.05; done"


def submit(me, *words, **options):
    return me.stint("submit", *words, **options).stdout.strip()


def go(server):
    server.write(server.home / "go", "")


def mirror_on(server):
    (path,) = server.store.glob("projects/*/my projé")
    return path


def ask_port(me, port, message):
    """What comes back from the laptop's port, or nothing if it is not open yet."""
    with socket_on(me.cluster.login) as connection, contextlib.suppress(ConnectionError):
        connection.settimeout(120)
        connection.connect(("127.0.0.1", port))
        connection.sendall(message)
        with connection.makefile("rb") as answer:
            return answer.read(len(message))


ECHO = """
    import socket, sys
    server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
    print("listening", flush=True)
    while True:
        connection = server.accept()[0]
        while data := connection.recv(65536):
            connection.sendall(data)
"""


def test_a_sweep_goes_to_a_cluster_outlives_the_link_and_comes_back(network, me, start_cluster):
    campus = network.serve("campus", start_cluster())
    line = network.lines["campus"]
    me.write("train.sh", "echo committed\n")
    me.write("echo.py", ECHO)
    me.commit()
    me.write("train.sh", f"echo edited; {AWAIT_GO}; echo loss=$1 | tee best.pt\n")
    assert "batch" in me.stint("info", "-P", "campus").stdout

    sent = me.stint("submit", "train", "lr=0.3,0.1,0.2", "-P", "campus")
    assert sent.stdout == "campus:1\n" and "runs campus:1.1-3" in sent.stderr
    assert "Welcome" not in sent.stderr and "Maintenance" not in sent.stderr
    me.await_log("campus:1", "edited", 3)
    me.await_states("campus:1", *["running"] * 3)
    assert line.connections == 1

    message = bytes(range(256)) * 200
    words = ["attach", "campus:1.2", "--forward", "7000:7001", "--", PYTHON, "echo.py", 7001]
    with me.start("stint", *words) as session:
        assert session.stdout.readline() == "listening\n"
        assert ask_port(me, 7000, message) == message
        assert ask_port(me, 7000, b"no newline") == b"no newline"
        line.cut()
    offline = me.runs("campus:1")
    assert [(run["state"], run["stale"]) for run in offline] == [("running", True)] * 3

    go(campus)
    assert [run["state"] for run in campus.finish(1)] == ["completed"] * 3
    assert campus.run("1.1")["dir"].startswith(f"{campus.home}/scratch/runs/")
    line.mend()
    me.stint("wait", "campus:1")
    best = me.json("ls", "campus:1", "--sort", "loss")[0]
    assert (best["id"], best["submission"], best["stale"]) == ("campus:1.2", "campus:1", False)
    me.stint("fetch", best["id"], "best.pt", "--to", "../models")
    assert (me.home / "models/best.pt").read_text() == "loss=0.1\n"

    words = ["shell", "-P", "campus", "--forward", "7002", "--", PYTHON, "echo.py", 7002]
    with me.start("stint", *words) as session:
        assert session.stdout.readline() == "listening\n"
        assert ask_port(me, 7002, message) == message
        line.cut("up")
    wait_until(lambda: not campus.command("squeue", "-h").stdout, "the shell's job to end")
    assert "failed" not in me.stint("check", "-P", "campus", "--no-job").stdout


def test_of_several_workstations_the_one_with_a_free_gpu_is_taken(network, me, box):
    attic = network.workstation("attic")
    for host in (box, attic):
        host.write(host.home / ".profile", (host.home / ".profile").read_text() + GIVE_ONE_GPU)
    me.configure("profiles: {box: {host: box}, attic: {host: attic}}")
    words = ["-P", "box,attic", "--gpus=1", "--", "sleep", 600]
    me.await_states(submit(me, *words), "running")
    second = me.stint("submit", *words)
    assert second.stdout == "attic:1\n" and "box: its GPUs are busy" in second.stderr


def test_of_several_profiles_the_one_that_can_start_first_is_taken(network, me, box, start_cluster):
    campus = network.serve("campus", start_cluster())
    me.write("job.sbatch", "#!/bin/sh\n#SBATCH -t 5\necho script $1\n")
    assert submit(me, "-P", "campus,box", "job.sbatch", "ran") == "campus:1"
    assert me.stint("wait").returncode == 0 and me.output("campus:1") == "script ran\n"
    campus.command("sbatch", "-N3", "--exclusive", "-t", "600", "--wrap", "sleep 600")
    wait_until(lambda: "R" in campus.command("squeue", "-ho", "%t").stdout, "a full cluster")
    chosen = me.stint("submit", "-P", "campus,box", "--", "true")
    assert chosen.stdout == "box:1\n" and "campus: may start in 9h" in chosen.stderr
    network.lines["campus"].cut()
    assert submit(me, "-P", "campus,box", "--", "true") == "box:2"
    assert "unknown profile 'b'" in me.refused("submit", "-P", "box,b", "--", "true")


@pytest.mark.runs_here
def test_commands_work_there_and_name_ids_as_they_are_typed_here(me, box):
    me.write("train.sh", f"echo lr $1; [ $1 = 1 ] || exit 7; {AWAIT_GO}\n")
    assert submit(me, "--host", "local", "-P", "local", "--", "true") == "1"
    assert submit(me, "train", "lr=1,2") == "box:1"
    me.await_states("box:1", "running", "failed")
    assert "stint resume box:1.2" in me.stint("show", "box:1.2").stdout
    assert "submission box:1 " in me.stint("show").stdout
    assert "[box:1.2] lr 2" in me.logs("box:1")
    assert "run box:1.2 failed" in me.stint("wait", "box:1.2", status=7).stderr
    assert "run box:1.1" in me.stint("cancel", "box:1.1").stderr
    assert box.states(1) == ["cancelled", "failed"] and me.states(1) == ["completed"]
    go(box)
    me.stint("resume", "box:1.1", "--wait")
    assert me.stint("rerun", "box:1.2", "lr=1").stdout == "box:2\n"
    assert me.stint("run", "train", "lr=3", status=7).stdout == "lr 3\n"
    assert "lr" in me.stint("diff", "box:2", "box:3").stdout
    assert me.stint("report", "box:1").stdout == "report-box-1.html\n"
    assert "box:1.2" in (me.project / "report-box-1.html").read_text()
    assert "box:" in me.stint("info").stdout and me.stint("check", "train", "lr=1")
    assert [row["id"] for row in me.json("ls")][:4] == [1, "box:1", "box:2", "box:3"]
    listed = submit(me, "--commands", "-", input="echo one\necho two\n")
    assert [run["command"] for run in me.finish(listed)] == ["echo one", "echo two"]
    assert box.stint("rerun", 2).stdout.strip().isdigit()

    unread = "set -o pipefail; stint wait box:1.2 --json | true"
    me.command("bash", "-c", unread, status=7)
    me.command("bash", "-c", "stint logs box:1 >/dev/full", status=125)
    assert "is not an id" in me.refused("show", "1:2")
    assert "no submission box:99" in me.stint("show", "box:99", status=2).stderr
    assert "not all on box" in me.stint("cancel", "box:1", "1", status=2).stderr
    assert "stay on one host" in me.stint("rerun", "1", "-P", "box", status=2).stderr
    assert "stay on one host" in me.stint("rerun", "box:1", "-P", "campus", status=2).stderr
    assert "box:41" in me.stint("submit", "train", "--from", "1", status=2).stderr


@pytest.mark.runs_here
def test_comparing_labels_and_steering_work_there(network, me, box):
    me.write("train.sh", "echo loss=$1 | tee best.pt\n")
    network.workstation("attic")
    for words in (["lr=3,2"], ["lr=1,5"], ["lr=4", "--host", "attic"], ["lr=0.5", "-P", "local"]):
        me.stint("run", "train", *words)

    def ranked(*ids):
        return [run["id"] for run in me.json("ls", *ids, "--sort", "loss")]

    assert ranked("box:1", "box:2.1") == ["box:2.1", "box:1.2", "box:1.1"]
    assert ranked("attic:1", "1", "box:1") == ["1.1", "box:1.2", "box:1.1", "attic:1.1"]
    assert "attic:1.1" in me.stint("ls", "1", "attic:1", "box:2", "--sort", "min:loss").stdout
    best = me.stint("path", "box:1", "box:2", "--best", "min:loss", "--id").stdout.strip()
    assert best == "box:2.1" and me.stint("path", best).stdout == box.run("2.1")["dir"] + "\n"
    me.stint("tag", "box:1", "box:2", "paper")
    assert [row["id"] for row in me.json("ls", "--tag", "paper")] == ["box:1", "box:2"]
    assert me.stint("report", "box:1", "box:2").stdout == "report-box-1-2.html\n"
    assert me.stint("report", "--tag", "paper", "--host", "box").stdout == "report-box.html\n"
    assert "box:2.2" in (me.project / "report-box.html").read_text()

    id = submit(me, "--max-parallel", 1, "n=1,2", "--", "sh", "-c", AWAIT_GO, "{n}")
    me.await_states(id, "running", "pending")
    assert f"{id}.2" in me.stint("hold", f"{id}.2").stderr
    me.stint("update", f"{id}.2", "-t", "7m")
    go(box)
    me.await_states(id, "completed", "pending")
    me.stint("release", id)
    (attempt,) = me.finish(id)[1]["attempts"]
    assert round((attempt["deadline"] - attempt["started"]) / 60) == 7

    network.lines["box"].cut()
    assert [run["stale"] for run in me.json("ls", "box:1", "box:2.1", "1")] == [True] * 3 + [False]
    next(me.home.glob("**/hosts/box/runs-2.json")).unlink()
    assert "it was: 2 completed" in me.stint("ls", "box:2", status=125).stderr


@pytest.mark.parametrize("shell", ["/usr/bin/zsh", "/usr/bin/tcsh", "/usr/bin/fish"])
def test_words_stay_words_under_any_login_shell(network, me, shell):
    if not Path(shell).exists():
        unavailable(f"{shell} is not installed")
    box = network.workstation("box", shell)
    box.write(box.home / ".config/fish/config.fish", "echo Hi; set -x SCRATCH $HOME/scratch\n")
    words = ["$(touch a)", "'; touch b; '", "!x `y` \\", "two\nlines", "-oX=1", "box:1"]
    assert me.stint("run", "--", "printf", "%s|", *words).stdout == "|".join(words) + "|"


def test_a_host_is_only_ever_a_name_and_its_key_is_checked(me, box):
    for name in ("-oProxyCommand=touch x", "a b", "box;id", "$(id)", "../x", "a`id`"):
        assert "is not a host" in me.refused("submit", f"--host={name}", "--", "true")
    assert "is not an id" in me.refused("show", "--", "-oBatchMode=no:1")
    known = me.home / ".ssh/known_hosts"
    known.write_text("* " + (me.home / ".ssh/id_ed25519.pub").read_text())
    said = me.stint("submit", "--", "true", status=125).stderr
    assert "nothing was submitted" in said and "Host key verification failed" in said
    assert not (box.home / ".cache").exists()


def test_a_sweep_file_and_a_table_go_along_from_outside_the_project(me, box):
    sweep = "{method: grid, parameters: {a: {value: 1}}, command: [echo, '${args}']}"
    table = me.write(me.home / "points.csv", "b,c\nx,2\n")
    me.write(me.home / "sweep.yaml", sweep)
    assert me.stint("run", "../sweep.yaml", "--cases", table).stdout == "--a=1 --b=x --c=2\n"
    assert box.states(1) == ["completed"]


def test_one_prompt_serves_many_commands_through_a_jump_host(me, box):
    me.command("ssh-keygen", "-qp", "-P", "", "-N", "open sesame", "-f", "../.ssh/id_ed25519")
    with open(me.home / ".ssh/config", "a") as config:
        config.write("Host inner\n HostName 127.0.0.1\n ProxyJump box\n")
    session = "stint run --host inner -- echo first-run; stint ls inner:1 --watch; stint show"
    with Terminal(me, "sh", "-c", session) as terminal:
        for _ in ("the jump host", "the host"):
            terminal.expect("passphrase")
            terminal.type("open sesame\n")
        terminal.expect("first-run")
        terminal.expect("run inner:1.1 (echo) completed")
        assert terminal.finish() == 0 and terminal.screen.count("passphrase") == 2


def test_one_code_of_a_second_factor_serves_many_commands(network, me):
    if not list(Path("/usr/lib").glob("**/security/pam_oath.so")):
        unavailable("libpam-oath is not installed")
    network.workstation("box", codes=True)
    line = network.lines["box"]
    with Terminal(me, "stint", "submit", "--", "sh", "-c", f"echo up; {AWAIT_GO}") as terminal:
        for code in ("000000", ONE_TIME_CODES[0]):
            terminal.expect("One-time password")
            terminal.type(f"{code}\n")
        terminal.expect("box:1")
        assert terminal.finish() == 0
    me.await_log("box:1", "up")
    assert me.stint("run", "--", "echo", "again").stdout == "again\n" and line.connections == 1

    with Terminal(me, "stint", "logs", "-f", "box:1") as terminal:
        terminal.expect("up")
        line.cut("up")
        terminal.expect("One-time password")
        listing = me.stint("ls")
        assert "box:1" in listing.stdout and "To log in: stint ls --host box" in listing.stderr
        terminal.type(f"{ONE_TIME_CODES[1]}\n")
        go(network.users[-1])
        assert terminal.finish() == 0
    assert me.states("box:1") == ["completed"]
    kept = b"".join(path.read_bytes() for path in me.home.rglob("*") if path.is_file())
    assert not any(code.encode() in kept for code in ONE_TIME_CODES)


@pytest.mark.heavy
def test_environments_containers_and_data_are_found_and_built_there(
    network, me, start_cluster, provide
):
    campus = give_conda(start_cluster())
    docker = provide(campus, "docker", nodes=("login", "n1"))
    image = provide(campus, "apptainer").image
    scratch = campus.write(campus.home / "scratch/set/shard", "their data\n").parent.parent
    (scratch / "image").symlink_to(image)
    campus.command(PYTHON, "-m", "venv", "--without-pip", scratch / "venv")
    campus.write(campus.home / "modules/cuda/12", "#%Module\nsetenv CUDA twelve\n")
    campus.env["MODULEPATH"] = str(campus.home / "modules")
    network.serve("campus", campus)
    me.configure(
        """
        defaults: {host: campus, exclude: 'n[2-3]'}
        tasks:
          conda: {conda: environment.yml, run: greet}
          venv: {venv: $SCRATCH/venv, modules: [cuda/12], run: 'echo $CUDA; command -v python'}
          built: {container: {build: Dockerfile, runtime: docker}, run: cat /version version}
          image:
            container: {image: $SCRATCH/image, runtime: apptainer}
            data: {SET: $SCRATCH/set}
            run: cat /etc/image "$STINT_DATA_SET/shard" version
        """
    )
    content = {"channels": [campus.channel, "nodefaults"], "dependencies": ["greeter=1"]}
    me.write("environment.yml", json.dumps({"name": "x", **content}))
    me.write("Dockerfile", f"FROM {docker.image}\nCOPY version /version\n")
    me.commit()
    me.write("version", "uncommitted\n")
    ids = [submit(me, task) for task in ("conda", "venv", "built", "image")]
    for id in ids:
        assert me.finish(id)[0]["state"] == "completed", me.stint("show", id).stdout
    assert [me.output(id) for id in ids] == [
        "greeter 1 active\n",
        f"twelve\n{scratch}/venv/bin/python\n",
        "uncommitted\n" * 2,
        "small\ntheir data\nuncommitted\n",
    ]
    assert me.stint("shell", "image", "--", "cat", "/etc/image").stdout == "small\n"
    assert not list(me.home.glob("**/environments")) + list(me.home.glob("**/images"))


def test_a_uv_project_is_built_there_and_the_venv_stays_here(network, me):
    box = give_uv(network.workstation("box"))
    give_uv(me)
    box.write(box.home / ".bash_profile", f". ~/.profile; export UV_OFFLINE=1 UV_PYTHON={PYTHON}\n")
    me.write("pyproject.toml", pyproject("mine"))
    me.write("src/mine/__init__.py", "print('committed')\n")
    me.write(".gitignore", ".venv\n")
    me.command("uv", "sync")
    me.commit()
    me.write("src/mine/__init__.py", "print('edited')\n")
    ran = me.stint("run", "--", "uv", "run", "python", "-c", "import mine")
    assert ran.stdout == "edited\n" and "not sent" not in ran.stderr
    assert len(list(box.store.glob("environments/*/*/venv"))) == 1


def test_only_named_variables_and_frozen_files_go_along(me, box):
    me.write(".gitignore", "data/\n.env\n")
    me.write("data/set", "local data\n")
    me.write(".env", "KEY=1\n")
    me.commit()
    env = {"SECRET": "kept here", "TOKEN": "sent along"}
    script = "echo $SECRET/$TOKEN; ls -A; cat data/set || :"
    first = me.stint("run", "--send-env", "TOKEN", "--", "sh", "-c", script, env=env)
    assert first.stdout == "/sent along\n.git\n.gitignore\nstint.yaml\n"
    assert ".env, data; if the runs read them" in first.stderr
    assert str(mirror_on(box)) in first.stderr
    assert "sent along" not in (box.store / "submissions/0/1/plan.jsonl").read_text()
    assert "TOKEN, which is not set" in me.refused("run", "--send-env", "TOKEN", "--", "true")

    me.configure(CONFIG.replace("host: box", "host: box, send_env: TOKEN"))
    assert me.stint("rerun", "box:1", "--wait", env=env).stdout == first.stdout
    me.configure(CONFIG)
    box.write(box.home / ".bash_profile", ". ~/.profile; export TOKEN=theirs\n")
    assert me.stint("run", "--", "printenv", "TOKEN").stdout == "theirs\n"
    box.write(box.home / "sets/set", "their data\n")
    (mirror_on(box) / "data").symlink_to(box.home / "sets")
    second = me.stint("run", "--", "cat", "data/set")
    assert second.stdout == "their data\n" and "either: .env;" in second.stderr
    # What is behind the user's link there is not stint's to replace.
    me.write(".gitignore", "")
    me.stint("run", "--", "true")
    assert (box.home / "sets/set").read_text() == "their data\n"


def test_the_copy_there_follows_any_edits_and_little_is_sent(network, me, box):
    chance = random.Random(1)
    for number in range(600):
        (me.project / f"module{number}.py").write_bytes(chance.randbytes(200))
    listing = "find . ! -type d -printf '%p %y %l ' -exec cksum {} ';' | sort"
    names = ["a", "a/b", "a/b/c", "b", "b/é f", "z"]
    for step in range(8):
        for name in chance.sample(names, 3):
            path = me.project / name
            for old in (path, *path.parents):
                if me.project in old.parents and (old == path or not old.is_dir()):
                    subprocess.run(["rm", "-rf", old], check=True)
            if chance.random() < 0.2:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.symlink_to("nowhere")
            elif chance.random() < 0.8:
                me.write(name, str(chance.random()))
        if step == 5:
            box.stint("gc", "--grace", "0")
        before = network.lines["box"].carried["up"]
        place = ["--no-snapshot"] if step % 2 else []
        words = ["sh", "-c", listing.replace("! -type d", "! -type d ! -name 'module*'")]
        words[-1] = words[-1].replace("-exec cksum {} ';'", "-type f -execdir cksum {} ';'")
        assert me.stint("run", *place, "--", *words).stdout == me.command(*words).stdout
        assert step in (0, 5) or network.lines["box"].carried["up"] - before < 6000
    shutil.rmtree(box.store / "snapshots")
    shutil.rmtree(box.store / "objects")
    me.stint("run", "--", "test", "-s", "module599.py")


@pytest.mark.parametrize("way", ["up", "down"])
def test_a_link_that_drops_at_any_point_submits_once_or_never(network, me, box, way):
    line = network.lines["box"]
    network.add_login_node("box", box)
    submit(me, "--", "true")
    before = line.carried[way]
    me.write("edit", "0" * 3000)
    submit(me, "--", "true")
    size = line.carried[way] - before
    for point in range(1, 5):
        me.write("edit", str(point) * 3000)
        me.stint("ls", "--host", "box")
        line.allowance[way] = size * point // 5
        first = me.stint("submit", "-J", f"at{point}", "--", "true", status=None)
        line.mend()
        told = first.stderr + me.stint("ls", "--host", "box").stderr
        made = [row["id"] for row in box.json("ls", "--all") if row["name"] == f"at{point}"]
        if made:
            assert len(made) == 1 and f"box:{made[0]}" in told + first.stdout
        else:
            assert "nothing was submitted" in told or "was not submitted" in told
        assert "cut off" not in me.stint("ls", "--host", "box").stderr


@pytest.mark.parametrize("then", ["repeat", "look", "reconnect"])
def test_a_submission_that_was_made_unseen_is_found_again(network, me, start_cluster, then):
    campus = network.serve("campus", start_cluster())
    line = network.lines["campus"]
    campus.wrap("sbatch", f'touch ~/called; {AWAIT_GO}; exec $REAL "$@"')
    words = ["submit", "-P", "campus", "n=1,2", "--", "echo", "{n}"]
    with me.start("stint", *words) as first:
        wait_until((campus.home / "called").exists, "sbatch")
        line.cut("up" if then == "reconnect" else "down")
        go(campus)
        out, err = first.communicate()
    line.mend()
    if then == "reconnect":
        assert (first.returncode, out) == (0, "campus:1\n")
    elif then == "repeat":
        assert first.returncode == 125 and "lost campus" in err
        assert submit(me, *words[1:]) == "campus:1"
    else:
        assert "was submitted as campus:1" in me.stint("ls").stderr
    assert [run["state"] for run in me.finish("campus:1")] == ["completed"] * 2
    assert len(campus.json("ls", "--all")) == 1


@pytest.mark.parametrize("runs", ["n=1", "n=1,2"])
def test_run_and_logs_reconnect_and_miss_no_line(network, me, box, runs):
    line = network.lines["box"]
    line.stays_down = False
    script = f"seq 3; echo same; printf torn; {AWAIT_GO}; echo; echo same; seq 4 40000"
    lines = ["1", "2", "3", "same", "torn", "same", *map(str, range(4, 40001))]
    with open(me.home / "run", "w") as one, open(me.home / "logs", "w") as other:
        run = me.start("stint", "run", runs, "--", "sh", "-c", script, stdout=one)
        wait_until(lambda: "same" in (me.home / "run").read_text(), "the first lines")
        logs = me.start("stint", "logs", "-f", "--stdout", "box:1", stdout=other)
        wait_until(lambda: "same" in (me.home / "logs").read_text(), "the first lines")
    line.cut("up")
    line.allowance["down"] = 150_000
    go(box)
    for name, process in (("run", run), ("logs", logs)):
        assert "lost box" in process.communicate()[1] and process.returncode == 0
        shown = (me.home / name).read_text().splitlines()
        for lead in [""] if runs == "n=1" else ["[box:1.1] ", "[box:1.2] "]:
            assert [text[len(lead) :] for text in shown if text.startswith(lead)] == lines
    assert len(box.json("ls")) == 1


def test_ctrl_c_cancels_and_a_lost_laptop_does_not(me, box):
    for number, state in ((signal.SIGINT, "cancelled"), (signal.SIGKILL, "running")):
        words = ["run", "--", "sh", "-c", f"echo up; {AWAIT_GO}"]
        with me.start("stint", *words, start_new_session=True) as run:
            assert run.stdout.readline() == "up\n"
            client = Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text()
            os.kill(int(client), number)
            run.communicate()
        serving = ["pgrep", "-f", "internal-serve"]
        wait_until(lambda: box.command(*serving, status=None).returncode, "the server to leave")
        assert box.json("ls")[-1]["counts"][state] == 1


def test_a_shell_there_has_this_terminal(me, box):
    me.write("sub/here", "an edit\n")
    with Terminal(me, "stint", "shell", cwd="sub") as terminal:
        terminal.type("cat here; test -t 0 && echo on-$(hostname)\n")
        terminal.expect("an edit")
        terminal.expect("on-box")
        terminal.type("echo busy-$((1+1)); sleep 600\n")
        terminal.expect("busy-2")
        terminal.type("\x03")
        terminal.type("exit 3\n")
        assert terminal.finish() == 3
    assert me.stint("shell", "--", "cat", input="piped").stdout == "piped"


def test_ls_shows_every_host_and_one_that_hangs_delays_no_other(network, me, box):
    network.workstation("attic")
    for host in ("attic", "box"):
        me.stint("run", "--host", host, "--", "true")
    assert [row["id"] for row in me.json("ls")] == ["attic:1", "box:1"]
    network.lines["attic"].cut("silent")
    with me.start("stint", "ls") as listing:
        assert "ID" in listing.stdout.readline() and "box:1" in listing.stdout.readline()
        assert listing.poll() is None
        network.lines["attic"].cut()
        assert "attic:1" in listing.stdout.read() and "last known" in listing.stderr.read()
    assert [(row["id"], row["stale"]) for row in me.json("ls")] == [
        ("attic:1", True),
        ("box:1", False),
    ]
    assert [row["id"] for row in me.json("ls", "--state", "failed")] == []
    assert "cannot reach attic" in me.stint("cancel", "attic:1", status=125).stderr

    network.lines["attic"].cut("silent")
    asked = me.stint("ls", "--csv")
    assert "attic: it gave no answer" in asked.stderr and "box:1" in asked.stdout
    assert "attic:1" in asked.stdout and list(me.home.glob("**/hosts/attic/silent"))
    network.lines["attic"].mend()
    me.stint("ls", "--host", "attic")
    assert not list(me.home.glob("**/hosts/attic/silent"))


@pytest.mark.slow
@pytest.mark.runs_here
def test_a_watch_has_every_host_and_outlives_the_link(network, me, box):
    line = network.lines["box"]
    network.workstation("attic")
    me.stint("run", "--host", "attic", "--", "true")
    network.lines["attic"].cut()
    submit(me, "-J", "afar", "--", "sh", "-c", AWAIT_GO)
    submit(me, "-P", "local", "-J", "near", "--", "sh", "-c", AWAIT_GO)
    with (
        Terminal(me, "stint", "ls", "--watch") as every,
        Terminal(me, "stint", "ls", "box:1", "--watch") as one,
    ):
        every.expect("2 submissions: 2 running; cannot reach attic")
        one.expect("(afar): running")
        line.cut()
        every.expect("cannot reach attic, box")
        one.expect("lost box")
        for user in (me, box):
            go(user)
            user.finish(1)
        line.mend()
        every.expect("2 submissions: 2 completed")
        one.expect("completed")
        assert (every.finish(), one.finish()) == (0, 0) and "box:1.1" in every.screen
    assert "nothing is running" in me.stint("ls", "--watch").stdout


def test_logs_as_json_reconnect_too(network, me, box):
    script = f"""printf '%s\\n' same '"}}, \\' same; {AWAIT_GO}; echo same; seq 3000"""
    submit(me, "--", "sh", "-c", script)
    with open(me.home / "logs", "w") as file:
        logs = me.start("stint", "logs", "-f", "--json", "box:1", stdout=file)
    wait_until(lambda: (me.home / "logs").read_text().count('"same"') == 2, "the first lines")
    network.lines["box"].stays_down = False
    network.lines["box"].allowance["down"] = 100_000
    go(box)
    assert "lost box" in logs.communicate()[1] and logs.returncode == 0
    assert (me.home / "logs").read_text() == me.logs("box:1", "--json")


def test_restore_diff_and_completion_know_a_host(me, box):
    me.write("train.sh", "echo loss=$1\n", executable=True)
    me.write("sub/kept", "kept\n")
    (me.project / "link").symlink_to("sub")
    me.stint("run", "train", "lr=1,2")
    assert "no differences" in me.stint("diff").stderr
    me.write("train.sh", "echo edited\n", executable=True)
    me.configure(CONFIG.replace("run: [sh,", "time: 1h, run: [sh,"))
    changes = me.stint("diff", "box:1", cwd="sub").stdout
    assert "-echo loss=$1\n+echo edited\n" in changes and "time: (unset) -> " in changes
    assert (mirror_on(box) / "train.sh").read_text() == "echo loss=$1\n"
    me.write("../other/stint.yaml", "")
    assert "nothing from" in me.stint("diff", "box:1", cwd="../other", status=125).stderr

    me.stint("gc", "--grace", "0")
    me.stint("restore", "box:1", "../old")
    assert me.command("./train.sh", "5", cwd="../old").stdout == "loss=5\n"
    assert (me.home / "old/link/kept").read_text() == "kept\n"
    assert "not an empty folder" in me.refused("restore", "box:1", "../old")
    assert "no submission box:9" in me.refused("restore", "box:9", "../new")

    def offered(*words):
        lines = me.stint("completion", "--candidates", "--", *words).stdout.splitlines()
        return [line.split("\t")[0] for line in lines[1:]]

    me.stint("ls", "box:1")
    assert offered("logs", "b") == ["box:1"] and offered("show", "box:1.") == ["box:1.1", "box:1.2"]
    assert offered("ls", "box:1", "--sort", "l") == ["lr", "loss"]
    assert offered("ls", "--host", "") == ["box", "local"]


@pytest.mark.parametrize("then", ["repeat", "reconnect"])
def test_extend_adds_its_runs_once_whatever_the_link_does(network, me, start_cluster, then):
    campus = network.serve("campus", start_cluster())
    submit(me, "-P", "campus", "n=1", "--", "echo", "{n}")
    campus.wrap("sbatch", f'touch ~/called; {AWAIT_GO}; exec $REAL "$@"')
    with me.start("stint", "extend", "campus:1", "n=2,3") as first:
        wait_until((campus.home / "called").exists, "sbatch")
        network.lines["campus"].cut("up" if then == "reconnect" else "down")
        go(campus)
        out = first.communicate()[0]
    network.lines["campus"].mend()
    if then == "repeat":
        assert first.returncode == 125
        out = me.stint("extend", "campus:1", "n=2,3").stdout
    assert out == "campus:1.2-3\n"
    assert [run["state"] for run in me.finish("campus:1")] == ["completed"] * 3
    assert "submission campus:1 has these runs" in me.stint("extend", "campus:1", "n=2,3").stderr


def test_runs_on_a_host_are_steered_taken_over_and_continued(me, box):
    words = ["--max-parallel=1", "n=1,2", "--", "sh", "-c", f"{AWAIT_GO}; echo $n | tee -a all"]
    submit(me, *words)
    box.await_states(1, "running", "pending")
    assert [run["id"] for run in me.json("hold", "box:1")] == ["box:1.2"]
    assert "updated run box:1.2" in me.stint("update", "box:1", "--retries=1").stderr
    go(box)
    me.stint("release", "box:1")
    me.stint("wait", "box:1")
    assert "over runs box:1.1-2 as runs 1-2" in me.stint("submit", "--skip-done", *words).stderr
    me.stint("rerun", "box:2.2", "--continue", "n=3", "--wait")
    assert Path(box.run(3)["dir"], "all").read_text() == "2\n3\n"


def test_fetch_takes_what_runs_made_and_resumes(network, me, box):
    line = network.lines["box"]
    me.write("code.py", "")
    make = "mkdir 'o ut'; head -c 12000000 /dev/urandom >'o ut/big'; ln -s 'o ut/big' best; :>empty"
    me.stint("run", "n=1,2", "--", "sh", "-c", make)
    original = Path(box.run("1.2")["dir"], "o ut/big").read_bytes()
    before = line.carried["down"]
    line.allowance["down"] = 9_000_000
    with me.start("stint", "fetch", "box:1.2", "o*/big", "--to", "../one") as cut:
        assert "lost box" in cut.stderr.readline()
        assert not (me.home / "one/o ut/big").exists()
        line.mend()
    assert cut.returncode == 0 and (me.home / "one/o ut/big").read_bytes() == original
    assert line.carried["down"] - before < 15_000_000

    me.stint("fetch", "box:1", "--to", "../all")
    files = {str(p.relative_to(me.home / "all")) for p in me.home.glob("all/**/*") if p.is_file()}
    assert files == {f"{n}/{name}" for n in "12" for name in ("o ut/big", "best", "empty")}
    assert "nothing new" in me.stint("fetch", "box:1", "--to", "../all").stderr
    assert "no file matches 'x'" in me.stint("fetch", "box:1", "x", "--to", ".", status=2).stderr
    assert "not a path inside" in me.stint("fetch", "box:1", "..", "--to", ".", status=2).stderr
    box.stint("fetch", "1.2", "best", "--to", "here")
    assert (box.project / "here/best").read_bytes() == original


def answer(text):
    frames = ((b"1", text.encode()), (b"x", b"\0"))
    return b"\n--stint-serves--\n" + b"".join(
        kind + len(body).to_bytes(8, "little") + body for kind, body in frames
    )


@pytest.mark.parametrize("name", ["../escaped", "a/../../escaped", "{top}/escaped", "link/escaped"])
def test_fetch_writes_nowhere_else_whatever_the_host_says(user, name):
    user.write(user.home / "list", answer(json.dumps([{"name": "fine", "size": 1}])))
    head = json.dumps({"name": name.format(top=user.project), "size": 1})
    user.write(user.home / "stream", answer(head + "\nx."))
    mock = '[ $1 = -G ] && exec printf "\\ncontrolpath x"; cd; mv list now; mv stream list; cat now'
    user.wrap("ssh", mock)
    (user.project / "to").mkdir()
    (user.project / "to/link").symlink_to(user.project)
    assert "escaped" in user.stint("fetch", "mock:1", "--to", "to", status=125).stderr
    assert not list(user.folder.glob("**/escaped"))


def test_restore_writes_nowhere_else_whatever_the_host_says(user):
    items = [["symlink", "link", str(user.project)], ["symlink", "link/escaped", "x"]]
    user.write(user.home / "list", answer("".join(json.dumps(item) + "\n" for item in items)))
    user.wrap("ssh", '[ $1 = -G ] && exec printf "\\ncontrolpath x"; cat ~/list')
    assert "leads outside" in user.stint("restore", "mock:1", "to", status=125).stderr
    assert not list(user.project.iterdir())


def test_another_cpu_gets_its_own_binary_or_advice(me, box, binary):
    box.write(box.home / "odd/uname", UNAME.format(cpu="odd64"), executable=True)
    box.write(box.home / ".bashrc", "PATH=~/odd:$PATH\n")
    said = me.stint("run", "--", "true", status=2).stderr
    assert "another kind of CPU, odd64" in said
    me.write(said.split("build/stint to ")[1].removesuffix(" here\n"), binary.read_bytes())
    me.stint("run", "--", "true")


@pytest.mark.aarch64
@pytest.mark.parametrize("here, there", [("x86_64", "aarch64"), ("aarch64", "x86_64")])
def test_a_tarball_serves_a_host_of_the_other_cpu(me, box, request, here, there):
    """With the real builds of `make dist`. The one for Arm is emulated."""
    (tarball,) = (request.config.rootpath / "build").glob(f"stint-*-linux-{here}.tar.gz")
    shutil.unpack_archive(tarball, me.folder, filter="tar")
    (me.bin / "stint").unlink()
    (me.bin / "stint").symlink_to(*me.folder.glob("stint-*/bin/stint"))
    box.write(box.home / "odd/uname", UNAME.format(cpu=there), executable=True)
    box.write(box.home / ".bashrc", "PATH=~/odd:$PATH\n")
    me.write("train.sh", "echo loss=$1 | tee best.pt\n")
    me.commit()
    assert me.stint("run", "train", "lr=2").stdout == "loss=2\n"
    me.stint("fetch", "box:1", "--to", "../out")
    assert (me.home / "out/best.pt").read_text() == "loss=2\n"
    (sent,) = box.home.glob(".cache/stint/*/stint")
    assert sent.read_bytes()[ELF_MACHINE] == {"x86_64": 62, "aarch64": 183}[there]


def test_two_machines_of_one_name_behind_different_proxies_are_never_confused(network, me, box):
    network.workstation("other")
    config = me.home / ".ssh/config"
    direct = config.read_text()

    def reached(alias, through):
        proxy = f"ProxyCommand ssh -W 127.0.0.1:22 {through}"
        me.write(config, f"{direct}Host {alias}\n HostName login\n {proxy}\n")
        return me.json("info", "--host", alias)["host"]

    assert [reached("a", "box"), reached("b", "other")] == ["box", "other"]
    assert reached("a", "other") == "other"


@pytest.mark.parametrize(
    "line, connections", [("", 0), ("ControlPath none", 2), ("ControlMaster no", 2)]
)
def test_the_connection_is_shared_unless_the_user_says_no(network, me, box, line, connections):
    config = me.home / ".ssh/config"
    me.write(config, f"{config.read_text()} {line}\nHost elsewhere\n ControlPath none\n")
    me.stint("info")
    before = network.lines["box"].connections
    me.stint("info")
    me.stint("info")
    assert network.lines["box"].connections - before == connections


def test_a_file_made_in_the_hosts_copy_is_kept(me, box):
    me.configure("")
    me.write("code", "first\n")
    me.write("secret/old", "")
    (me.project / "secret").chmod(0o700)
    run = ["run", "--host=box"]
    me.stint(*run, "--no-snapshot", "--", "sh", "-c", "echo there | tee result same code")
    copy = mirror_on(box)
    for name, text in {"result": "here\n", "same": "there\n", "code": "second\n"}.items():
        me.write(name, text)
    (me.project / "secret/old").rename(me.project / "secret/new")
    assert me.stint(*run, "--", "cat", "result").stdout == "here\n"
    assert "where result was made" in me.refused(*run, "--no-snapshot", "--", "true")
    for name in ("result", "same"):
        (me.project / name).unlink()
    shown = me.stint(*run, "--no-snapshot", "--", "sh", "-c", "cat result same code code.edited-*")
    assert shown.stdout.split() == ["there", "there", "second", "there"]
    assert (copy / "secret").stat().st_mode & 0o77 == 0


def test_an_update_of_the_hosts_copy_that_was_cut_short_is_made_whole(me, box):
    me.configure("")
    look = ["run", "--host=box", "--no-snapshot", "--", "cat", "a", "b", "z/c"]
    me.write("a", "1")
    me.stint("run", "--host=box", "--", "true")
    obstacle = box.write(mirror_on(box) / "z/theirs", "").parent
    obstacle.chmod(0o555)
    for name in ("a", "b", "z/c"):
        me.write(name, "2")
    assert "cannot update" in me.stint(*look, status=None).stderr
    obstacle.chmod(0o755)
    me.write("b", "3")
    assert me.stint(*look).stdout.strip() == "232"


def test_an_ignored_folder_on_the_host_is_the_runs_own(me, box):
    me.configure("")
    me.write(".gitignore", "models/\n")
    me.write("models/only-here", "")
    me.stint("run", "--host=box", "--", "true")
    theirs = box.write(mirror_on(box) / "models/best.pt", "mine\n")
    me.write("save.sh", "echo more >>models/best.pt; cat models/*")
    assert me.stint("run", "--host=box", "--", "sh", "save.sh").stdout == "mine\nmore\n"
    assert theirs.read_text() == "mine\n"
