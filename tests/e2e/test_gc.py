"""gc deletes only what it knows to be unneeded."""

import json
import math
import os
import re
import time
from pathlib import Path
import signal

import pytest

SAVE = ["--", "touch", "model"]


def have_models(user, id):
    return [Path(run["dir"], "model").exists() for run in user.runs(id)]


@pytest.mark.parametrize("below", ["", "/tuned"])
@pytest.mark.parametrize("words", [[1], ["1.1-2"], [1, "--forget"], ["--before=0s"]])
def test_a_folder_that_is_or_holds_another_runs_dir_stays(user, below, words):
    user.configure("")
    first, second, _ = [run["dir"] for run in user.finish(user.submit("n=1..3", *SAVE))]
    user.stint("run", "--dir", first + below, "--", "touch", "better")
    said = user.stint("gc", *words)
    assert "run 1.1 stay" in said.stderr and "1.1" not in said.stdout
    assert Path(first + below, "better").exists() and not Path(second).exists()


def test_a_copy_of_a_named_folder_is_no_reason_to_stay(user):
    user.configure("")
    user.stint("run", "--dir", user.home / "named", *SAVE)
    user.stint("run", "--", "cp", "-r", user.home / "named", "copy")
    user.stint("gc", 2)
    assert not Path(user.run(2)["dir"]).exists() and have_models(user, 1) == [True]


def test_a_search_remembers_its_points_and_its_budget(user):
    user.configure("")
    search = ["--samples=2", "--max-parallel=1", "x=a,b,c,d", "--minimize=loss", "--sample-seed=1"]
    script = 'touch model; echo \'{"loss": 1}\' >>"$STINT_METRICS_FILE"'
    user.finish(user.submit(*search, "--", "bash", "-c", script))
    user.finish(user.submit("--budget=1s", "--max-parallel=1", "n=1,2", "--", "sleep", "1"))
    user.stint("gc", 1, 2)
    assert have_models(user, 1) == [False] * 2

    user.stint("extend", 1, "--samples=2", "--wait")
    (study,) = user.store.glob("runs/1-*/records/study-1")
    assert {json.loads(path.read_text())["run"] for path in study.glob("*.json")} == {1, 2, 3, 4}
    user.stint("extend", 2, "n=3", "--wait")
    user.stint("resume", 2, "--budget=1s", "--wait")
    assert user.states(2) == ["completed", "stopped", "stopped"]

    user.stint("gc", 1, 2, "--forget")
    assert list(user.store.glob("runs/*")) == []


def test_an_age_says_whether_it_is_minutes_or_months(user):
    user.configure("")
    user.stint("run", *SAVE)
    plan = user.store / "submissions/0/1/plan.jsonl"
    head = json.loads(plan.read_text())
    plan.write_text(json.dumps({**head, "time": head["time"] - 100 * 86400}) + "\n")
    for words in (["gc", "--before=6m"], ["ls", "--since=6M"], ["gc", "--grace=6m"]):
        assert "write 6min or 6mo" in user.refused(*words)
    for age, is_older in {"6min": True, "1h30m": True, "3mo": True, "4mo": False}.items():
        assert bool(user.json("ls", "--before", age)) == is_older
    user.stint("gc", "--grace=10min")


def test_a_run_is_as_old_as_its_end(user):
    user.configure("")
    user.stint("run", "n=1", *SAVE)
    between = math.ceil(time.time())
    time.sleep(between - time.time())
    user.stint("extend", 1, "n=2", "--wait")
    user.stint("gc", "--before", time.strftime("%F %T", time.localtime(between)))
    assert have_models(user, 1) == [False, True]


@pytest.mark.parametrize("naming", [[1, 2], ["--tag=paper"]])
def test_a_tagged_run_stays_unless_its_id_or_tag_is_named(user, naming):
    user.configure("")
    user.stint("run", "n=1,2", *SAVE)
    user.stint("run", "--tag=paper", *SAVE)
    user.stint("tag", "1.2", "paper")
    said = user.stint("gc", "--before=0s")
    assert len(re.findall("1 tagged run, which gc keeps", said.stderr)) == 2
    user.stint("gc", "--state=completed", "--forget", status=1)
    assert have_models(user, 1) + have_models(user, 2) == [False, True, True]
    user.stint("gc", "--before=0s", *naming)
    assert have_models(user, 1) + have_models(user, 2) == [False] * 3


