"""Megatron's ways to leave with status 0, on a stand-in, started by a shell script as is usual."""

import re

import pytest
from support.counting import PROGRAMS, causes
from support.user import PYTHON

FRAMEWORK = ["--framework=megatron"]
TWO_MINUTES = "--exit-duration-in-mins 2"


def pretrain(user, options, *flags, header=""):
    """The run, and the iterations that it took."""
    user.configure("")
    for path in (PROGRAMS / "megatron_like").rglob("*.py"):
        user.write(path.relative_to(PROGRAMS / "megatron_like"), path.read_text())
    command = f"{PYTHON} pretrain.py --train-iters 5 {options}"
    user.write("go.sh", f"#!/bin/bash\n{header}\n[ $# = 0 ] && {command} && echo published\n")
    (run,) = user.finish(user.submit(*flags, *(["go.sh"] if header else ["--", "bash", "go.sh"])))
    return run, [int(found) for found in re.findall(r"iteration (\d+)", user.output(1))]


@pytest.mark.parametrize(
    "options, flags, header",
    [
        (f"--save o --load o {TWO_MINUTES}", [], ""),
        (f"--save o --load o {TWO_MINUTES}", [], "#SBATCH --time=10"),
        (f"--save ~/o --load base --finetune {TWO_MINUTES}", FRAMEWORK, ""),
        ("--save o --exit-interval 2", FRAMEWORK, ""),
    ],
    ids=["by_default", "sbatch_script", "finetune", "interval"],
)
def test_megatron_that_leaves_early_continues(user, options, flags, header):
    run, iterations = pretrain(user, options, *flags, header=header)
    assert (run["state"], causes(run)) == ("completed", ["asked", "asked", "exit"])
    assert iterations == [1, 2, 3, 4, 5] and user.output(1).count("published") == 1


@pytest.mark.parametrize(
    "options, flags, last",
    [
        ("--save o --exit-interval 5", FRAMEWORK, 5),
        ("--save o --exit-interval 2", [], 2),
        (TWO_MINUTES, FRAMEWORK, 2),
        (f"--save o {TWO_MINUTES}", ["--framework=none"], 2),
    ],
    ids=["at_its_end", "a_trial", "saves_nothing", "told_so"],
)
def test_megatron_is_not_started_again_past_the_end_that_was_meant(user, options, flags, last):
    run, iterations = pretrain(user, options, *flags)
    assert (run["state"], causes(run), iterations[-1]) == ("completed", ["exit"], last)


def test_megatron_in_a_script_saves_when_it_is_warned(user):
    flags = [*FRAMEWORK, "--time=300s", "--warn=299s", "-eHOLD=1"]
    run, iterations = pretrain(user, "--save o", *flags)
    assert (run["state"], causes(run)[0], iterations) == ("completed", "asked", [1, 2, 3, 4, 5])


def test_megatron_that_cannot_load_its_checkpoint_has_failed(user):
    user.write("o/latest_checkpointed_iteration.txt", "torn")
    run, iterations = pretrain(user, "--save o --load o")
    assert (run["state"], iterations) == ("failed", [])
