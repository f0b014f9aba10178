"""Tab completion, in the real shells."""

import pytest
from support.screen import PROMPT, Screen

CONFIG = """
    profiles:
      campus: {backend: slurm}
    tasks:
      train: {run: 'echo loss=1', help: Train the model, params: {rate: 1}, metrics: {loss: '=(.)'}}
      evaluate: {run: 'true', help: 'Scores: $(touch ran)'}
      export: {run: 'true'}
"""
COMPLETED = {
    "stint subm": "stint submit ",
    "stint help sett": "stint help settings ",
    "stint run tr": "stint run train ",
    "stint run -t 1h train ra": "stint run -t 1h train rate=",
    "stint submit --gpus-p": "stint submit --gpus-per-node ",
    "stint submit --no-sn": "stint submit --no-snapshot ",
    "stint run -P ca": "stint run -P campus ",
    "stint run --profile=ca": "stint run --profile=campus ",
    "stint run --backend s": "stint run --backend slurm ",
    "stint run -- python mod": "stint run -- python model\\ one.py ",
    "stint run train rate=mod": "stint run train rate=model\\ one.py ",
    "stint show ": "stint show 1 ",
    "stint cancel 1.12": "stint cancel 1.12 ",
    "stint ls --state failed,ru": "stint ls --state failed,running ",
    "stint ls 1 --sort -lo": "stint ls 1 --sort -loss ",
    "stint ls 1 --mean-over ": "stint ls 1 --mean-over rate ",
    "stint rerun 1 r": "stint rerun 1 rate=",
    "stint restore 1 mo": "stint restore 1 more/",
    "stint resume 1 --snap": "stint resume 1 --snap",
    "stint completion z": "stint completion zsh ",
}
SHELLS = {
    "bash": (["bash", "--norc", "--noprofile"], 'eval "$(stint completion bash)"'),
    "zsh": (["zsh", "-f"], 'autoload compinit; compinit -Du; eval "$(stint completion zsh)"'),
    "zsh-fpath": (
        ["zsh", "-f"],
        "stint completion zsh >~/_stint; fpath+=~; autoload compinit; compinit -Du",
    ),
}


@pytest.fixture(params=SHELLS)
def shell(request, user):
    words, setup = SHELLS[request.param]
    user.configure(CONFIG)
    user.write("model one.py", "")
    user.write("more/file", "")
    with Screen(user, *words, width=140) as screen:
        screen.run(setup)
        yield screen


def after_tab(shell, typed):
    """The line, as far as the cursor."""
    shell.press("C-u", "C-l")
    shell.wait_until(lambda lines: lines == [PROMPT], "a clear screen")
    shell.type(typed, "Tab", "%")
    lines = shell.wait_until(lambda lines: lines[0].endswith("%"), typed)
    return lines[0].removeprefix(PROMPT).removesuffix("%")


def test_tab_knows_commands_flags_tasks_profiles_and_ids(user, shell):
    user.stint("run", "train", "rate=1..12")
    assert {typed: after_tab(shell, typed) for typed in COMPLETED} == COMPLETED


def test_choices_are_listed_and_never_run(user, shell):
    user.write("line", '{"a $(touch ran)": 1}\n')
    user.stint("run", "--", "sh", "-c", 'cat line >>"$STINT_METRICS_FILE"')
    assert after_tab(shell, "stint ls 1 --sort a") == r"stint ls 1 --sort a\ \$\(touch\ ran\) "
    shell.press("C-u")
    shell.type("stint run e", "Tab", "Tab")
    shell.wait_for("evaluate", "export")
    assert not (user.project / "ran").exists()


def test_a_broken_configuration_makes_no_noise(user):
    user.configure("tasks: [")
    result = user.stint("completion", "--candidates", "--", "run", "-P", "l")
    assert (result.stdout, result.stderr) == ("nothing\nlocal\t\n", "")
    assert "bash or zsh" in user.refused("completion", "fish")