def test_a_run_whose_tags_are_damaged_may_have_one(user):
    user.configure("")
    user.stint("run", *SAVE)
    user.stint("tag", 1, "paper")
    (user.store / "submissions/0/1/labels-1.jsonl").write_text("")
    assert user.json("gc", "--before=0s")["runs"] == []


def test_a_filter_leaves_a_run_that_a_later_submission_reuses(user):
    user.configure("tasks: {make: {run: touch model}, use: {needs: [make], run: 'true'}}")
    user.stint("run", "make")
    user.stint("run", "use", "--from=1", "--tag=paper")
    assert "submission 2 reuses run 1.1" in user.stint("gc", "--before=0s", status=1).stderr
    assert have_models(user, 1) == [True]
    assert "warning" in user.stint("gc", 1).stderr and have_models(user, 1) == [False]


def test_a_command_that_missed_a_gc_does_not_wipe_those_runs_from_the_history(user):
    user.configure("")
    script = 'until [ -e "$HOME/go-$n" ]; do sleep 0.1; done'
    id = user.submit("n=1,2", "--", "sh", "-c", script)
    user.await_states(f"{id}.1", "running")
    follower = user.start("stint", "logs", "--follow", id)
    assert "attempt 1" in follower.stdout.readline()
    follower.send_signal(signal.SIGSTOP)
    user.write(user.home / "go-1", "")
    user.await_states(f"{id}.1", "completed")
    user.stint("gc", f"{id}.1")
    user.write(user.home / "go-2", "")
    user.await_states(f"{id}.2", "completed")
    follower.send_signal(signal.SIGCONT)
    follower.communicate()
    assert user.states(id) == ["completed"] * 2


SCORE = 'touch model; echo "{\\"loss\\": $x}" >>"$STINT_METRICS_FILE"; [ $x != 0 ]'


def test_keep_best_spares_the_best_and_what_is_still_needed(user):
    user.configure("")
    user.finish(user.submit("x=3,0,1,2,4,5", "--", "sh", "-c", SCORE))
    assert "name the metric" in user.refused("gc", 1, "--keep-best=1")
    assert "value of min:los" in user.refused("gc", 1, "--keep-best=1", "--sort=min:los")
    for words in (
        ["--keep-best=1"],
        ["--checkpoints"],
        [1, "--keep-best=0"],
        [1, "--keep-best=1", "--sort=loss"],
    ):
        user.refused("gc", *words)
    user.finish(user.submit("--", "sh", "-c", "exit 1", user.run("1.5")["dir"]))
    keep = ["gc", 1, "--keep-best=2", "--sort=min:loss"]
    assert user.json(*keep, "--dry-run")["runs"] == ["1.1-2,6"] and all(have_models(user, 1))
    assert "reads the folder of run 1.5" in user.stint(*keep).stderr
    assert have_models(user, 1) == [False, False, True, True, True, False]


def test_keep_best_keeps_the_best_runs_whole_pipeline(user):
    tasks = {
        "prepare": {"run": "touch model"},
        "train": {"needs": "prepare", "run": "touch model", "params": {"x": 1}},
        "score": {"needs": "train", "run": SCORE, "minimize": "loss"},
        "plot": {"needs": "score", "run": "touch model"},
    }
    user.configure(json.dumps({"tasks": tasks}))
    user.stint("run", "plot", "x=2,1")
    assert user.json("gc", 1, "--keep-best=1")["runs"] == ["1.2,4,6"]


SAVE_STEPS = "mkdir -p out; for n in 10 20 30; do echo $n >out/step-$n.pt; done"


def files_of(user, id):
    folder = Path(user.run(id)["dir"])
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def assert_pruning_leaves_one_to_continue(user, id, new):
    task = ["--checkpoint=out/step-*.pt", "--", "sh", "-c"]
    user.stint("run", *task, f'[ -n "$STINT_CHECKPOINT" ] && exec ls out; {SAVE_STEPS}')
    assert len(user.json("gc", id, "--checkpoints", "--dry-run")["checkpoints"]) == 2
    assert user.json("gc", id, "--checkpoints")["bytes"] == 6
    user.stint("rerun", id, "--continue", "--wait")
    assert user.output(new) == "step-30.pt\n"


def test_a_run_goes_on_from_the_checkpoint_that_gc_has_left(anywhere):
    anywhere.configure("")
    assert_pruning_leaves_one_to_continue(anywhere, 1, 2)


