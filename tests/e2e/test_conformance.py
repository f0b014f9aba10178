"""What every platform must do. `make test-here` runs this at a real site.

So these tests are an ordinary user's: they use small jobs, need only sh on the nodes, and know of a
scheduler only what support/platforms.py says.
"""

import re

import pytest
from support.terminal import Terminal
from support.tools import unavailable
from support.waiting import wait_until

pytestmark = pytest.mark.conformance

MARK = 'echo "$n" >>"$HOME/started"'
HOLD = 'until [ -e "$HOME/go" ]; do sleep 0.2; done'
PIPELINE = """
tasks:
  prepare: {run: echo 5 >tokens}
  train:
    needs: [prepare]
    run: |
      [ ! -e ~/break-$lr ] || exit 3
      [ $lr = 2 ] || [ $STINT_ATTEMPT = 2 ] || exit 75
      echo "$(cat "$STINT_NEEDS_PREPARE/tokens")-$lr" >model
    params: {lr: [1, 2]}
  eval: {needs: [train], run: 'cat "$STINT_NEEDS_TRAIN/model" code >score'}
  table:
    gather: [eval]
    run: while read -r dir; do cat "$dir/score"; done <"$STINT_NEEDS_EVAL"
"""


def sh(script):
    return ["--", "sh", "-c", script]


def require(site, *flags):
    findings = site.json("check", "--no-job", *flags, status=None)
    for finding in findings:
        if (finding["check"], finding["status"]) == ("resources", "failed"):
            unavailable(f"this site has no room for {' '.join(flags)}: {finding['detail']}")


def started(site):
    path = site.home / "started"
    return sorted(map(int, path.read_text().split())) if path.exists() else []


def release(site):
    site.write(site.home / "go", "")


def states(runs):
    return [run["state"] for run in runs]


def await_no_jobs(site):
    """Of those that the runs name. The user may have others."""
    if not site.platform.listing:
        return
    runs = [run for row in site.json("ls", "--all") for run in site.runs(row["id"])]
    ids = {re.match(r"\d+", run["job_id"])[0] for run in runs if run["job_id"]}

    def listed():
        listing = site.command("sh", "-c", site.platform.listing).stdout
        return set(re.findall(r"(?m)^ *(\d+)", listing))

    wait_until(lambda: not ids & listed(), "the jobs to leave the queue")


def test_a_run_gets_its_words_and_variables_and_gives_its_output_and_status(site):
    words = ["a b", "", "$x;'\"\n"]
    value = "two\nlines, 'quoted' \\n $HOME " + "x" * 20_000
    script = 'printf "[%s]" "$@" "$MINE" "$HOME"; echo err >&2; exit 7'
    result = site.stint("run", *sh(script), "sh", *words, env={"MINE": value}, status=7)
    assert result.stdout.rstrip("\n") == "".join(f"[{word}]" for word in [*words, value, site.home])
    assert "err\n" in result.stderr
    run = site.run(1)
    assert (run["state"], run["exit_code"], len(run["attempts"])) == ("failed", 7, 1)
    await_no_jobs(site)


def test_each_run_of_a_sweep_starts_once_whatever_it_exits_with(site):
    """To some schedulers, 99 and 100 are requests."""
    runs = site.finish(site.submit("n=0,1,99,100", *sh(f"{MARK}; exit $n")))
    assert states(runs) == ["completed", "failed", "failed", "failed"]
    await_no_jobs(site)
    assert [run["exit_code"] for run in runs] == started(site) == [0, 1, 99, 100]


def test_workers_carry_many_runs_in_few_jobs(site):
    require(site, "-c2")
    flags = ["--workers=2", "--slots=2", "--time=1m"]
    runs = site.finish(site.submit(*flags, "n=1..12", *sh(f"{MARK}; echo $n")))
    assert states(runs) == ["completed"] * 12 and started(site) == list(range(1, 13))
    assert site.output("1.9") == "9\n"
    assert not site.platform.listing or len({run["job_id"] for run in runs}) <= 2
    await_no_jobs(site)


def test_a_pipeline_waits_for_runs_stops_at_a_failure_and_resumes(site):
    site.configure(PIPELINE)
    site.write("code", "frozen\n")
    site.write(site.home / "break-2", "")
    id = site.submit("table")
    site.write("code", "edited\n")
    expected = ["completed", "completed", "failed", "completed", "blocked", "blocked"]
    assert states(site.finish(id)) == expected
    assert f"needs run {id}.3 (train)" in site.run(f"{id}.5")["reason"]
    await_no_jobs(site)
    (site.home / "break-2").unlink()
    site.stint("resume", f"{id}.3")
    assert [len(run["attempts"]) for run in site.json("wait", id)] == [1, 2, 2, 1, 1, 1]
    assert site.output(f"{id}.6") == "5-1\nfrozen\n5-2\nfrozen\n"


