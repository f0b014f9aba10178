"""A program that asks for input fails with the way to give it a terminal, and that way works."""

import pytest
from support.terminal import Terminal
from support.user import PYTHON


@pytest.mark.parametrize(
    "line, named",
    [
        ("breakpoint(); pass", True),
        ("input()", True),
        ("import getpass; getpass.getpass()", True),
        ("import pickle; pickle.loads(b'')", False),
    ],
)
def test_the_failure_names_the_way(user, line, named):
    result = user.stint("run", "--", PYTHON, "-c", line, status=1)
    for text in (result.stderr, user.stint("show", 1).stdout):
        assert ("stint shell --run" in text) == named


@pytest.mark.parametrize("words", [["train"], ["--", PYTHON, "train.py", "{lr}"]])
def test_the_same_words_reach_the_debugger(anywhere, words):
    anywhere.write("train.py", "import sys\nlr = float(sys.argv[1])\nbreakpoint()\nsys.exit(5)\n")
    anywhere.configure(f"tasks: {{train: {{params: {{lr: 1}}, run: {PYTHON} train.py $lr}}}}")
    with Terminal(anywhere, "stint", "shell", "--run", "lr=0.25", *words) as terminal:
        terminal.expect("(Pdb)")
        terminal.type("p lr * 3\n")
        terminal.expect("0.75")
        terminal.type("continue\n")
        assert terminal.finish() == 5
