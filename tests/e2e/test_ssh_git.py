"""git in a run on a host answers as it did here at submission, with no repository there."""

import os
import random
from pathlib import Path

import pytest
from support.git_projects import contents, make_edits, make_history

QUESTIONS = """
    git diff-index --name-only HEAD
    git rev-parse HEAD --abbrev-ref HEAD --show-prefix
    git describe --tags --always --dirty
    git status --short; git branch --show-current
    git diff; git diff --cached; git diff HEAD; git log --format='%H %s'; git tag
    git submodule status; git ls-files
"""


def answers_as_here(me, *flags, questions=QUESTIONS, cwd=""):
    me.git("status", cwd=cwd)
    here = me.command("sh", "-ec", questions, cwd=cwd).stdout
    before = contents(me.project / ".git")
    there = me.stint("run", *flags, "--", "sh", "-ec", questions, cwd=cwd)
    assert there.stdout == here and "git" not in there.stderr.replace(".git", "")
    assert contents(me.project / ".git") == before


def test_commit_tags_status_and_diff(me, box):
    make_history(me)
    me.git("remote", "set-url", "origin", "https://token@localhost/x")
    make_edits(me)
    answers_as_here(me, cwd="sub/deep")
    assert list(Path(box.run(1)["dir"]).iterdir()) == []
    answers_as_here(me, "--no-snapshot")
    me.commit()
    answers_as_here(me, "--no-snapshot")
    for user in (me, box):
        user.stint("gc", "--grace", "0")
    assert me.stint("rerun", "box:1", "--wait").stdout == me.output("box:1")
    assert me.stint("run", "--ref", "v1", "--", "git", "describe", "--dirty").stdout == "v1\n"
    me.write("other/new", "new\n")
    me.write(".gitignore", "data/\n*.pt\n*.log\nmore\n")
    laid = me.stint("run", "--ref", "v1", "--with-edits", "--", "git", "diff", ".gitignore")
    assert laid.stdout.endswith(" *.log\n+more\n")
    assert not any(b"token@" in content for content in contents(box.store).values())


@pytest.mark.parametrize("kind", ["larger", "submodule", "shallow", "sha256", "no commit"])
def test_other_kinds_of_repository(me, box, kind):
    questions, cwd = QUESTIONS, ""
    if kind == "shallow":
        make_history(me, "../origin")
        me.git("clone", "-q", "--depth=1", (me.home / "origin").as_uri(), "../clone")
        cwd = "../clone"
    elif kind == "no commit":
        me.git("init", "-q", "-b", "main")
        questions = "git status -sb"
    else:
        me.git("init", "-qb", "main", f"--object-format={'sha256' if kind == 'sha256' else 'sha1'}")
        make_history(me)
        make_edits(me)
    if kind == "larger":
        me.write("sub/stint.yaml", "")
        cwd = "sub"
    if kind == "submodule":
        make_history(me, "../library")
        me.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", "../library", "vendor")
        make_edits(me, "vendor")
        questions = f"{QUESTIONS} cd vendor {QUESTIONS}"
    answers_as_here(me, "--host", "box", questions=questions, cwd=cwd)


def test_a_long_history_is_cut_and_an_edit_or_a_commit_sends_little(network, me, box):
    chance = random.Random(1)
    me.git("init", "-qb", "main")
    commit = "commit refs/heads/main\ncommitter test <test@localhost> {} +0000\ndata 0\n"
    me.git("fast-import", "--quiet", input="".join(map(commit.format, range(1, 1200))))
    me.git("tag", "ancient", "main~1100")
    me.git("tag", "recent", "main~10")
    for number in range(1000):
        (me.project / f"module{number}.py").write_text(f"{number}\n")
    long = me.write("long.py", "".join(f"{chance.random()}\n" for _ in range(20000)))
    # git marks the entries of files as new as its index, and later rewrites them all.
    for path in me.project.glob("*.py"):
        os.utime(path, (1e9, 1e9))
    me.commit()
    ask = "git describe --tags --dirty; git status -s; git diff; git log -3 --format=%H"
    answers_as_here(me, questions=ask)
    assert me.stint("run", "--", "sh", "-c", "git log --oneline | wc -l").stdout == "1000\n"
    for step in ("edit", "commit"):
        if step == "edit":
            (me.project / "module7.py").write_text("edited\n")
        else:
            long.write_text(long.read_text().replace("\n", "\n# edited\n", 1))
            me.git("commit", "-qam", "edit")
        before = network.lines["box"].carried["up"]
        answers_as_here(me, questions=ask)
        assert network.lines["box"].carried["up"] - before < 45_000
