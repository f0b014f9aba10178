"""Runs inside real Docker, Podman and Apptainer."""

import os
import re
import signal
from pathlib import Path

import pytest
from support.containers import RUNTIMES
from support.counting import causes
from support.terminal import Terminal
from support.waiting import wait_until

pytestmark = pytest.mark.heavy
every_runtime = pytest.mark.parametrize("runtime", RUNTIMES)
engines = pytest.mark.parametrize("runtime", ["docker", "podman"])


def configure(user, box, tasks, container=""):
    user.configure(
        f"defaults: {{container: {{image: '{box.image}', runtime: {box.name}, {container}}}}}\n"
        f"tasks:\n{tasks}"
    )


def inside(user):
    """The processes whose root is a test's image."""
    return [pid for pid in user.processes() if os.path.exists(f"/proc/{pid}/root/etc/image")]


def assert_nothing_left(user, box):
    wait_until(lambda: not user.processes() or user.cluster, "stint's processes to end")
    assert not inside(user)
    assert box.containers() == []


@every_runtime
def test_program_sees_the_image_and_what_the_run_needs(anywhere, provide, runtime):
    user = anywhere
    box = provide(user, runtime)
    user.write(user.folder / "far, away/shards/one", "shard\n")
    user.write(user.folder / "extra/note", "mounted\n")
    user.write(".gitignore", "data\n")
    user.write("data/README", "")
    (user.project / "data/shards").symlink_to(user.folder / "far, away/shards")
    user.write(
        "look.sh",
        """\
        cat /etc/image data/shards/one /extra/note
        touch /extra/new 2>/dev/null || echo read-only
        echo "$FROM_IMAGE $TOKEN $SET $lr $(id -u) $(id -un) ${LD_LIBRARY_PATH-none}"
        echo "$PATH $PYTHONNOUSERSITE $(ulimit -s)"
        test -w "$HOME" && printf '[%s]' "$@"
        echo result >made
        """,
    )
    task = """
      look:
        run: [sh, look.sh]
        params: {lr: '0.1; x'}
        env: {SET: $FROM_IMAGE!}
        setup: [PATH=$PATH:/setup]
    """
    configure(user, box, task, f"mounts: ['{user.folder}/extra:/extra:ro']")
    env = {"TOKEN": "s3cret", "FROM_IMAGE": "host", "LD_LIBRARY_PATH": "/host"}
    words = ["a b", "", "$x;'\"\n,"]
    out = user.stint("run", "look", "--", *words, env=env).stdout
    name = "researcher" if user.cluster else "root"
    # On Slurm, a stand-in for the scontrol that the image lacks comes first.
    out, stand_ins = re.subn("(?m)^/.*/stint-python/for-scontrol:", "", out)
    assert stand_ins == bool(user.cluster)
    assert out.startswith(
        f"small\nshard\nmounted\nread-only\nyes s3cret yes! 0.1; x {user.uid} {name} none\n"
        "/opt/image/bin:/bin:/setup 1 65536\n" + "".join(f"[{word}]" for word in words)
    )
    assert Path(user.run(1)["dir"], "made").stat().st_uid == user.uid
    assert_nothing_left(user, box)


TRAINER = """\
    step=$(cat "saved-$RANK" 2>/dev/null || echo 0)
    save() { echo $((step + 1)) >"saved-$RANK"; echo "rank $RANK saved"; exit 0; }
    trap save USR1
    echo "rank $RANK/$WORLD_SIZE at step $step on $(hostname) in $(cat /etc/image)"
    [ "$step" = 1 ] && exit 0
    while :; do sleep 0.2; done
"""


