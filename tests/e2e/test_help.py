"""Help in its tiers, and the pages of the reference that come from the same tables."""

import re

import pytest
from support.docs import ROOT
from support.terminal import Terminal


def listed(user):
    """The commands, and the topics."""
    parts = user.stint("--help").stdout.split("The guide")
    return [re.findall(r"^  ([a-z-]+)  +[A-Z]", part, re.M) for part in parts]


def test_each_command_is_brief_with_h_and_whole_with_help(user):
    commands, _ = listed(user)
    assert {"run", "submit", "ls", "rerun", "restore", "gc"} <= set(commands)
    for command in commands:
        brief, whole = (user.stint(command, flag).stdout for flag in ("-h", "--help"))
        assert len(brief.splitlines()) <= 40
        assert re.search(rf"Examples:\n(  .*stint {command}.*\n){{2}}\n", brief), command
        for flag in re.findall(r"^ +(?:-\w, )?(--[a-z-]+)", brief, re.M):
            assert flag in whole
        assert user.stint("help", command).stdout.startswith(whole)
    assert "--spare-nodes" in user.stint("run", "--help").stdout


def test_help_is_wrapped_to_a_narrow_terminal(user):
    with Terminal(
        user, "sh", "-c", "stty cols 80 rows 40; stint submit -h", env={"TERM": "xterm"}
    ) as terminal:
        terminal.expect("has the rest")
    options = terminal.screen.split("Options:")[1].splitlines()
    assert max(map(len, options)) <= 80 and len(terminal.screen.splitlines()) <= 40


def test_the_topics_are_the_pages_of_the_guide(user):
    _, topics = listed(user)
    assert sorted(topics) == sorted(page.stem for page in ROOT.glob("docs/guide/*.md"))
    for topic in topics:
        page = (ROOT / f"docs/guide/{topic}.md").read_text()
        plain = re.sub(r"!?\[([^]]*)\]\([^)]*\)", r"\1", page)
        assert user.stint("help", topic).stdout.startswith(plain)
    assert user.stint("help", "curves").stdout == user.stint("help", "results").stdout


def test_each_setting_is_explained_under_its_key_and_its_flag(user):
    rows = re.findall(r"^\| `(\w+)`.* \| (.*) \|$", user.stint("help", "settings").stdout, re.M)
    for name, meaning in rows:
        assert meaning in " ".join(user.stint("help", name).stdout.split())
    shown = user.stint("help", "--max-parallel").stdout
    assert shown == user.stint("help", "max_parallel").stdout and "stint help sweeps" in shown
    assert "did you mean 'gpus'" in user.refused("help", "gpu")


@pytest.mark.parametrize("page", ["commands", "settings"])
def test_the_generated_reference_is_up_to_date(user, page):
    written = (ROOT / f"docs/reference/{page}.md").read_text()
    assert user.stint("help", page).stdout == written, "run scripts/reference"
