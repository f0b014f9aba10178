"""git in a run answers as it did at submission, and never changes the user's repository."""

import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.git_projects import contents, make_edits, make_history

QUESTIONS = """
    git diff-index --name-only HEAD
    git rev-parse HEAD --abbrev-ref HEAD --show-prefix
    git describe --tags --always --dirty
    git status --short --branch
    git diff; git diff --cached; git log --format='%H %D'; git tag; git branch -a; git remote -v
    git submodule status; git ls-files
"""


def answers_as_here(user, *flags, cwd="", questions=QUESTIONS, top=""):
    """The run starts only after the project has moved on."""
    user.git("status", cwd=cwd)
    here = user.command("sh", "-ec", questions, cwd=cwd).stdout
    go = user.home / "go"
    go.unlink(missing_ok=True)
    wait = 'until [ -e "$HOME/go" ]; do sleep 0.02; done\n'
    id = user.submit(*flags, "--", "sh", "-ec", wait + questions, cwd=cwd)
    user.write(Path(top, "code"), f"later {id}")
    user.commit(cwd=top)
    user.git("tag", f"later-{id}", cwd=top)
    before = contents(user.project / ".git")
    go.touch()
    (run,) = user.finish(id)
    assert run["state"] == "completed", user.logs(id)
    assert user.output(id) == here
    assert contents(user.project / ".git") == before
    return run


@pytest.mark.parametrize("cwd", ["", "sub/deep"])
def test_commit_branch_tags_status_and_diff(anywhere, cwd):
    make_history(anywhere)
    make_edits(anywhere)
    run = answers_as_here(anywhere, cwd=cwd)
    assert list(Path(run["dir"]).iterdir()) == []


def test_a_clean_project_is_clean_with_its_large_files_and_links(user):
    user.write("large", b"x" * (2 << 20))
    user.write("large.pt", b"x" * (2 << 20))
    user.write("linked/file", "")
    (user.project / "absolute").symlink_to(user.project / "large")
    user.commit()
    make_history(user)
    user.write("data/x", "")
    flags = [
        "--link-above=1M",
        "--copy-limit=1M",
        "--links=linked",
        "--runs-dir",
        user.project / "data/runs",
    ]
    answers_as_here(user, *flags)


def test_a_project_that_is_part_of_a_larger_repository(user):
    user.write("sub/stint.yaml", "")
    user.write("shared/input", "beside")
    make_history(user)
    make_edits(user)
    whole = (
        'cat ../../shared/input; cd "$(git rev-parse --show-toplevel)"; git status -s; cat sub/new'
    )
    answers_as_here(user, cwd="sub/deep", questions=QUESTIONS + whole)


def test_a_worktree_on_a_detached_head(user):
    make_history(user)
    user.git("worktree", "add", "-q", "--detach", "../tree", "v1")
    make_edits(user, "../tree")
    questions = QUESTIONS.replace("git branch -a;", "")
    answers_as_here(user, cwd="../tree/sub", top="../tree", questions=questions)


def test_submodules(user):
    make_history(user, "../library")
    make_history(user)
    user.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", "../library", "vendor")
    user.commit()
    make_edits(user, "vendor")
    answers_as_here(user, questions=f"{QUESTIONS} cd vendor {QUESTIONS}")
    script = (
        "git status -sb; git rev-parse HEAD; git -C vendor status -s; git -C vendor rev-parse HEAD"
    )
    expected = user.git("status", "-sb").splitlines()[0], user.git(
        "rev-parse", "HEAD", "HEAD:vendor"
    )
    assert user.stint("run", "--ref", "main", "--", "sh", "-ec", script).stdout == "\n".join(
        expected
    )


@pytest.mark.parametrize("kind", ["shallow", "split index", "sparse", "sha256", "no commit"])
def test_other_kinds_of_repository(user, kind):
    questions = QUESTIONS
    if kind == "shallow":
        make_history(user, "../origin")
        user.git("clone", "-q", "--depth=1", (user.home / "origin").as_uri(), ".")
    elif kind == "no commit":
        user.git("init", "-q", "-b", "main")
        user.write("code", "")
        questions = "git status -sb"
    else:
        user.git(
            "init",
            "-q",
            "-b",
            "main",
            f"--object-format={'sha256' if kind == 'sha256' else 'sha1'}",
        )
        user.git("config", "core.splitIndex", str(kind == "split index"))
        make_history(user)
        make_edits(user)
    if kind == "sparse":
        user.git("checkout", "other")
        user.git("sparse-checkout", "set", "--sparse-index", "sub")
    answers_as_here(user, questions=questions)