@pytest.mark.slow
@every_runtime
def test_two_nodes_are_warned_save_and_continue(on_cluster, provide, runtime):
    user = on_cluster
    box = provide(user, runtime, nodes=("n1", "n2"))
    user.write("train.sh", TRAINER)
    task = "  train: {run: bash train.sh, nodes: 2, nproc_per_node: 2, exclude: n3}"
    configure(user, box, task)
    id = user.submit("train", "--resumable", "--time", "10m")
    user.await_log(id, "at step 0", count=4)
    assert len(box.containers()) == (0 if runtime == "apptainer" else 2)
    user.command("scancel", "--batch", "--signal=USR1", user.run(id)["attempts"][0]["job_id"])
    (run,) = user.finish(id)
    assert run["state"] == "completed"
    assert [attempt["ended_by"] for attempt in run["attempts"]] == ["time_limit", "exit"]
    log = user.logs(id)
    for rank in range(4):
        assert log.count(f"rank {rank} saved") == 1
        assert f"rank {rank}/4 at step 1 on n{rank // 2 + 1} in small" in log
    assert_nothing_left(user, box)


@every_runtime
def test_slurms_terms_reach_the_program_once_each_and_spare_its_save(on_cluster, provide, runtime):
    """As at preemption, the runtime's client gets them too. Docker's gives up at the third."""
    user = on_cluster
    box = provide(user, runtime)
    user.write(
        "train.sh",
        """\
        trap 'echo "term $((++terms))"' TERM
        mkfifo idle; echo ready
        until [ -e "$STINT_PROJECT_DIR/go" ]; do read -rt 0.1 <>idle; done
        echo "saved after $terms"
        """,
    )
    configure(user, box, "  train: {run: [bash, train.sh], exclude: 'n[2-3]', warn_signal: none}")
    id = user.submit("train")
    user.await_log(id, "ready")
    job = user.run(id)["attempts"][0]["job_id"]
    for count in range(1, 5):
        user.command("scancel", "--signal=TERM", job)
        user.await_log(id, f"term {count}")
    user.write("go", "")
    user.finish(id)
    assert "saved after 4" in user.logs(id)
    assert_nothing_left(user, box)


@every_runtime
def test_a_requeue_continues_the_run_where_the_image_has_no_scontrol(on_cluster, provide, runtime):
    user = on_cluster
    box = provide(user, runtime)
    task = """
      train:
        run: '[ -n "$SLURM_RESTART_COUNT" ] || { scontrol requeue $SLURM_JOB_ID; sleep 900; }'
        exclude: n2,n3
    """
    configure(user, box, task)
    (run,) = user.finish(user.submit("train"))
    assert (run["state"], causes(run)) == ("completed", ["asked", "exit"])


@every_runtime
def test_nothing_is_left_after_a_failure_or_a_cancel(user, provide, runtime):
    box = provide(user, runtime)
    configure(user, box, "  stubborn: {run: 'trap \"\" TERM; setsid sleep 999 & echo up; wait'}")
    user.stint("run", "--", "sh", "-c", "exit 42", status=42)
    assert_nothing_left(user, box)
    id = user.submit("stubborn", env={"TOKEN": "s3cret"})
    user.await_log(id, "up")
    assert inside(user)
    for pid in user.processes():
        assert b"s3cret" not in Path(f"/proc/{pid}/cmdline").read_bytes()
    if runtime != "apptainer":
        assert "s3cret" not in box.everywhere("inspect", *box.containers())
    user.stint("cancel", id)
    assert user.states(id) == ["cancelled"]
    assert_nothing_left(user, box)


@engines
def test_next_command_removes_what_a_kill_left(user, provide, runtime):
    box = provide(user, runtime)
    configure(user, box, "  wait: {run: 'echo up; sleep 999'}")
    id = user.submit("wait")
    user.await_log(id, "up")
    # Frozen, the container cannot notice that it has been abandoned.
    box.everywhere("pause", *box.containers())
    outside = set(user.processes()) - set(inside(user))
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in outside:
            os.kill(pid, number)
    wait_until(lambda: not outside & set(user.processes()), "the kill")
    assert box.containers()
    user.stint("ls")
    assert box.containers() == []


def test_container_killed_from_outside_fails_the_run(user, provide):
    box = provide(user, "docker")
    configure(user, box, "  wait: {run: 'echo up; sleep 999'}")
    id = user.submit("wait")
    user.await_log(id, "up")
    box.everywhere("kill", *box.containers())
    (run,) = user.finish(id)
    assert run["state"] == "failed" and "container" in run["reason"] and "killed" in run["reason"]
    assert_nothing_left(user, box)


