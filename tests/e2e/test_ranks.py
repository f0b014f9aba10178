"""Many ranks on many nodes: their variables, their output, and who is blamed."""

import re
from pathlib import Path

from support.counting import COUNTER, add_programs, assert_ended
from support.user import PYTHON
from support.waiting import wait_until

FOUR = ["--nodes", "2", "--nproc-per-node", "2"]


def shell(script):
    return ["--", "bash", "-c", script]


def test_ranks_get_torchs_variables(anywhere):
    names = "$RANK $LOCAL_RANK $WORLD_SIZE $LOCAL_WORLD_SIZE $GROUP_RANK $NODE_RANK $STINT_NODES"
    slurm = "$SLURM_PROCID $SLURM_LOCALID $SLURM_NTASKS $SLURM_NTASKS_PER_NODE"
    anywhere.stint(
        "run", *FOUR, *shell(f"echo {names}; echo $MASTER_ADDR:$MASTER_PORT; echo {slurm}")
    )
    lines = [anywhere.output(1, "--rank", rank).splitlines() for rank in range(4)]
    assert [line[0] for line in lines] == [f"{r} {r % 2} 4 2 {r // 2} {r // 2} 2" for r in range(4)]
    (master,) = {line[1] for line in lines}
    if anywhere.cluster:
        assert master.split(":")[0] == anywhere.run(1)["attempts"][0]["hosts"][0]
        assert [line[2] for line in lines] == [f"{r} {r % 2} 4 2" for r in range(4)]


def test_setup_and_env_know_where_the_ranks_meet(anywhere):
    anywhere.configure(
        """
        defaults: {nodes: 2, env: {IN_ENV: "$MASTER_ADDR:$MASTER_PORT"}}
        tasks:
          plain: echo $IN_ENV $IN_ENV $MASTER_ADDR:$MASTER_PORT $RANK
          prepared:
            setup: place=$MASTER_ADDR:$MASTER_PORT node=$NODE_RANK
            run: echo $IN_ENV $place $MASTER_ADDR:$MASTER_PORT $node
        """
    )
    for task in ("plain", "prepared"):
        (run,) = anywhere.finish(anywhere.submit(task))
        lines = [anywhere.output(run["id"], f"--rank={rank}").split() for rank in (0, 1)]
        place = lines[0][0]
        assert all(place.split(":")) and lines == [[place] * 3 + [node] for node in "01"]


def test_a_plain_run_gets_none_of_them(user):
    assert (
        user.stint("run", *shell("echo ${RANK-}${MASTER_PORT-}${OMP_NUM_THREADS-}")).stdout == "\n"
    )


def test_threads_are_shared_unless_the_user_chose(user):
    show = shell("[ $RANK != 0 ] || echo $OMP_NUM_THREADS")
    assert user.stint("run", "--nproc-per-node=64", *show).stdout == "[rank 0] 1\n"
    assert user.stint("run", *FOUR, "-c3", *show).stdout == "[rank 0] 3\n"
    assert user.stint("run", *FOUR, *show, env={"OMP_NUM_THREADS": "7"}).stdout == "[rank 0] 7\n"


def test_simulated_nodes_divide_the_gpus(user):
    user.env["CUDA_VISIBLE_DEVICES"] = "0,1,2,3"
    user.stint("run", "-N2", "--nproc-per-node=gpu", *shell("echo $CUDA_VISIBLE_DEVICES"))
    assert [user.output(1, "--rank", r) for r in range(4)] == ["0,1\n"] * 2 + ["2,3\n"] * 2


def test_twenty_runs_started_together_never_share_a_port(user):
    script = "echo $MASTER_PORT >>~/ports; until [ $(wc -l <~/ports) = 20 ]; do sleep 0.2; done"
    user.stint("run", "n=1..20", "-N1", *shell(script), env={"STINT_LOCAL_CPUS": "20"})
    assert len(set((user.home / "ports").read_text().split())) == 20


def test_the_first_rank_to_fail_stops_the_rest_and_gets_the_blame(anywhere):
    script = """
        trap '' TERM; touch ~/up-$RANK
        if [ $RANK = 3 ]; then
            until [ $(ls ~/up-* | wc -l) = 4 ]; do sleep 0.05; done
            echo 'the real cause' >&2; exit 3
        fi
        echo 'a bystander'; sleep 999
    """
    anywhere.stint("run", *FOUR, *shell(script), status=3)
    run = anywhere.run(1)
    host = run["attempts"][0]["hosts"][1]
    assert run["failure"] == {"rank": 3, "host": host, "exit_code": 3, "signal": None}
    story = anywhere.stint("show", 1).stdout
    assert (
        "rank 3 exited 3" in story and "| the real cause" in story and "| a bystander" not in story
    )


