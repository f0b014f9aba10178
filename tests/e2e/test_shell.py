"""`shell` and `attach`, through a real terminal."""

import signal

from support.terminal import Terminal
from support.waiting import wait_until

TASKS = """
tasks:
  train:
    run: echo up; touch mine; until [ -e "$STINT_PROJECT_DIR/go" ]; do sleep 0.1; done
    params: {lr: 0.1}
    env: {RATE: 'rate {lr}'}
    setup: [export READY=yes]
    gpus_per_node: 2
"""
GPUS = {"CUDA_VISIBLE_DEVICES": "0,1,2,3"}
SHOW = 'echo "$RATE $READY $CUDA_VISIBLE_DEVICES $(hostname -s) $(ls)."\n'


def queue(user):
    return user.command("squeue", "-h").stdout if user.cluster else ""


def host(user, node="n1"):
    return node if user.cluster else user.command("hostname", "-s").stdout.strip()


def test_shell_has_the_tasks_resources_and_one_exit_gives_them_back(anywhere):
    user = anywhere
    user.configure(TASKS)
    user.write(user.home / ".bashrc", "READY=undone\n")
    with Terminal(user, "stint", "shell", "train", "lr=0.5", env=GPUS) as terminal:
        terminal.expect("(stint train)")
        terminal.type(SHOW)
        terminal.expect(f"rate 0.5 yes 0,1 {host(user)} stint.yaml.")
        terminal.type("sh -c 'echo $((6 * 7)); exec sleep 999'\n")
        terminal.expect("42")
        terminal.type("\x03")
        terminal.expect("(stint train)")
        terminal.type("touch made; exit 7\n")
        assert terminal.finish() == 7
        assert "job control" not in terminal.screen
    assert (user.project / "made").exists()
    wait_until(lambda: not queue(user), "the allocation to end")
    assert user.json("ls") == []
    assert list((user.store / "runs").iterdir()) == []


def test_lost_terminal_ends_the_shell_and_its_allocation(anywhere):
    user = anywhere
    with Terminal(user, "stint", "shell") as terminal:
        terminal.expect("(stint shell)")
        terminal.hang_up()
        wait_until(lambda: not user.processes() and not queue(user), "everything to end")


def test_shell_on_two_nodes_can_use_both(on_cluster):
    words = ["shell", "-N2", "-c2", "--mem", "1G", "--mail-type", "END", "--", "srun", "hostname"]
    assert sorted(on_cluster.stint(*words).stdout.split()) == ["n1", "n2"]


def test_ctrl_c_while_waiting_leaves_the_queue(on_cluster):
    user = on_cluster
    user.await_states(user.submit("-N3", "--exclusive", "--", "sleep", "999"), "running")
    with Terminal(user, "stint", "shell") as terminal:
        terminal.expect("queued and waiting")
        terminal.type("\x03")
        assert terminal.finish() != 0
    wait_until(lambda: queue(user).count("\n") == 1, "the request to be withdrawn")


def test_local_shell_takes_its_turn_for_gpus(user):
    user.configure(TASKS)
    user.await_log(user.submit("train", env=GPUS), "up")
    show = ["--", "printenv", "CUDA_VISIBLE_DEVICES"]
    assert user.stint("shell", "--gpus", 1, *show, env=GPUS).stdout == "2\n"
    with user.start("stint", "shell", "--gpus", 3, *show, env=GPUS) as shell:
        assert "waiting for 3 free GPUs" in shell.stderr.readline()
        user.write("go", "")
        assert shell.stdout.read() == "0,1,2\n"


def test_failed_setup_is_named_and_no_prompt_opens(user):
    result = user.stint("shell", "--setup", "sh -c 'exit 9'", input="echo opened", status=9)
    assert "setup" in result.stderr and "exited 9" in result.stderr and not result.stdout


def test_signal_to_stint_reaches_the_command(user):
    with user.start("stint", "shell", "--", "sh", "-c", "echo up; exec sleep 999") as shell:
        assert shell.stdout.readline() == "up\n"
        shell.terminate()
        assert shell.wait() == 128 + signal.SIGTERM


def test_attach_opens_beside_a_job_that_uses_everything(anywhere):
    user = anywhere
    user.configure(TASKS)
    id = user.submit("train", "-N2", "-c8", "--exclusive", env=GPUS)
    user.await_log(id, "up", count=2)
    with Terminal(user, "stint", "attach", id, "--node", 1) as terminal:
        terminal.expect("(stint 1.1)")
        terminal.type(SHOW.replace("$(ls)", "$(ls mine)"))
        terminal.expect(f"rate 0.1 yes {'0,1' if user.cluster else '2,3'} {host(user, 'n2')} mine.")
        terminal.type("exit 4\n")
        assert terminal.finish() == 4
    assert user.stint("attach", id, "--", "hostname", "-s").stdout == f"{host(user)}\n"
    assert "no node 'n9'" in user.refused("attach", id, "--node", "n9")
    user.write("go", "")
    (run,) = user.finish(id)
    assert run["state"] == "completed" and len(run["attempts"]) == 1
    assert "is completed, not running" in user.refused("attach", id)


def test_unclear_requests_are_refused(user):
    user.configure(TASKS)
    id = user.submit("train", "lr=1,2", env=GPUS)
    user.await_states(id, "running", "running")
    assert "name one, such as 1.1" in user.refused("attach", id)
    assert "needs an id" in user.refused("attach", "--", "ls")
    assert "goes after --" in user.refused("attach", "1.1", "ls")
    assert "lr" in user.refused("shell", "train", "lr=1,2")
    assert "works in place" in user.refused("shell", "--ref", "main")
    assert "did you mean 'train'" in user.refused("shell", "trian")
