"""The guide's commands as written. Each page has a shell of its own, in which none may fail."""

import json

import pytest
from support.docs import blocks


def commands(page):
    return blocks(f"docs/guide/{page}.md", "sh")


def follow(user, *parts):
    folder = user.project / "guide"
    script = "".join(parts)
    done = user.command("bash", "-ec", script, cwd=folder if folder.exists() else user.project)
    return done.stdout + done.stderr


def make_project(user):
    (user.project / "stint.yaml").unlink(missing_ok=True)
    follow(user, *commands("first-run")[:2])


def test_a_first_run(anywhere):
    shown = follow(anywhere, *commands("first-run"))
    assert shown.count('{"step": 20, "loss"') >= 1 and "log.jsonl\nstate.json\n" in shown
    assert anywhere.run(2)["metrics"]["step"] == 20
    assert sorted(path.name for path in (anywhere.project / "guide").iterdir()) == [
        "stint.yaml",
        "train.py",
    ]


def test_sweeps_and_search(anywhere):
    make_project(anywhere)
    follow(anywhere, *commands("sweeps"))
    assert anywhere.states(1) == anywhere.states(5) == ["completed"] * 6
    assert anywhere.run("2.best")["params"]["lr"] == "0.2"
    drawn = [float(run["params"]["lr"]) for run in anywhere.runs("3.9-10")]
    assert len(drawn) == 2 and all(0.05 <= lr <= 0.5 for lr in drawn)


def test_long_runs(anywhere):
    make_project(anywhere)
    follow(anywhere, *commands("long-runs"))
    counted = anywhere.run(2)
    assert counted["state"] == "completed" and len(counted["attempts"]) > 1


def test_clusters(anywhere):
    make_project(anywhere)
    assert "rank 3 of 4" in follow(anywhere, *commands("clusters"))


def test_from_your_own_machine(network, me):
    network.workstation("campus")
    make_project(me)
    follow(me, blocks("docs/guide/clusters.md", "bash")[0])
    assert json.loads((me.project / "guide/best/state.json").read_text())[0] == 10


@pytest.mark.hosts
def test_a_labs_own_machines(lab):
    make_project(lab)
    follow(lab, blocks("docs/guide/clusters.md", "bash")[1])
    assert lab.states(1) == ["completed"] * 6


def test_environments_and_data(anywhere):
    make_project(anywhere)
    shown = follow(anywhere, *commands("environments"))
    assert (anywhere.project / "as-it-was/train.py").exists()
    assert f"hello from {anywhere.project}/env/bin/python3" in shown
    assert open(anywhere.run(3)["dir"] + "/words.txt").read() == "6\n"
    assert [run["name"] for run in anywhere.runs(4)] == ["train"] * 2 + ["evaluate"] * 2


def test_results(anywhere):
    make_project(anywhere)
    shown = follow(anywhere, *commands("results"))
    assert "\\begin{tabular}" in shown and "[10, " in shown
    assert len((anywhere.project / "curves.csv").read_text().splitlines()) == 1 + 6 * 10
    assert len(anywhere.json("ls", "--tag", "winner", "--runs")) == 1


def test_doing_it_again_computes_no_finished_run_twice(anywhere):
    user = anywhere
    make_project(user)
    assert "made by" in follow(user, *commands("again"))
    assert user.states(1) == ["completed"] * 3 + ["failed"]
    assert not user.output(2).startswith('{"step": 1,') and user.states(2) == ["completed"]
    assert user.output(3).startswith('{"step": 11,')
    assert [run["reuses"] for run in user.runs(5)] == ["4.1", "4.2", None]


def test_when_something_goes_wrong(user):
    make_project(user)
    assert "invalid float value: 'fast'" in follow(user, *commands("trouble"))
    assert len(user.json("ls")) == 1
