"""Frozen code: what a run gets, and what it can never touch."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.user import PYTHON

LIST = "find . -mindepth 1 -name .git -prune -o ! -type d -printf '%P %y\\n' | sort"


def files_of_run(user, *flags, **options):
    lines = user.stint("run", *flags, "--", "sh", "-c", LIST, **options).stdout.splitlines()
    return dict(line.rsplit(" ", 1) for line in lines)


def tree_state(folder):
    return {path: (path.lstat().st_mtime_ns, path.lstat().st_size) for path in folder.rglob("*")}


def add_submodule(user):
    user.write("../library/lib.py", "version one")
    user.write("../library/.gitignore", "built\n")
    user.commit(cwd="../library")
    user.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", "../library", "vendor")


def test_tracked_modified_untracked_and_submodule_files_are_frozen(user):
    for name in ("modified", "deleted", "forced.log"):
        user.write(name, "old")
    user.write("run.sh", "", executable=True)
    user.commit()
    add_submodule(user)
    user.write(".gitignore", "*.log\ndata/\n")
    for name in (
        "modified",
        "new/untracked",
        "other.log",
        "data/big",
        "vendor/built",
        "vendor/lib.py",
    ):
        user.write(name, "new")
    (user.project / "deleted").unlink()
    before = tree_state(user.project)

    assert files_of_run(user) == {
        **dict.fromkeys([".gitignore", ".gitmodules", "forced.log", "modified", "run.sh"], "f"),
        **dict.fromkeys(["new/untracked", "vendor/.gitignore", "vendor/lib.py"], "f"),
        **dict.fromkeys(["other.log", "vendor/built"], "f"),
        "data": "l",
    }
    script = "cat modified vendor/lib.py data/big; ./run.sh; echo $STINT_COMMIT"
    result = user.stint("run", "--", "sh", "-c", script)
    assert result.stdout == "newnewnew" + user.git("rev-parse", "HEAD")
    assert "all runs: data\n" in result.stderr and "other.log, vendor/built" in result.stderr
    assert tree_state(user.project) == before


def test_a_ref_leaves_out_uncommitted_edits(user):
    user.write("sub/code", "first ")
    user.write(".gitattributes", "sub/code export-ignore\n")
    user.write(".gitignore", "data\n")
    user.commit()
    add_submodule(user)
    user.commit()
    user.git("branch", "stable")
    user.write("sub/code", "second ")
    user.commit()
    for name in ("sub/code", "vendor/lib.py", "untracked", "data"):
        user.write(name, "+edited")
    before = tree_state(user.project)
    script = "cat code ../vendor/lib.py ../data; [ ! -e ../untracked ]"
    result = user.stint("run", "--ref", "stable", "--", "sh", "-c", script, cwd="sub")
    assert result.stdout == "first version one+edited"
    assert tree_state(user.project) == before
    assert "'nope' is no branch or commit" in user.refused("run", "--ref", "nope", "--", "true")


def test_content_is_stored_once_and_a_sweep_costs_a_fixed_number_of_files(user):
    def stored():
        return sum(path.is_file() for path in user.store.rglob("*") if "runs" not in path.parts)

    user.configure("")
    for name in ("a", "b", "c"):
        user.write(name, "the same")
    user.stint("run", "--", "true")
    assert len(list(user.store.glob("objects/*/*"))) == 2
    user.submit("--exclusive", "--", "sleep", "999")
    before = stored()
    user.submit("n=1..1000", "--", "true")
    assert stored() - before <= 3 and len(list(user.store.glob("runs/3-*/**/*"))) == 2


def test_an_edit_that_keeps_size_and_time_is_still_seen(user):
    user.configure("")
    for text in ("one", "two", "six"):
        os.utime(user.write("code", text), (1e9, 1e9))
        assert user.stint("run", "--", "cat", "code").stdout == text


def test_runs_never_overwrite_each_others_outputs_or_the_users(user):
    user.configure("defaults: {outputs: [results], checkpoint: 'exp/{n}/model'}")
    user.write(".gitignore", "checkpoints/\n*.pt\nresults\nexp\n")
    outputs = ["checkpoints/last", "best.pt", "results/table", "exp/1/model"]
    for name in [*outputs, "exp/notes"]:
        user.write(name, "mine")
    save = "[ ! -e $f ] || exit; mkdir -p $(dirname $f); echo $n >$f"
    user.write("save.sh", f"for f in {' '.join(outputs)}; do {save}; done; cat exp/notes")
    user.stint("run", "n=1,2", "--", "sh", "save.sh")
    for name in outputs:
        assert (user.project / name).read_text() == "mine"
        assert [Path(run["dir"], name).read_text() for run in user.runs(1)] == ["1\n", "2\n"]
    assert files_of_run(user, "--links", "best.pt")["best.pt"] == "l"


def test_unchanged_code_is_cleared_and_comes_back_for_the_next_attempt(user):
    user.configure("")
    for name in ("pkg/kept.py", "pkg/deep/gone.py", "edited"):
        user.write(name, "code")
    user.stint(
        "run", "--", "sh", "-c", "cat pkg/deep/gone.py >>edited; echo >pkg/out; false", status=1
    )
    folder = Path(user.run(1)["dir"])
    assert sorted(str(p.relative_to(folder)) for p in folder.rglob("*")) == [
        "edited",
        "pkg",
        "pkg/out",
    ]
    user.stint("resume", 1)
    user.finish(1)
    assert (folder / "edited").read_text() == "code" * 3


def test_clearing_never_follows_a_link_into_the_project(user):
    user.configure("")
    user.write("configs/a.yaml", "precious")
    user.stint("run", "--", "sh", "-c", 'rm -r configs; ln -s "$STINT_PROJECT_DIR/configs" .')
    assert (user.project / "configs/a.yaml").read_text() == "precious"


def test_links_keep_their_meaning_in_the_copy(user):
    user.configure("")
    user.write("../outside", "out ")
    user.write("code", "frozen ")
    (user.project / "up").symlink_to("../outside")
    (user.project / "absolute").symlink_to(user.project / "code")
    script = 'echo live >"$STINT_PROJECT_DIR/code"; cat up absolute'
    assert user.stint("run", "--", "sh", "-c", script).stdout == "out frozen "


def test_large_files_are_linked_with_a_note(user):
    user.configure("")
    os.truncate(user.write("corpus.txt", ""), 501 << 20)
    result = user.stint("run", "--", "test", "-L", "corpus.txt")
    assert "too large to be code" in result.stderr and "corpus.txt" in result.stderr


def test_a_snapshot_over_a_limit_names_the_largest_folder(user):
    user.configure("")
    for number in range(30):
        user.write(f"images/{number}", "x" * 1000)
    for flag, limit in (("--snapshot-max-files", "20"), ("--snapshot-max-size", "10K")):
        message = user.refused("run", flag, limit, "--", "true")
        assert "'images'" in message and flag in message


def test_an_argument_that_the_run_will_not_have_gets_a_warning(user):
    user.configure("defaults: {outputs: [init.pt]}")
    user.write(".gitignore", "*.pt\n")
    for name in ("init.pt", "../data.csv", "train.py"):
        user.write(name, "")
    words = ["--from=init.pt", "../data.csv", "train.py", user.project / "train.py"]
    notes = user.stint("submit", "--dry-run", "--", "true", *words).stderr
    assert "to links: init.pt\n" in notes and "names the live file" in notes


def test_without_a_project_or_a_snapshot_the_program_runs_in_place(user):
    assert user.stint("run", "--", "pwd").stdout == f"{user.project}\n"
    user.configure("")
    assert user.stint("run", "--no-snapshot", "--", "pwd").stdout == f"{user.project}\n"
    assert user.stint("run", "--", "pwd").stdout == f"{user.run(3)['dir']}\n"


def test_the_store_is_never_frozen_into_itself(user):
    user.configure("")
    for _ in range(2):
        assert list(files_of_run(user, env={"STINT_HOME": ".history"})) == ["stint.yaml"]


def test_a_private_file_stays_private(user):
    user.configure("")
    user.write("token", "secret").chmod(0o600)
    assert user.stint("run", "--", "stat", "-c", "%a", "token").stdout == "600\n"


def test_a_damaged_object_fails_the_run_instead_of_running_wrong_code(user):
    user.configure("")
    user.stint("run", "--", "true")
    (stored,) = user.store.glob("objects/*/*")
    stored.chmod(0o600)
    stored.write_text("rot")
    assert "is damaged" in user.stint("rerun", 1, "--wait", status=1).stderr


@pytest.mark.parametrize("package", ["src/model", "model"], ids=["path_file", "import_hook"])
def test_an_editable_install_imports_the_frozen_code(user, package):
    user.configure("")
    user.write(f"{package}/__init__.py", "VERSION = 'frozen'")
    user.write("scripts/train.py", "import model; print(model.VERSION)")
    layout = "package_dir={'': 'src'}" if "src" in package else "package_dir={'model': 'model'}"
    user.write(
        "setup.py", f"from setuptools import setup; setup(name='m', packages=['model'], {layout})"
    )
    user.write("pyproject.toml", "")
    venv = user.home / "venv"
    user.command(PYTHON, "-m", "venv", "--without-pip", "--system-site-packages", venv)
    install = ["-m", "pip", "install", "--no-index", "--no-build-isolation", "--no-deps", "-e", "."]
    user.command(venv / "bin/python", *install)

    edit = f'echo "VERSION = 0" >"$STINT_PROJECT_DIR/{package}/__init__.py"'
    result = user.stint("run", "--setup", edit, "--", venv / "bin/python", "scripts/train.py")
    assert result.stdout == "frozen\n"
    shutil.rmtree(user.project / package.split("/")[0])
    assert user.stint("rerun", 1, "--wait", "--setup", ":").stdout == "frozen\n"


NAMES = st.sampled_from(["a", "b", "ab", "a.x", "c d"])
PATHS = st.lists(st.lists(NAMES, min_size=1, max_size=3), min_size=1, max_size=8)
GLOBS = st.lists(
    st.sampled_from(["a", "b", "*", "a*", "*.x", "**", "[ab]", "?b", "c d"]), min_size=1, max_size=3
)
RULES = st.tuples(
    st.sampled_from(["", "!", "/", "!/"]), GLOBS, st.sampled_from(["", "/", " ", "\r"])
)


@given(paths=PATHS, rules=st.lists(RULES, max_size=4), nested=st.lists(RULES, max_size=2))
def test_gitignore_means_the_same_with_and_without_git(user, paths, rules, nested):
    def as_text(lines):
        return "".join(f"{lead}{'/'.join(globs)}{end}\n" for lead, globs, end in lines).encode()

    def frozen_files():
        user.stint("run", "--", "true")
        target = user.home / "restored"
        shutil.rmtree(target, ignore_errors=True)
        user.stint("restore", user.json("ls")[-1]["id"], target)
        return {str(path.relative_to(target)) for path in target.rglob("*") if path.is_file()}

    shutil.rmtree(user.project)
    user.configure("")
    user.write(".gitignore", as_text(rules))
    user.write("a/.gitignore", as_text(nested))
    for parts in paths:
        subprocess.run(
            ["install", "-Dm644", "-T", "/dev/null", user.project.joinpath(*parts)],
            capture_output=True,
        )
    without_git = frozen_files()
    user.git("init", "-q")
    by_git = set(user.git("ls-files", "-z", "--others", "--exclude-standard").split("\0")[:-1])
    assert without_git == by_git == frozen_files()
