"""`checkpoint` patterns, `resume_args`, the entries of `framework`, and runs that start over."""

import io
import os
import re
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.counting import add_programs, causes
from support.user import PYTHON

# The warning is due after a second, and waits for a handler.
AT_ONCE = ["--time=300s", "--warn=299s"]
STEPS = [PYTHON, "steps.py"]


def zipped():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("weights", "0" * 100)
    return content.getvalue()


def chosen(user, pattern, files, *flags):
    """What {checkpoint} becomes, among files that were written in this order."""
    for age, (name, content) in enumerate(files.items()):
        path = user.write(name, content)
        for made in (path, path.parent):
            os.utime(made, (1e9 + age, 1e9 + age))
    flags = [*flags, "--checkpoint", pattern, "--resume-args={checkpoint}"]
    found = user.stint("run", *flags, "--", "sh", "-c", 'echo "$1"', "sh").stdout.strip()
    return os.path.relpath(found, user.project) if found else None


STATE = "trainer_state.json"
CASES = {
    "none": ("out/*", {}, None),
    "plain": ("state.pt", {"state.pt": "x"}, "state.pt"),
    "empty": ("state.pt", {"state.pt": ""}, None),
    "by_time": ("*.pt", {"b.pt": "x", "a.pt": "x"}, "a.pt"),
    "by_number": ("s-*.pt", {"s-100.pt": "x", "s-90.pt": "x"}, "s-100.pt"),
    "slots": ("s-*.pt", {"s-1.pt": "x", "s-0.pt": "x"}, "s-0.pt"),
    "losses": ("*.pt", {"loss=0.90.pt": "x", "loss=0.25.pt": "x"}, "loss=0.25.pt"),
    "deep": ("**/*.ckpt", {"v0/c/a.ckpt": "x", "v1/c/b.ckpt": "x"}, "v1/c/b.ckpt"),
    "torn": ("*.pt", {"a.pt": zipped(), "b.pt": zipped()[:-30]}, "a.pt"),
    "temporary": ("s*", {"s1": "x", "s2.tmp": "x"}, "s1"),
    "no_state": ("c-*", {f"c-10/{STATE}": "{}", "c-20/model": "x"}, "c-10"),
    "marked": ("c-*", {f"c-1/{STATE}": "{}", "c-1/checkpoint-is-incomplete.txt": "x"}, None),
    "orbax": ("c/*", {"c/10/x": "x", "c/20.orbax-checkpoint-tmp-1/x": "x"}, "c/10"),
}


@pytest.mark.parametrize("pattern, files, expected", CASES.values(), ids=CASES)
def test_the_newest_whole_checkpoint_is_chosen(user, pattern, files, expected):
    assert chosen(user, pattern, files) == expected


@given(st.lists(st.integers(10, 10**7), min_size=2, max_size=5, unique=True))
def test_a_copy_in_any_order_keeps_the_highest_step(user, steps):
    folder = len(list(user.project.iterdir()))
    files = {f"{folder}/step_{step}.pt": "x" for step in steps}
    assert chosen(user, f"{folder}/step_*.pt", files) == f"{folder}/step_{max(steps)}.pt"


def test_a_value_in_a_pattern_is_not_a_pattern(user):
    files = {"[1,2]/a.pt": "x", "1/b.pt": "x"}
    assert chosen(user, "{dims}/*.pt", files, "dims=[1,2]") == "[1,2]/a.pt"


@pytest.mark.parametrize(
    "framework, files, words",
    [
        ("transformers", [f"o/checkpoint-5/{STATE}"], "--resume_from_checkpoint o/checkpoint-5"),
        ("megatron", ["o/latest_checkpointed_iteration.txt"], "o"),
        ("torchtitan", ["o/step-5/.metadata", "o/step-10/shard"], "o/step-5"),
        ("orbax", ["o/5/_CHECKPOINT_METADATA", "o/9.orbax-checkpoint-tmp/x"], "o/5"),
        ("lightning", ["o/checkpoints/last.ckpt"], "o/checkpoints/last.ckpt"),
    ],
)
@pytest.mark.parametrize("told", [[], ["--checkpoint=o"]], ids=["found", "told"])
def test_each_framework_finds_its_own_kind(user, framework, files, words, told):
    save = "".join(f"mkdir -p {os.path.dirname(file)}; echo x >{file}; " for file in files)
    script = f'[ $STINT_ATTEMPT = 2 ] || {{ {save} exit 75; }}; echo "$@" "$STINT_CHECKPOINT"'
    user.configure("")
    (run,) = user.finish(
        user.submit("--framework", framework, *told, "--", "sh", "-c", script, "sh")
    )
    shown = user.output(1).replace(run["dir"] + "/", "").split()
    assert shown[-1] == words.split()[-1]
    assert shown[:-1] == (words.split() if "--" in words else [])


def test_a_framework_never_takes_a_checkpoint_that_was_there_before(user):
    path = user.write(f"old/checkpoint-900/{STATE}", "{}")
    os.utime(path.parent, (1e9, 1e9))
    script = 'echo "[$*]"; [ $STINT_ATTEMPT = 2 ] || exit 75'
    shown = user.stint("run", "--framework=transformers", "--", "sh", "-c", script, "sh").stdout
    assert shown == "[]\n[]\n"


