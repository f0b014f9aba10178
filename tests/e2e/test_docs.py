"""The commands and snippets of the docs, as written, and what the docs point to."""

import json
import re
from pathlib import Path

import pytest
from support.counting import assert_ended, causes
from support.docs import PAGES, ROOT, blocks
from support.examples import install_example
from support.user import PYTHON


def test_the_readme_does_what_it_says(anywhere):
    user = install_example(anywhere, "demo")
    making, trying = blocks("README.md", "sh")
    assert len((ROOT / "README.md").read_text().split()) <= 700
    for target in re.findall(r"^make (\w+)", making, re.M):
        assert f"\n{target}:" in (ROOT / "Makefile").read_text()
    shown = user.command("bash", "-ec", trying).stdout
    assert user.json("ls", "--sort", "loss", 1)[0]["params"] == {"lr": "0.1", "epochs": "30"}
    assert "could not convert string to float" in shown
    assert "oops" in (user.project / "report.html").read_text()


@pytest.mark.heavy
def test_the_pytorch_snippet_saves_and_carries_on(user):
    user.configure("")
    user.write("train.py", blocks("docs/reference/staying-alive.md", "python")[0] + "print(first)")
    script = f"[ $STINT_ATTEMPT = 1 ] && steps=999999999 || steps=0; exec {PYTHON} train.py $steps"
    id = user.submit("--time=300s", "--warn=299s", "--max-attempts=1", "--", "sh", "-c", script)
    user.finish(id)
    # So early a warning would reach the second attempt too, if that started slowly.
    user.stint("resume", id, "--warn=1s")
    run = assert_ended(user, id, "completed", "asked", "exit")
    assert Path(run["dir"], "state.pt").exists() and user.output(id).strip().isdigit()


def run_snippet(user, place):
    snippet = blocks("docs/reference/staying-alive.md", "bash")[place]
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


def test_the_yaml_in_the_docs_is_valid(user):
    texts = [
        text for page in PAGES for text in re.findall("```yaml\n(.*?)```", page.read_text(), re.S)
    ]
    texts = [text for text in texts if re.search("^tasks:", text, re.M)]
    assert len(texts) > 10
    for text in texts:
        user.configure(text)
        assert user.json("tasks")


def test_every_link_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *PAGES, *ROOT.glob("examples/*/*.md")]:
        for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                assert anchor in [
                    re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings
                ], page


def test_every_field_fault_names_tests_that_exist():
    tests = "".join(
        path.read_text() for path in ROOT.glob("tests/[eu]*/test_*.*[yc]") if path.is_file()
    )
    for name in re.findall(r"`(\w+)`", (ROOT / "tests/field-faults.md").read_text()):
        assert f"def test_{name}(" in tests or f"TEST({name})" in tests, name
