"""`health`, and the memory of bad nodes. nvidia-smi and InfiniBand's files are stand-ins."""

import signal

import pytest
from support import fuse
from support.counting import assert_ended
from support.waiting import wait_until

SOUND = "echo '0, GPU-aaaa, 0, 3, 81920'; echo '1, GPU-bbbb, 0, 3, 81920'"
NOT_ON_N1 = "--health=[ $(hostname) != n1 ] || { echo fan stopped; exit 1; }"


def hosts(run):
    return [",".join(attempt["hosts"]) for attempt in run["attempts"]]


def bad_nodes(user):
    return {node["host"]: node["cause"] for node in user.json("info")["bad_nodes"]}


def node_of_next_run(user, *flags):
    return user.stint("run", *flags, "--", "hostname").stdout.strip()


@pytest.mark.parametrize(
    "answer, fault",
    [
        (SOUND, None),
        ("echo '0, GPU-aaaa, 99, 80000, 81920'; echo '1, GPU-bbbb, 0, 3, 81920'", None),
        ("[ -e ~/asked ] && u=0 || u=9000; touch ~/asked; echo 1, GPU-b, 0, $u, 81920", None),
        ("echo '0, GPU-aaaa, 0, 3, 81920'; echo Unable to determine; exit 15", "finds 0 of its 1"),
        ("echo 'could not communicate with the driver'; exit 9", "communicate with the driver"),
        ("echo '1, GPU-bbbb, [GPU requires reset], 3, 81920'", "GPU 1 reports [GPU requires"),
        ("echo '1, GPU-bbbb, 0, 20480, 81920'", "GPU 1 still holds 20G"),
        ("sleep 900", "nvidia-smi did not answer within 2s"),
    ],
    ids=["sound", "neighbour", "clears", "missing", "driver", "broken", "held", "hung"],
)
def test_only_a_fault_of_its_own_gpus_keeps_a_run_from_starting(user, answer, fault):
    user.wrap("nvidia-smi", answer)
    limit = "2s" if fault else "60s"
    flags = ["--health=true", f"--health-time={limit}", "--gpus=1"]
    id = user.submit(*flags, "--", "echo", "ran", env={"CUDA_VISIBLE_DEVICES": "1"})
    (run,) = user.finish(id)
    assert (run["state"], user.output(id)) == (("failed", "") if fault else ("completed", "ran\n"))
    assert not fault or "failed its health check" in run["reason"] and fault in run["reason"]
    wait_until(lambda: not user.processes(), "every check to be gone")


def nvidia_smi(listing, apps=""):
    """One GPU with 20G in use, as the real one answers each question."""
    return f"""
        case $1 in
        -L) printf 'GPU 0: NVIDIA {listing}\\n' ;;
        --query-gpu=*) echo '0, GPU-aaaa, 0, 20480, 97871' ;;
        --query-compute-apps=*) echo '{apps}' ;;
        esac
    """


GRACE = "GH200 480GB (UUID: GPU-aaaa)"
DIVIDED = "A100-SXM4-80GB (UUID: GPU-aaaa)" + "".join(
    f"\\n  MIG 2g.20gb     Device  {n}: (UUID: MIG-{n})" for n in range(3)
)


@pytest.mark.parametrize(
    "answer, visible, fault",
    [
        (nvidia_smi(GRACE), "CUDA_VISIBLE_DEVICES=0", None),
        (nvidia_smi(GRACE, "GPU-aaaa, 7, python"), "CUDA_VISIBLE_DEVICES=0", "still holds 20G"),
        (nvidia_smi("H100 NVL (UUID: GPU-aaaa)"), "CUDA_VISIBLE_DEVICES=0", "still holds 20G"),
        (nvidia_smi(DIVIDED, "GPU-aaaa, 7, python"), "CUDA_VISIBLE_DEVICES=MIG-1", None),
        (nvidia_smi(DIVIDED), "CUDA_VISIBLE_DEVICES=0,1,2", None),
        ("echo 'could not communicate with the driver'; exit 9", "HIP_VISIBLE_DEVICES=0", None),
    ],
    ids=["page_cache", "grace_held", "leaked", "part", "parts", "other_maker"],
)
def test_grace_mig_and_other_makers_gpus_are_sound(user, answer, visible, fault):
    user.wrap("nvidia-smi", answer)
    name, ids = visible.split("=")
    flags = ["--health=true", f"--health-time={2 if fault else 60}s", f"-G{ids.count(',') + 1}"]
    env = {"CUDA_VISIBLE_DEVICES": None, name: ids}
    said = user.stint("run", *flags, "--", "true", env=env, status=1 if fault else 0).stderr
    assert not fault or fault in said