def starts(user):
    return [int(step) for step in re.findall(r"from (\d+)", user.output(1))]


@pytest.mark.parametrize(
    "flags, signal",
    [
        (["--framework=transformers"], "SIGTERM"),
        (
            ["--resumable", "--checkpoint=out/checkpoint-*"]
            + ["--resume-args", "--resume_from_checkpoint {checkpoint}"],
            "SIGUSR1",
        ),
    ],
    ids=["framework", "by_hand"],
)
def test_a_trainer_that_returns_normally_after_its_save_goes_on(user, flags, signal):
    (run,) = user.finish(add_programs(user, "steps.py").submit(*AT_ONCE, *flags, "--", *STEPS))
    assert run["state"] == "completed" and causes(run)[:3] == ["time_limit"] * 3
    assert starts(user)[:4] == [0, 10, 20, 30]
    assert user.output(1).count(f"heard {signal}\n") == 3


@pytest.mark.parametrize(
    "flags, words, advice",
    [
        (["--resumable"], [], "set framework, or checkpoint and resume_args"),
        (["--framework=transformers"], ["--forget"], "out/checkpoint-10, by resume_args"),
        (["--framework=megatron"], [], "finds no whole checkpoint"),
        (["--framework=transformers", "--resume-args=--forget"], [], "also restores its step"),
    ],
    ids=["nothing_set", "not_loaded", "not_found", "no_step"],
)
def test_a_run_that_starts_over_is_stopped_and_told_what_to_set(user, flags, words, advice):
    (run,) = user.finish(
        add_programs(user, "steps.py").submit(*AT_ONCE, *flags, "--", *STEPS, *words)
    )
    assert (run["state"], starts(user)) == ("failed", [0, 0, 0])
    assert "its steps have started over" in run["reason"] and advice in run["reason"]


def test_a_run_that_started_over_goes_on_once_it_is_told_how(user):
    user.finish(add_programs(user, "steps.py").submit(*AT_ONCE, "--resumable", "--", *STEPS))
    user.stint("resume", 1, "--framework=transformers")
    (run,) = user.finish(1)
    assert run["state"] == "completed" and starts(user)[:6] == [0, 0, 0, 10, 20, 30]


@pytest.mark.parametrize(
    "steps, flags",
    [
        ("1 9", ["--no-check-steps"]),
        ("0 ${STINT_ATTEMPT}00", []),
        ("7 7", []),
        ("1 9; exit 75", []),
    ],
    ids=["told_so", "logs_step_0_first", "one_long_epoch", "asks_by_itself"],
)
def test_a_run_that_may_be_getting_on_is_left_alone(user, steps, flags):
    report = 'report() { printf \'{"step": %d, "loss": 1}\\n\' "$@" >>"$STINT_METRICS_FILE"; }'
    script = f"{report}; report {steps}; trap 'exit 0' USR1; sleep 900 & wait"
    limits = ["--time=300s"] if "exit" in steps else AT_ONCE
    words = [*limits, *flags, "--resumable", "--max-attempts=4", "--", "sh", "-c", script]
    (run,) = user.finish(user.submit(*words))
    assert len(run["attempts"]) == 4 and run["metrics"]["loss"] == 1, run["reason"]


def test_a_launcher_that_catches_term_is_passed_over(user):
    launcher = "trap 'echo launcher heard' TERM INT HUP QUIT; \"$@\" & wait; wait"
    words = ["--framework=transformers", "--max-attempts=1", "--", "sh", "-c", launcher, "sh"]
    user.finish(add_programs(user, "steps.py").submit(*AT_ONCE, *words, *STEPS))
    assert user.output(1) == "from 0\nheard SIGTERM\n"


def test_the_runs_of_a_sweep_take_no_checkpoint_from_the_project_or_each_other(user):
    add_programs(user, "steps.py").write(".gitignore", "models\n")
    user.write("models/c-50", "old")
    script = 'echo "[$*]"; [ $# = 1 ] || { mkdir -p models; echo x >models/c-1$n; exit 75; }'
    flags = ["n=1,2", "--checkpoint=models/c-*", "--resume-args={checkpoint}"]
    for run in user.finish(user.submit(*flags, "--", "sh", "-c", script, "sh")):
        assert user.output(run["id"]) == f"[]\n[{run['dir']}/models/c-1{run['params']['n']}]\n"


def test_hydra_gets_a_checkpoint_in_quotes(user):
    user.write("epoch=1.ckpt", "x")
    flags = ["a.b=1", "--checkpoint=*.ckpt", "--resume-args=+ckpt_path={checkpoint}"]
    shown = user.stint("run", *flags, "--", "echo").stdout
    assert shown.endswith(f' +ckpt_path="{user.project}/epoch=1.ckpt"\n')


