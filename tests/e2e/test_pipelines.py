"""Tasks that need one another."""

import os
import pty
from pathlib import Path

import pytest
from support.counting import queued_jobs
from support.waiting import wait_until

PIPELINE = """
tasks:
  prepare:
    run: echo "$size" >tokens
    params: {size: 5}
  train:
    needs: [prepare]
    run: |
      [ ! -e ~/break-$lr ] || exit 3
      [ ! -e ~/continue ] || [ $STINT_ATTEMPT = 2 ] || exit 75
      echo "$(cat "$STINT_NEEDS_PREPARE/tokens")-$lr" >model
    params: {lr: 1}
    cpus_per_task: 2
  eval:
    needs: [train]
    run: [sh, -c, 'cat "$0/model" "$0/code" >score; echo $OMP_NUM_THREADS', "{train.dir}"]
  table:
    gather: [eval]
    run: while read -r dir; do cat "$dir/score"; done <"$STINT_NEEDS_EVAL"
"""


@pytest.fixture
def chain(anywhere):
    anywhere.configure(PIPELINE)
    anywhere.write("code", "frozen\n")
    return anywhere


def outline(runs):
    return [(run["name"], *run["params"].values(), run["state"]) for run in runs]


def test_a_sweep_fans_out_and_gathers_from_one_snapshot(chain):
    id = chain.submit("table", "lr=1,2", "size=7")
    chain.write("code", "edited\n")
    runs = chain.finish(id)
    assert [row[:-1] for row in outline(runs)] == [
        ("prepare", "7"),
        *[(name, "7", lr) for name in ("train", "eval") for lr in "12"],
        ("table", "7"),
    ]
    assert chain.output(f"{id}.6") == "7-1\nfrozen\n7-2\nfrozen\n"
    assert os.listdir(runs[1]["dir"]) == ["model"]


def test_resource_flags_apply_to_the_named_task_only(chain):
    planned = chain.json("submit", "--dry-run", "eval", "-c", "3", "-e", "A=1")
    assert [run["settings"].get("cpus_per_task") for run in planned] == [None, 2, 3]
    assert all(run["settings"]["env"] == {"A": "1"} for run in planned)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["requeue", "fresh_job"])
def test_a_stage_waits_for_the_run_and_not_for_its_first_job(on_cluster, how):
    user = on_cluster
    user.configure(PIPELINE + ("defaults: {sbatch: --no-requeue}" if how == "fresh_job" else ""))
    user.write("code", "")
    user.write(user.home / "continue", "")
    runs = user.json("wait", user.submit("table", "lr=1,2"))
    assert [len(run["attempts"]) for run in runs] == [1, 2, 2, 1, 1, 1]
    assert user.output("1.6") == "5-1\n5-2\n"


def test_a_stage_checks_the_record_even_if_slurm_starts_it(on_cluster):
    user = on_cluster
    user.configure("tasks: {a: 'exit 1', b: {needs: a, run: touch ~/ran}}")
    user.wrap("sbatch", 'exec $REAL "${@/afterok/afterany}"')
    id = user.submit("b")
    wait_until(lambda: not queued_jobs(user), "both jobs to end")
    assert user.states(id) == ["failed", "blocked"] and not (user.home / "ran").exists()


def test_from_reuses_completed_stages(chain):
    chain.stint("run", "train", "lr=1,2")
    runs = chain.json("wait", chain.submit("table", "lr=2,3", "--from", 1))
    assert [len(run["attempts"]) for run in runs] == [0, 0, 1, 1, 1, 1]
    assert (runs[1]["reason"], runs[1]["dir"]) == ("reused from run 1.3", chain.run("1.3")["dir"])
    assert chain.output("2.6") == "5-2\nfrozen\n5-3\nfrozen\n"
    chain.stint("gc", "2.2")
    assert Path(runs[1]["dir"], "model").exists()
    assert "no completed stage" in chain.refused("submit", "eval", "size=9", "--from", 1)


def test_rerun_repeats_a_pipeline_with_new_values(chain):
    chain.stint("run", "table")
    chain.stint("rerun", 1, "lr=8,9", "--wait")
    assert chain.output("2.6") == "5-8\nfrozen\n5-9\nfrozen\n"


def test_a_local_stage_runs_during_submission_before_slurm_stages(on_cluster):
    user = on_cluster
    user.configure(
        """
        tasks:
          fetch:
            profile: local
            snapshot: false
            run: mkdir data; hostname >data/by; exit $code
            params: {code: 0}
          train: {needs: fetch, links: data, run: cat data/by; hostname}
          copy: {needs: train, profile: local, run: 'true'}
        """
    )
    assert user.states(user.submit("train"))[0] == "completed"
    user.stint("wait", 1)
    assert user.output("1.2") == "login\nn1\n"
    assert user.states(user.submit("train", "code=1")) == ["failed", "blocked"]
    assert "nothing stays here to start it" in user.refused("submit", "copy")


@pytest.mark.parametrize(
    "tasks, message",
    [
        ("a: {needs: b, run: x}, b: {gather: a, run: x}", "cycle: a -> b -> a"),
        (
            "a: {needs: trian, run: x}, train: x",
            "stint.yaml:1:20: there is no task 'trian'; did you",
        ),
    ],
)
def test_cycles_and_unknown_needs_are_refused_by_name(user, tasks, message):
    user.configure(f"tasks: {{{tasks}}}")
    assert message in user.refused("submit", "a")


def test_housekeeping_starts_at_once_and_has_the_terminal(user):
    ask = 'test -t 0 -a -t 1 && read -r answer && echo "$answer" >answered; exit 4'
    user.configure(f"tasks: {{tidy: {{profile: local, snapshot: false, run: '{ask}'}}}}")
    user.submit("--exclusive", "--", "sleep", "999")
    ours, theirs = pty.openpty()
    os.write(ours, b"yes\n")
    user.stint("run", "tidy", stdin=theirs, stdout=theirs, status=4)
    assert (user.project / "answered").read_text() == "yes\n"
    assert (user.run(2)["state"], user.run(2)["exit_code"]) == ("failed", 4)
    user.stint("wait", user.submit("tidy"), status=4)


def test_gc_spares_a_run_that_a_live_submission_reuses(user):
    user.configure("tasks: {a: 'true', b: {needs: a, run: sleep 900}}")
    user.stint("run", "a")
    user.submit("b", "--from", 1)
    assert "submission 2 reuses run 1.1" in user.refused("gc", 1)
    user.stint("cancel", 2)
    user.stint("gc", 1)


def test_tasks_that_would_share_a_variable_are_refused(user):
    user.configure("tasks: {a-b: 'true', a_b: 'true', c: {needs: [a-b, a_b], run: 'true'}}")
    assert "would share $STINT_NEEDS_A_B" in user.refused("submit", "c")