def test_runtime_is_found_and_its_refusal_is_the_reason(user, provide):
    box = provide(user, "docker")
    assert (
        user.stint("run", "--container", box.image, "--", "cat", "/etc/image").stdout == "small\n"
    )
    configure(user, box, "  t: {run: 'true'}", "devices: [/dev/absent]")
    user.stint("run", "t", status=1)
    reason = user.run(2)["reason"]
    assert "docker could not start the container" in reason and "/dev/absent" in reason
    assert_nothing_left(user, box)


def test_image_without_bash_runs_a_list_and_explains_a_string(user, provide):
    box = provide(user, "apptainer")
    box.image = box.add_image("bare", bash=False)
    configure(user, box, "  list: {run: [echo, $HOME], env: {A: b}}\n  string: {run: echo hi}")
    assert user.stint("run", "list").stdout == "$HOME\n"
    assert "the image has no bash" in user.stint("run", "string", status=127).stderr
    assert user.stint("shell", "string", input="echo $0").stdout == "sh\n"


def test_checkpoint_outside_the_run_folder_survives_the_container(user, provide):
    box = provide(user, "docker")
    saved = user.folder / "models/last.pt"
    configure(user, box, f"  t: {{run: 'echo weights >{saved}', checkpoint: {saved}}}")
    user.stint("run", "t")
    assert saved.read_text() == "weights\n"


def test_a_checkpoint_pattern_outside_the_run_folder_is_found_again(user, provide):
    models = user.folder / "models"
    script = f"[ $# = 1 ] || {{ mkdir {models}/v1; echo x >{models}/v1/a.pt; exit 75; }}; echo $1"
    configure(user, provide(user, "docker"), "  t: {run: x}")
    flags = ["--checkpoint", f"{models}/**/*.pt", "--resume-args={checkpoint}"]
    assert user.stint("run", *flags, "--", "sh", "-c", script, "sh").stdout == f"{models}/v1/a.pt\n"


@engines
def test_build_pins_the_image_of_each_submission(user, provide, runtime):
    box = provide(user, runtime)
    user.write("docker/Dockerfile", f"FROM {box.image}\nCOPY version /version\n")
    user.configure(
        f"tasks: {{t: {{run: cat /version, container: "
        f"{{build: docker/Dockerfile, image: localhost/mine, runtime: {runtime}}}}}}}"
    )
    user.stint("submit", "t", "--dry-run")
    assert "mine" not in box.everywhere("images")
    for version in ("one", "two"):
        user.write("version", version)
        user.finish(user.submit("t"))
    assert "localhost/mine" in box.everywhere("images")
    user.finish(int(user.stint("rerun", 1).stdout))
    assert [user.output(id) for id in (1, 2, 3)] == ["one", "two", "one"]
    user.write("docker/Dockerfile", f"FROM {box.image}\nCOPY absent /\n")
    assert "build exited" in user.refused("submit", "t")


@engines
def test_build_arguments_reach_the_dockerfile(user, provide, runtime):
    box = provide(user, runtime)
    user.write("Dockerfile", f"FROM {box.image}\nARG WORD\nENV WORD=$WORD\n")
    build = f"build: Dockerfile, runtime: {runtime}, build_args: {{WORD: '{{size}} $MORE'}}"
    task = f"run: 'echo $WORD', params: {{size: s}}, container: {{{build}}}"
    user.configure(f"tasks: {{t: {{{task}}}}}")
    assert "$MORE, which is not set" in user.refused("submit", "t")
    user.env["MORE"] = "a;b"
    assert "{size}, which is swept" in user.refused("submit", "t", "size=s,m")
    assert user.stint("run", "t").stdout == "s a;b\n"
    assert user.stint("rerun", 1, "size=m", "--wait").stdout == "m a;b\n"


