"""The manual pages, as man shows them, against the help that comes from the same tables."""

import re
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "scripts/man-pages"


def squeezed(text):
    return "".join(text.split())


def test_every_command_and_setting_has_its_manual_text(user):
    folder = user.home / "man pages"
    user.command(SCRIPT, folder, env={"STINT": str(user.bin / "stint")})

    def page(name):
        shown = user.command("man", "-M", folder, name, env={"MANWIDTH": "900", "LANG": "C"})
        assert shown.stderr == ""
        return squeezed(shown.stdout)

    overview = page("stint")
    listing = user.stint("--help").stdout.split("The guide")[0]
    commands = re.findall(r"^  ([a-z]+) +([A-Z].*)$", listing, re.M)
    assert len(commands) == len(list(folder.glob("man1/stint-*.1"))) >= 20
    for command, summary in commands:
        assert squeezed(f"stint-{command}(1) {summary}") in overview
        text = page(f"stint-{command}")
        for line in user.stint(command, "--help").stdout.splitlines():
            assert line.endswith(":") or squeezed(line.removeprefix("Usage:")) in text, line

    settings = page("stint.yaml")
    rows = re.findall(r"^\| `(\w+)`.* \| (.*) \|$", user.stint("help", "settings").stdout, re.M)
    assert len(rows) > 50
    for name, meaning in rows:
        assert f"{name}:" in settings and squeezed(meaning) in settings


def test_an_unknown_page_is_refused(user):
    assert "there is no page 'stint-x.1'" in user.refused("help", "--manual", "stint-x.1")