def test_checkpoints_are_deleted_over_ssh(me, box):
    assert_pruning_leaves_one_to_continue(me, "box:1", "box:2")


@pytest.mark.parametrize(
    "setting, script, kept",
    [
        (
            "--checkpoint=*.pt",
            "save {model,optim}-{10,20}.pt best.pt notes-{1,2}.txt; : >model-30.pt",
            "best.pt model-20.pt notes-1.txt notes-2.txt optim-20.pt",
        ),
        (
            "--checkpoint=**/*.pt",
            "save s{10,20}-rank{0,1}.pt f{0,1}/{10,20}.pt m-{1,2}-of-2.pt",
            "f0/20.pt f1/20.pt m-1-of-2.pt m-2-of-2.pt s20-rank0.pt s20-rank1.pt",
        ),
        ("--checkpoint=*.pt", "save {10,20,30}.pt; ln -s 10.pt best", "10.pt 30.pt best"),
        ("--checkpoint=*.pt", "save {10,20}.pt; printf 'PK\\3\\4 cut' >30.pt", "20.pt"),
        ("--checkpoint=*.pt", "save {10,20}.pt; echo >30.pt; exit 1", "20.pt 30.pt"),
        ("--checkpoint=*.pt", "touch {10,20}.pt", "10.pt 20.pt"),
        ("--checkpoint=s*", "save s{10,20,30}/a; echo s20 >latest", "latest s20/a s30/a"),
        (
            "--framework=transformers",
            "save checkpoint-{10,20}/trainer_state.json checkpoint-{30,40}/model; printf "
            """'{"best_model_checkpoint": "x/checkpoint-10",}' >checkpoint-30/trainer_state.json""",
            "checkpoint-10/trainer_state.json checkpoint-30/model checkpoint-30/trainer_state.json",
        ),
        (
            "--framework=megatron",
            "save iter_00000{10,20,30}/a; echo 20 >latest_checkpointed_iteration.txt",
            "iter_0000020/a iter_0000030/a latest_checkpointed_iteration.txt",
        ),
    ],
)
def test_gc_takes_only_superseded_checkpoints(user, setting, script, kept):
    user.configure("")
    save = 'save() { for f; do mkdir -p "$(dirname $f)"; echo weights >$f; done; }'
    user.write("train.sh", f"{save}\n{script}")
    user.finish(user.submit(setting, "--", "bash", "train.sh"))
    user.stint("gc", 1, "--checkpoints")
    assert files_of(user, 1) == kept.split()


def test_checkpoints_that_another_run_needs_stay(user):
    train = {"run": SAVE_STEPS, "params": {"n": 1}}
    needy = {"needs": "train", "run": "exit 1"}
    user.configure(json.dumps({"tasks": {"train": train, "eval": needy}}))
    user.finish(user.submit("train", "n=1..3"))
    assert "no checkpoints are known of 3 runs" in user.stint("gc", 1, "--checkpoints").stderr
    user.stint("run", "--", "cat", user.run("1.1")["dir"] + "/out/step-10.pt")
    user.stint("run", "eval", "--from=1.2", status=1)
    user.stint("run", "eval", status=1)
    user.stint("gc", "--project=.", "--checkpoints", "--pattern=out/*.pt")
    left = [" ".join(files_of(user, id)).count(".pt") for id in ("1.1", "1.2", "1.3", "4.1")]
    assert left == [2, 3, 1, 3]


def test_checkpoints_that_may_be_someone_elses_stay(user):
    user.configure("defaults: {checkpoint: out/step-*.pt}")
    shared, named = user.home / "shared", user.home / "named"
    shared.mkdir()
    user.stint("run", "--", "sh", "-c", f"ln -s {shared} out; {SAVE_STEPS}")
    user.stint("run", "--no-snapshot", "--", "sh", "-c", SAVE_STEPS)
    os.utime(user.write(named / "out/step-5.pt", "mine"), (1e9, 1e9))
    user.stint("run", "--dir", named, "--", "sh", "-c", SAVE_STEPS)
    assert "others may use" in user.stint("gc", 1, 2, 3, "--checkpoints").stderr
    assert [len(os.listdir(place)) for place in (shared, user.project / "out")] == [3, 3]
    assert sorted(os.listdir(named / "out")) == ["step-30.pt", "step-5.pt"]