def test_a_killed_rank_is_blamed_and_not_the_peer_that_it_brings_down(user):
    script = """
        mkfifo ~/peer 2>/dev/null
        if [ $RANK = 1 ]; then exec 5>~/peer; echo $$ >&5; kill -KILL $$; fi
        peer=$(cat ~/peer)
        while grep -qs '^State:.[^ZX]' /proc/$peer/status; do :; done
        echo 'connection reset' >&2; exit 1
    """
    user.stint("run", "--nproc-per-node=2", *shell(script), status=137)
    assert user.run(1)["reason"] == "rank 1 was killed by SIGKILL"


def test_a_rank_that_leaves_after_the_warning_lets_the_others_save(anywhere):
    user = add_programs(anywhere)
    quick = "trap 'touch left; exit 1' USR1; while :; do sleep 0.05; done"
    slow = f"(until [ -e left ]; do sleep 0.1; done; sleep 2; touch go) & exec {' '.join(COUNTER)}"
    script = f"if [ $RANK = 0 ]; then {quick}; else {slow} --save-needs=go; fi"
    flags = ["-N2", "-t10", "--warn=599s", "--resumable", "--max-attempts=1"]
    assert_ended(user, user.submit(*flags, *shell(script)), "failed", "exit")
    assert "rank 1 saved" in user.logs(1)


def test_lines_never_interleave(user):
    pieces = "printf $RANK; printf e$RANK >&2; printf $RANK$RANK'\\n'; echo >&2"
    script = f"for n in {{1..300}}; do {pieces}; done"
    user.stint("run", *FOUR, *shell(script))
    lines = [line for line in user.logs(1).splitlines() if not line.startswith("stint: ")]
    assert len(lines) == 2400
    assert all(re.fullmatch(r"\[rank (\d)\] (\1\1\1|e\1)", line) for line in lines)


def test_progress_bars_stay_readable(user):
    user.stint("run", "--nproc-per-node=2", *shell(r"printf '\r%d%%' 10 50 100; printf '\r\nend'"))
    assert "[rank 1] 100%\n" in user.logs(1) and "[rank 1] end\n" in user.logs(1)
    assert "50%" not in user.logs(1)


def test_pythons_output_is_not_held_back(user):
    id = user.submit("--", PYTHON, "-c", "import time; print('early'); time.sleep(999)")
    user.await_log(id, "early\n")
    assert user.states(id) == ["running"]


def test_much_output_arrives_whole(user):
    id = user.submit(*shell("head -c 200M /dev/zero"))
    log = Path(user.finish(id)[0]["attempts"][0]["log"])
    assert log.stat().st_size == len(log.open("rb").readline()) + (200 << 20)


def test_machines_joined_by_hand_each_run_their_own_ranks(user):
    script = "echo $RANK/$WORLD_SIZE $NODE_RANK $MASTER_ADDR:$MASTER_PORT $CUDA_VISIBLE_DEVICES"
    user.env["CUDA_VISIBLE_DEVICES"] = "0,1"
    join = ["run", "-N2", "--nproc-per-node=gpu", "--node-rank"]
    result = user.stint(*join, 1, "--master", "first:1234", *shell(script))
    assert sorted(result.stdout.splitlines()) == [
        f"[rank {r}] {r}/4 1 first:1234 0,1" for r in (2, 3)
    ]
    assert "first:29500" in user.stint(*join, 0, "--master", "first", *shell(script)).stdout
    user.stint(
        *join, 1, "--master", "first", *shell("[ $RANK = 3 ] || sleep 999; exit 5"), status=5
    )
    assert user.run(3)["failure"]["rank"] == 3
    assert "--master" in user.refused(*join, 1, "--", "true")
    assert "counts from 0" in user.refused(*join, 2, "--master", "first", "--", "true")


def test_tmux_gives_each_node_a_pane(user):
    user.env["TMUX_TMPDIR"] = str(user.home)
    hold = shell("echo node $NODE_RANK here; until [ -e ~/go ]; do sleep 0.1; done")
    id = user.submit("-N2", "--tmux", *hold)
    panes = user.command(
        "tmux", "list-panes", "-t", f"stint-{id}", "-F", "#{pane_id}"
    ).stdout.split()

    def screens():
        return [user.command("tmux", "capture-pane", "-pJ", "-t", pane).stdout for pane in panes]

    wait_until(lambda: all("here" in screen for screen in screens()), "output in the panes")
    assert [re.findall(r"node (\d) here", screen) for screen in screens()] == [["0"], ["1"]]