def test_a_shared_disk_that_hangs_is_found_within_the_limit(user, folder):
    user.write(folder / "real/file", "")
    program = fuse.build("bad_disk", folder)
    with fuse.mounted(program, folder / "real", folder / "far", folder) as far:
        user.configure(
            f"""
            defaults: {{health: true, health_time: 1s}}
            tasks:
              first: {{run: 'until [ -e ~/go ]; do sleep 0.1; done', health: false}}
              second: {{run: 'true', needs: [first], data: {{d: {{from: '{far}'}}}}}}
            """
        )
        id = user.submit("second")
        fuse.SERVERS[far].send_signal(signal.SIGSTOP)
        user.write(user.home / "go", "")
        assert f"{far} did not answer within 1s" in user.finish(id)[1]["reason"]


@pytest.mark.slow
def test_a_bad_node_is_left_remembered_and_forgiven(on_cluster):
    user = on_cluster
    id = user.submit(NOT_ON_N1, "--", "hostname")
    run = assert_ended(user, id, "completed", "node_failure", "exit")
    assert hosts(run) == ["n1", "n2"] and user.output(id) == "n2\n"
    assert bad_nodes(user) == {"n1": "the health command exited 1: fan stopped"}
    assert "fan stopped" in user.stint("info").stdout and "fan stopped" in user.logs(id)

    done = user.stint("run", "-x", "n2", "--", "hostname")
    assert done.stdout == "n3\n" and "avoiding n1" in done.stderr
    assert node_of_next_run(user, "--avoid-for=0") == "n1"
    assert node_of_next_run(user, "-x", "n[2-3]") == "n1"
    assert node_of_next_run(user, "--workers=1") == "n2"
    assert "no such node" in user.stint("forgive", "n2").stderr and bad_nodes(user)
    assert "may use n1 again" in user.stint("forgive").stderr and not bad_nodes(user)
    assert node_of_next_run(user) == "n1"


@pytest.mark.slow
def test_neither_a_broken_check_nor_a_broken_program_uses_up_the_cluster(on_cluster):
    user = on_cluster
    always = user.submit("--health=echo no; false", "--", "true")
    run = assert_ended(user, always, "failed", "node_failure", "node_failure", "exit")
    assert "on every node of 3 attempts (n1,n2,n3)" in run["reason"]
    for command in ("chekc-node", "if then"):
        typo = user.submit(f"--health={command}", "--", "true")
        assert "cannot be run" in assert_ended(user, typo, "failed", "exit")["reason"]
    crash = user.submit("--health=true", "-N2", "--", "sh", "-c", "kill -KILL $$")
    assert_ended(user, crash, "failed", "exit")
    assert bad_nodes(user) == {}


def give_links(user, name, *states):
    script = "mount -t tmpfs tmpfs /sys/class\n"
    for number, state in enumerate(states):
        port = f"/sys/class/infiniband/mlx5_{number}/ports/1"
        script += f"mkdir -p {port}; cd {port}; echo {state} >state; echo InfiniBand >link_layer\n"
    user.cluster.hosts[name].root("sh", "-ec", script)


@pytest.mark.slow
def test_a_link_that_is_down_counts_only_against_what_the_other_nodes_have(on_cluster):
    user = on_cluster
    up, down = "4: ACTIVE", "1: DOWN"
    give_links(user, "n1", up, up, down)
    give_links(user, "n2", up, down, down)
    give_links(user, "n3", up, up, down)
    run = assert_ended(
        user, user.submit("--health=true", "-N2", "--", "true"), "completed", "node_failure", "exit"
    )
    assert hosts(run) == ["n1,n2", "n1,n3"]
    assert list(bad_nodes(user)) == ["n2"] and "only 1 of its 3" in bad_nodes(user)["n2"]
    named = ["--health=true", "-N2", "--max-attempts=1", "-e", "NCCL_IB_HCA==mlx5_0,mlx5_2:1"]
    assert "port 1 of mlx5_2" in user.stint("run", *named, "--", "true", status=1).stderr