def test_a_search_draws_each_point_and_the_next_stage_takes_the_best(site):
    site.configure(
        """
        tasks:
          train:
            run: echo "{\\"loss\\":$x}" >>"$STINT_METRICS_FILE"; echo "$x" >model
            params: {x: 'randint(1,1000)'}
            minimize: loss
            samples: 4
            max_parallel: 2
          pick: {needs: train, best: 1, run: cat "$STINT_NEEDS_TRAIN/model"}
        """
    )
    *runs, pick = site.json("wait", site.submit("pick"))
    drawn = {int(run["params"]["x"]) for run in runs}
    assert len(drawn) == 4 and site.output(pick["id"]) == f"{min(drawn)}\n"


def test_ranks_on_several_nodes_know_each_other_and_one_failure_stops_all(site):
    shape = ["-N2", "--nproc-per-node=2"]
    require(site, *shape)
    script = f"""
        echo $RANK $WORLD_SIZE $NODE_RANK $MASTER_ADDR:$MASTER_PORT $(hostname) "$MINE"
        [ $RANK = 3 ] || exec sleep 999
        {HOLD}; exit 9
    """
    id = site.submit(*shape, *sh(script), env={"MINE": "mine"})
    site.await_log(id, "mine", count=4)
    release(site)
    (run,) = site.finish(id)
    assert (run["state"], run["exit_code"]) == ("failed", 9) and "rank 3" in run["reason"]
    rows = [site.output(id, "--rank", rank).split() for rank in range(4)]
    assert [row[:3] for row in rows] == [[str(rank), "4", str(rank // 2)] for rank in range(4)]
    assert len({row[3] for row in rows}) == 1
    assert len({row[4] for row in rows}) == (2 if site.platform.listing else 1)
    await_no_jobs(site)


def test_runs_that_overlap_have_gpus_of_their_own(site):
    require(site, "--gpus=1", "-c2")
    # Where devices are confined, each job calls its own GPU 0.
    own = 'nvidia-smi -L 2>/dev/null | grep -o "GPU-[-0-9a-f]*" | xargs'
    script = f"echo $STINT_GPUS $(hostname) $CUDA_VISIBLE_DEVICES $({own}); {MARK}; {HOLD}"
    id = site.submit("--gpus=1", "-c2", "n=1..4", *sh(script))
    wait_until(lambda: len(started(site)) >= 2, "two runs to have GPUs")
    running = [f"{id}.{n}" for n in started(site)]
    lines = [wait_until(lambda: site.output(run), "its output") for run in running]
    release(site)
    assert len(set(lines)) == len(lines) and all(re.match(r"1 \S+ [^ ,]+\s", it) for it in lines)
    assert states(site.finish(id)) == ["completed"] * 4


def test_a_run_is_warned_before_its_limit_and_continues_only_if_it_is_resumable(site):
    script = """
        cd "$STINT_RUN_DIR"
        [ ! -e saved ] || exec echo loaded
        trap '[ -e "$STINT_STOP_FILE" ] && echo $((STINT_DEADLINE - $(date +%s))) >saved; exit' USR1
        while :; do sleep 0.2; done
    """
    limits = ["--time=2m", "--warn=100s", "--max-attempts=3"]
    plain, resumable = (site.submit(*limits, *more, *sh(script)) for more in ([], ["--resumable"]))
    assert states(site.finish(plain)) == ["timeout"]
    (run,) = site.finish(resumable)
    assert (run["state"], len(run["attempts"])) == ("completed", 2)
    assert site.output(resumable) == "loaded\n"
    assert 0 < int(site.command("cat", f"{run['dir']}/saved").stdout) <= 101
    await_no_jobs(site)


@pytest.mark.parametrize("limit", [[], ["--max-parallel=1"]])
def test_runs_that_continue_together_all_end_before_what_gathers_them(site, limit):
    site.configure(
        """
        tasks:
          train:
            run: echo + >>~/busy; sleep 1; echo - >>~/busy; [ $STINT_ATTEMPT = 2 ] || exit 75
            params: {n: [1, 2]}
            resumable: true
          sum: {gather: [train], run: grep -c + ~/busy}
        """
    )
    assert states(site.finish(site.submit("sum", *limit))) == ["completed"] * 3
    assert site.output("1.3") == "4\n"
    assert not limit or (site.home / "busy").read_text().split() == ["+", "-"] * 4


def test_a_cancel_stops_what_runs_and_what_waits_and_nothing_else(site):
    id = site.submit("--max-parallel=1", "n=1..3", *sh(f"{MARK}; {HOLD}"))
    (first,) = wait_until(lambda: started(site), "a run to start")
    second, spared = {1, 2, 3} - {first}
    site.stint("cancel", f"{id}.{second}")
    site.stint("cancel", f"{id}.{first}")
    wait_until(lambda: site.states(f"{id}.{first}") == ["cancelled"], "the run to end")
    release(site)
    assert states(site.finish(id)) == [
        "completed" if n == spared else "cancelled" for n in (1, 2, 3)
    ]
    await_no_jobs(site)
    assert started(site) == sorted([first, spared])


def test_the_schedulers_own_cancel_is_final(site):
    if not site.platform.cancel:
        return
    id = site.submit("--resumable", "n=1", *sh(f"{MARK}; {HOLD}"))
    wait_until(lambda: started(site), "the run to start")
    site.command(site.platform.cancel, site.run(id)["job_id"])
    assert states(site.finish(id)) == ["cancelled"]
    await_no_jobs(site)
    assert started(site) == [1]


def test_a_held_run_waits_until_it_is_released(site):
    id = site.submit("--max-parallel=1", "n=1..3", *sh(f"{MARK}; {HOLD}"))
    (first,) = wait_until(lambda: started(site), "a run to start")
    held = min({1, 2, 3} - {first})
    site.stint("hold", f"{id}.{held}")
    release(site)
    site.await_states(id, *("pending" if n == held else "completed" for n in (1, 2, 3)))
    assert site.run(f"{id}.{held}")["held"] and held not in started(site)
    site.stint("release", id)
    assert states(site.finish(id)) == ["completed"] * 3 and started(site) == [1, 2, 3]


def test_info_says_what_there_is(site):
    info = site.json("info")
    assert info["backend"] == site.platform.name
    if not site.platform.listing:
        assert info["cpus"] > 0
        return
    usable = [partition for partition in info["partitions"] if partition["usable"]]
    assert usable and all(0 <= it["free_cpus"] <= it["cpus"] for it in usable)
    assert all(it["name"] in site.stint("info").stdout for it in usable[:3])


def test_check_tries_a_task_without_running_it_and_what_cannot_start_is_refused(site):
    site.configure("tasks: {train: {run: touch ~/trained}}")
    findings = site.json("check", "train")
    assert {finding["status"] for finding in findings} == {"ok"}
    assert {"environment", "job"} <= {finding["check"] for finding in findings}
    assert not (site.home / "trained").exists()
    site.refused("submit", "train", "--gpus-per-node=999")


def test_shell_gives_a_terminal_or_runs_a_command(site):
    with Terminal(site, "stint", "shell", "-e", "RATE=fast") as terminal:
        terminal.expect("(stint shell)")
        terminal.type('test -t 0 && echo "$RATE $((6 * 7))"\n')
        terminal.expect("fast 42")
        terminal.type("touch made; exit 7\n")
        assert terminal.finish() == 7
    assert site.stint("shell", "--", "ls", "made").stdout == "made\n"
    script = 'cat; printf "[%s]" "$@"; echo err >&2; exit 5'
    result = site.stint("shell", *sh(script), "sh", "a b", "", "$x", input="in", status=5)
    assert result.stdout == "in[a b][][$x]" and "err\n" in result.stderr
    assert "cannot start absent" in site.stint("shell", "--", "absent", status=127).stderr


def test_an_existing_batch_script_runs_as_it_is(site):
    platform = site.platform
    body = f'echo "${platform.job_name} ${platform.element} $1 $PWD"; [ ${platform.element} = 2 ]'
    site.write("job.sh", f"#!/bin/sh\n{platform.header}\n{body}\n")
    runs = site.finish(site.submit("job.sh", "a b"))
    assert states(runs) == ["completed", "failed"]
    for run, element in zip(runs, "24"):
        expected = f"old {element} a b {site.project}\n"
        assert run["params"] == {platform.element: element} and site.output(run["id"]) == expected
        assert (site.project / f"old-{element}.out").read_text() == expected