@every_runtime
def test_dir_output_and_teardown_work_in_a_container(user, provide, runtime):
    box = provide(user, runtime)
    far = user.folder / "far"
    task = f"run: 'echo ran; touch made', dir: '{far}/model', output: '{far}/log'"
    configure(user, box, f"  t: {{{task}, teardown: 'cat /etc/image; ls made'}}")
    user.stint("run", "t")
    assert (far / "log").read_text() == "ran\nsmall\nmade\n" and (far / "model/made").exists()


def test_image_built_on_the_login_host_reaches_the_node(on_cluster, provide):
    user = on_cluster
    box = provide(user, "docker", nodes=("login", "n1"))
    user.write("Dockerfile", f"FROM {box.image}\nCOPY Dockerfile /built\n")
    user.configure("defaults: {exclude: 'n[2-3]', container: {build: Dockerfile, runtime: docker}}")
    assert user.stint("run", "--", "sh", "-c", "ls /built; hostname").stdout == "/built\nn1\n"


def test_build_makes_a_sif_for_apptainer(on_cluster, provide):
    user = on_cluster
    builder = provide(user, "docker", nodes=("login",))
    provide(user, "apptainer")
    user.write("Dockerfile", f"FROM {builder.image}\nCOPY Dockerfile /built\n")
    user.configure(
        "defaults: {container: {build: Dockerfile, runtime: apptainer, options: [--unsquash]}}"
    )
    assert user.stint("run", "--", "ls", "/built").stdout == "/built\n"
    assert [path.suffix for path in (user.store / "images").iterdir()] == [".sif"]

    user.stint("run", "--", "false", status=1)
    user.stint("gc", "--grace", "0s")
    assert list((user.store / "images").iterdir()), "resume would need it"
    user.stint("gc", "--forget", 2, "--grace", "0s")
    assert not list((user.store / "images").iterdir())
    assert user.stint("rerun", 1, "--wait").stdout == "/built\n"


@every_runtime
def test_shell_in_a_container_has_the_terminal(anywhere, provide, runtime):
    user = anywhere
    box = provide(user, runtime)
    configure(user, box, "  t: {run: 'true', exclude: 'n[2-3]'}")
    cookie = user.write(user.folder / "display/cookie", "cookie")
    env = {"DISPLAY": ":7", "XAUTHORITY": str(cookie)}
    with Terminal(user, "stint", "shell", "t", env=env) as terminal:
        terminal.expect(f"(stint t) {'researcher' if user.cluster else 'root'}@")
        terminal.type('test -t 0 && echo "$(cat /etc/image "$XAUTHORITY" | xargs) $DISPLAY"\n')
        terminal.expect("small cookie :7")
        terminal.type("sh -c 'echo $((6 * 7)); exec sleep 999'\n")
        terminal.expect("42")
        terminal.type("\x03")
        terminal.expect("(stint t)")
        terminal.type("exit 3\n")
        assert terminal.finish() == 3
    assert_nothing_left(user, box)


@every_runtime
def test_command_in_a_container_keeps_its_streams_and_gets_signals(user, provide, runtime):
    box = provide(user, runtime)
    configure(user, box, "  t: {run: 'true'}")
    result = user.stint(
        "shell", "--", "sh", "-c", "cat; echo err >&2; exit 5", input="in", status=5
    )
    assert (result.stdout, result.stderr) == ("in", "err\n")
    with user.start("stint", "shell", "--", "sh", "-c", "echo up; exec sleep 999") as shell:
        assert shell.stdout.readline() == "up\n"
        shell.terminate()
        assert shell.wait() == 128 + signal.SIGTERM
    assert_nothing_left(user, box)


@every_runtime
def test_attach_sees_the_processes_of_the_container(user, provide, runtime):
    box = provide(user, runtime)
    configure(user, box, "  wait: {run: 'echo up; sleep 98765'}")
    id = user.submit("wait")
    user.await_log(id, "up")
    seen = user.stint("attach", id, "--", "sh", "-c", "cat /etc/image; ps").stdout
    assert seen.startswith("small\n") and "sleep 98765" in seen
    assert user.states(id) == ["running"]
    user.stint("cancel", id)
    assert_nothing_left(user, box)
