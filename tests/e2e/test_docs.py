"""The commands and snippets of the docs, as written, and what the docs point to."""

import json
import re
from pathlib import Path

import pytest
from support.counting import assert_ended, causes
from support.examples import install_example
from support.user import PYTHON

ROOT = Path(__file__).parents[2]
REPORT_FAILURES = """trap 'echo "$? $BASH_COMMAND" >>~/failures' ERR\n"""


def blocks(page, language):
    found = re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)
    assert found, f"{page} has no {language} block"
    return found


def test_the_readme_does_what_it_says(anywhere):
    user = install_example(anywhere, "demo")
    making, trying = blocks("README.md", "sh")
    for target in re.findall(r"^make (\w+)", making, re.M):
        assert f"\n{target}:" in (ROOT / "Makefile").read_text()
    shown = user.command("bash", "-ec", trying).stdout
    assert user.json("ls", "--sort", "loss", 2)[0]["params"] == {"lr": "0.1", "epochs": "30"}
    assert "could not convert string to float" in shown
    assert "oops" in (user.project / "report.html").read_text()


@pytest.mark.heavy
def test_the_pytorch_snippet_saves_and_carries_on(user):
    user.configure("")
    user.write("train.py", blocks("docs/staying-alive.md", "python")[0] + "print(first)")
    script = f"[ $STINT_ATTEMPT = 1 ] && steps=999999999 || steps=0; exec {PYTHON} train.py $steps"
    id = user.submit("--time=300s", "--warn=299s", "--max-attempts=1", "--", "sh", "-c", script)
    user.finish(id)
    # So early a warning would reach the second attempt too, if that started slowly.
    user.stint("resume", id, "--warn=1s")
    run = assert_ended(user, id, "completed", "asked", "exit")
    assert Path(run["dir"], "state.pt").exists() and user.output(id).strip().isdigit()


def run_snippet(user, place):
    snippet = blocks("docs/staying-alive.md", "bash")[place]
    user.configure(json.dumps({"tasks": {"t": {"run": snippet, "time": "300s", "warn": "299s"}}}))
    (run,) = user.finish(user.submit("t"))
    assert run["state"] == "completed" and "asked" in causes(run)
    return Path(run["dir"])


def test_the_shell_snippet_does_each_part_once(user):
    assert len(list(run_snippet(user, 0).glob("part-*.done"))) == 3


def test_the_snippet_with_a_trap_lets_the_program_save(user):
    saver = "trap 'sleep 0.5; touch saved; exit 75' USR1; until [ -e saved ]; do sleep 0.1; done"
    user.wrap("python", saver)
    assert (run_snippet(user, 1) / "saved").exists()


@pytest.mark.parametrize("page", ["settings", "data", "pipelines", "projects", "search", "ssh"])
def test_the_yaml_in_the_docs_is_valid(user, page):
    for text in blocks(f"docs/{page}.md", "yaml"):
        user.configure(text)
        assert user.json("tasks")


def test_every_link_leads_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/*.md")]:
        for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                assert anchor in [title.lower().replace(" ", "-") for title in headings], page


def test_every_field_fault_names_tests_that_exist():
    tests = "".join(
        path.read_text() for path in ROOT.glob("tests/[eu]*/test_*.*[yc]") if path.is_file()
    )
    for name in re.findall(r"`(\w+)`", (ROOT / "tests/field-faults.md").read_text()):
        assert f"def test_{name}(" in tests or f"TEST({name})" in tests, name


def test_the_tutorial_does_what_it_says(anywhere):
    script = "".join(blocks("docs/tutorial.md", "sh"))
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


def test_a_week_of_work_computes_no_finished_run_twice(anywhere):
    user = anywhere
    result = user.command("bash", "-c", REPORT_FAILURES + "".join(blocks("docs/week.md", "sh")))
    assert (user.home / "failures").read_text() == "1 stint wait $grid\n", result.stderr

    steps = (user.home / "steps.log").read_text().splitlines()
    assert len(steps) == len(set(steps)) == 130
    assert sorted(len(run["attempts"]) for run in user.runs(1)) == [1] * 7 + [2]
    assert user.output(2).startswith("step=11 ")
    assert [row["id"] for row in user.json("ls", "--tag", "paper")] == [1, 2, 3]
    assert user.states(3) == ["completed"] * 12
    assert {run["dir"] for run in user.runs(1)} < {run["dir"] for run in user.runs(3)}
    page = (user.home / "week.html").read_text()
    assert all(f'"{id}"' in page for id in ("1.1", "1.8", "2.1"))