def test_a_ref_is_the_runs_head_and_has_no_edits(user):
    user.write("sub/stint.yaml", "")
    make_history(user)
    make_edits(user)
    ask = [
        "--",
        "sh",
        "-ec",
        "git describe --tags --dirty; git rev-parse --abbrev-ref HEAD; git status -s",
    ]
    assert user.stint("run", "--ref", "v1", *ask).stdout == "v1\nHEAD\n"
    assert user.stint("run", "--ref", "main", *ask, cwd="sub").stdout == "light\nmain\n"


def test_a_rerun_answers_as_the_first_did_even_after_gc(user):
    make_history(user)
    make_edits(user)
    answers_as_here(user)
    user.stint("gc", "--grace", "0s")
    assert user.stint("rerun", 1, "--wait").stdout == user.output(1)


def test_what_a_run_commits_is_its_own_and_stays(user):
    make_history(user)
    before = contents(user.project)
    commit = "git -c user.name=a -c user.email=a@localhost commit -qm run$n"
    script = f"echo $n >result; git add result; {commit}; git tag t"
    user.stint("run", "n=1,2", "--", "sh", "-ec", script)
    assert contents(user.project) == before
    for number, run in enumerate(user.runs(1), 1):
        assert user.git("log", "--format=%s", "-1", "t", cwd=run["dir"]) == f"run{number}\n"


def test_the_repository_is_not_copied_and_is_no_part_of_the_codes_name(user):
    user.write("once", bytes(range(256)) * 9999)
    user.git("init", "-q", "-b", "main")
    user.git("config", "core.compression", "0")
    user.git("config", "remote.origin.url", "user:hunter2@localhost:x")
    user.commit()
    user.git("rm", "-q", "once")
    user.commit()
    size = user.stint("run", "--", "sh", "-c", "find .git -type f -exec cat {} + | wc -c").stdout
    assert int(size) < 2000
    assert not any(b"hunter2" in content for content in contents(user.store).values())
    user.git("tag", "new")
    assert user.stint("run", "--", "git", "tag").stdout == "new\n"
    assert len({row["code"]["snapshot"] for row in user.json("ls")}) == 1


def test_links_shares_the_repository_itself(user):
    make_history(user)
    user.stint("run", "--links", ".git", "--", "git", "tag", "from-the-run")
    assert "from-the-run" in user.git("tag")
    assert not Path(user.run(1)["dir"], ".git").exists() and (user.project / ".git/HEAD").exists()


NAMES = st.sampled_from(["a", "d/b", "d/c d", "é*", "x.log", "data/y"])
CHANGES = st.sampled_from(
    ["write", "write", "delete", "add", "add -N", "rm --cached", "commit", "chmod"]
)


@given(changes=st.lists(st.tuples(CHANGES, NAMES), max_size=7))
def test_any_state_of_the_work_tree(user, changes):
    shutil.rmtree(user.project)
    user.write(".gitignore", "*.log\ndata/\n")
    user.write("a", "first")
    user.commit()
    for number, (change, name) in enumerate(changes):
        if change == "write":
            user.write(name, f"{number}\n")
        elif change == "delete":
            (user.project / name).unlink(missing_ok=True)
        elif change == "chmod":
            user.command("chmod", "+x", name, status=None)
        else:
            user.git(
                *change.split(),
                *(["-m."] if change == "commit" else ["-f"]),
                "--",
                name,
                status=None,
            )
        if number == 3:
            user.stint("run", "--", "true")
    questions = "git status --porcelain=v2 --branch; git diff; git diff --cached"
    assert (
        user.stint("run", "--", "sh", "-ec", questions).stdout
        == user.command("sh", "-ec", questions).stdout
    )