def test_a_pattern_that_stays_unchanged_stops_the_run(user):
    script = "mkdir -p out; [ -e out/c-1 ] || echo x >out/c-1; date +%N >out/log; exit 75"
    (run,) = user.finish(user.submit("--checkpoint=out/c-*", "--", "sh", "-c", script))
    assert (run["state"], len(run["attempts"])) == ("failed", 4)


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--resume-args=--resume"], "set checkpoint"),
        (["--checkpoint=x", "--resume-args=--from '{checkpoint}'"], "write a list"),
        (["--framework=keras"], "transformers|lightning"),
    ],
)
def test_settings_that_could_not_work_are_refused(user, flags, message):
    assert message in user.refused("submit", *flags, "--", "x")


TRAINING = """
import os, sys
from stint_trainers import Training
name, *actions = sys.argv[1:]
training = Training(os.environ.get("FOLDER", "out"), os.path.exists)
print(name, os.path.basename(training.checkpoint or "afresh"))
training.begin()
open(name, "w").close()
training.note(checkpoint=name)
if "finish" in actions:
    training.note(finished=True)
"""


@pytest.mark.parametrize(
    "first, second, expected",
    [
        ("t a", "FOLDER=other t b", "a afresh b a"),
        ("t a finish; t b", "t a finish; t b", "a afresh b afresh a a b b"),
        ("t a finish; t b", "t b; t c", "a afresh b afresh b b c afresh"),
        ("t a finish", "t b", "a afresh b afresh"),
        ("t a; t b", "t a; t b", "a afresh b afresh a a b b"),
    ],
    ids=["renamed", "in_turn", "skipping", "between_two", "side_by_side"],
)
def test_the_hook_gives_each_training_its_own_checkpoint(user, first, second, expected):
    user.configure("")
    user.write("t.py", TRAINING)
    attempts = f"if [ $STINT_ATTEMPT = 1 ]; then {first}; exit 75; fi; {second}"
    script = f'touch "$STINT_SAVES_FILE"; t() {{ {PYTHON} t.py "$@"; }}; {attempts}'
    shown = user.stint("run", "--framework=lightning", "--", "bash", "-c", script).stdout
    assert shown.split() == expected.split()


def test_only_the_program_itself_is_hooked(user):
    show = 'echo "[$STINT_FRAMEWORK${WANDB_RUN_ID:+ wandb}]"'
    words = ["--framework=lightning", "--", "sh", "-c", show]
    assert user.stint("run", "--preflight", show, *words).stdout == "[]\n[lightning wandb]\n"
    assert user.stint("shell", *words).stdout == "[]\n"
    assert set(re.findall(r"\[.*\]", user.stint("run", "--trials=2", *words).stdout)) == {"[]"}


def logger_runs(user, *flags, **options):
    script = 'echo "$WANDB_RUN_ID $WANDB_RESUME"; [ $STINT_ATTEMPT = 2 ] || exit 75'
    id = user.submit(*flags, "--", "sh", "-c", script, **options)
    return [user.output(run["id"]).splitlines() for run in user.finish(id)]


def test_each_run_that_continues_has_one_wandb_run(user):
    found = logger_runs(user, "--resumable", "n=1,2") + logger_runs(user, "--checkpoint=x")
    assert all(first == second and first.endswith(" allow") for first, second in found)
    assert len({first for first, _ in found}) == 3
    nested = logger_runs(user, "--resumable", env={"WANDB_RUN_ID": found[0][0].split()[0]})
    assert nested != found[:1]
    assert logger_runs(user) == logger_runs(user, "--resumable", "-eWANDB_RUN_ID=") == [[" "] * 2]
    assert logger_runs(user, "--resumable", env={"WANDB_RUN_ID": "mine"}) == [["mine "] * 2]


def test_the_users_own_wandb_variables_hold(user):
    for flags in ([], ["--resumable"]):
        found = logger_runs(user, *flags, env={"WANDB_RUN_ID": "stint-test"})
        assert found == [["stint-test "] * 2]
    never = [[" never"] * 2]
    assert logger_runs(user, "--resumable", env={"WANDB_RESUME": "never"}) == never
    assert logger_runs(user, "--resumable", "-eWANDB_RESUME=never") == never


@pytest.mark.parametrize(
    "files, expected",
    [
        ({"train.py": "from transformers import (\n  TrainingArguments,\n)"}, "transformers"),
        ({"train.py": "\ufeffimport lightning as L\r\nimport transformers\r\n"}, "lightning"),
        ({"src/p/train.py": "import p.m", "src/p/m.py": "import pytorch_lightning"}, "lightning"),
        ({"pretrain_gpt.py": "from megatron.training import pretrain"}, "megatron"),
        ({"train.py": "from torchtitan.train import Trainer"}, "torchtitan"),
        ({"main.py": "import orbax.checkpoint as ocp"}, "orbax"),
        ({"train.py": "# import lightning\nfrom transformers import AutoModel"}, None),
    ],
)
def test_init_recognises_the_trainer(user, files, expected):
    for name, text in files.items():
        user.write(name, text.encode())
    user.stint("init")
    (run,) = user.json("submit", "--dry-run", "train")
    assert run["settings"].get("framework") == expected and "pass_as" not in run["settings"]
    assert run["command"].split()[1] == next(iter(files))
