"""The tutorial's commands, as written."""

import re
from pathlib import Path

TUTORIAL = Path(__file__).parent.parent.parent / "docs/tutorial.md"
REPORT_FAILURES = """trap 'echo "$? $BASH_COMMAND" >>~/failures' ERR\n"""


def test_the_tutorial_does_what_it_says(anywhere):
    script = "".join(re.findall(r"```sh\n(.*?)```", TUTORIAL.read_text(), re.S))
    result = anywhere.command("bash", "-c", REPORT_FAILURES + script)
    assert (anywhere.home / "failures").read_text() == "1 stint wait $id\n", result.stderr

    sweep = anywhere.json("ls", 3, "--sort", "loss")
    assert sweep[0]["params"]["lr"] == "0.4"
    assert anywhere.states(3) == ["completed"] * 3 + ["failed"]
    assert "diverged: lower the learning rate" in anywhere.stint("show", "3.4").stdout
    continued = anywhere.run(5)
    assert continued["state"] == "completed" and len(continued["attempts"]) > 1
    assert "step=100 " in anywhere.output(5)
    assert "diverged" in (anywhere.project / "tutorial/report.html").read_text()
