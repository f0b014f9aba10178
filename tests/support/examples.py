"""The projects under examples/."""

import shutil
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def install_example(user, name, *changes):
    """Each change is a text of its stint.yaml, and what this test's site has in its place."""
    shutil.copytree(EXAMPLES / name, user.project, dirs_exist_ok=True)
    text = (user.project / "stint.yaml").read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    user.configure(text)
    user.own(user.home)
    return user