@pytest.mark.slow
def test_idle_infiniband_ports_are_no_fault_of_a_node_that_has_roce(on_cluster):
    user = on_cluster
    for name in ("n1", "n2"):
        give_links(user, name, "1: DOWN", "4: ACTIVE")
        layer = "/sys/class/infiniband/mlx5_1/ports/1/link_layer"
        user.cluster.hosts[name].root("sh", "-c", f"echo Ethernet >{layer}")
    give_links(user, "n3", "1: DOWN")
    flags = ["--health=true", "-N2", "--max-attempts=1"]
    user.stint("run", *flags, "-x", "n3", "--", "true")
    said = user.stint("run", *flags, "-x", "n1", "--", "true", status=1).stderr
    assert "no InfiniBand link is active" in said


@pytest.mark.slow
def test_a_full_disk_is_remembered_for_its_time_where_jobs_cannot_write_the_history(on_cluster):
    user = on_cluster
    user.configure(f"defaults: {{runs_dir: '{user.home}/runs', scratch: /mnt/work, health: true}}")
    user.stint("run", "-P", "local", "--no-snapshot", "--", "true")
    fill = "mount -t tmpfs -o size=1m tmpfs /mnt; head -c 2M /dev/zero >/mnt/full; true"
    user.cluster.hosts["n1"].root("sh", "-c", fill)
    for name in ("n1", "n2", "n3"):
        user.cluster.hosts[name].root("mount", "--bind", "-o", "ro", user.store, user.store)
    id = user.submit("--avoid-for=1h", "--", "true")
    assert hosts(assert_ended(user, id, "completed", "node_failure", "exit")) == ["n1", "n2"]
    (node,) = user.json("info")["bad_nodes"]
    assert "scratch disk at /mnt is full" in node["cause"]
    assert node["until"] - node["time"] == pytest.approx(3600)
    assert not (user.store / "bad-nodes").exists() and node_of_next_run(user) == "n2"
    (record,) = user.home.glob("runs/bad-nodes-*/*")
    record.write_text(record.read_text().replace('"until":1', '"until":'))
    assert not bad_nodes(user) and node_of_next_run(user, "--health=false") == "n1"


@pytest.mark.slow
@pytest.mark.slowest
def test_a_node_that_hangs_before_it_can_check_itself_is_left(start_cluster, folder):
    (folder / "real").mkdir()
    program = fuse.build("bad_disk", folder)
    with fuse.mounted(program, folder / "real", folder / "far", folder) as far:
        user = start_cluster()
        user.stint("run", "-P", "local", "--", "true")
        user.cluster.hosts["n2"].root("mount", "--bind", far, user.store / "submissions")
        fuse.SERVERS[far].send_signal(signal.SIGSTOP)
        (run,) = user.finish(user.submit("--health=true", "--health-time=3s", "-N2", "--", "true"))
    assert (run["state"], hosts(run)) == ("completed", ["n1,n2", "n1,n3"])
    assert "had not reported" in bad_nodes(user)["n2"]


@pytest.mark.slow
def test_a_worker_on_a_bad_node_hands_its_runs_to_one_elsewhere(on_cluster):
    user = on_cluster
    runs = user.finish(user.submit(NOT_ON_N1, "--workers=1", "n=1..4", "--", "true"))
    assert [run["state"] for run in runs] == ["completed"] * 4
    assert [hosts(run) for run in runs] == [["n1", "n2"], ["n2"], ["n2"], ["n2"]]
    assert list(bad_nodes(user)) == ["n1"]


def test_a_spare_takes_the_place_of_a_node_that_fails_its_check(on_cluster):
    user = on_cluster
    id = user.submit(NOT_ON_N1, "-N2", "--spare-nodes=1", "--", "hostname")
    run = assert_ended(user, id, "completed", "node_failure", "exit")
    assert hosts(run) == ["n1,n2", "n2,n3"] and list(bad_nodes(user)) == ["n1"]
    assert "Restarts=0" in user.command("scontrol", "show", "job", 1).stdout


@pytest.mark.slow
def test_a_run_that_continues_avoids_what_another_has_found(on_cluster):
    user = on_cluster
    script = "[ -e ~/go ] && exit; echo up; until [ -e ~/go ]; do sleep 0.1; done; exit 75"
    first = user.submit("--", "sh", "-c", script)
    user.await_log(first, "up\n")
    user.stint("run", NOT_ON_N1, "--", "true")
    user.write(user.home / "go", "")
    assert hosts(assert_ended(user, first, "completed", "asked", "exit")) == ["n1", "n2"]
