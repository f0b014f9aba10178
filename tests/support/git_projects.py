"""A repository with some history, and edits of every kind."""

from pathlib import Path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def make_history(user, top=""):
    for name in ("code", "staged", "gone", "sub/deep/file", "other/file", "other/gone"):
        user.write(Path(top, name), "one\n")
    user.write(Path(top, ".gitignore"), "data/\n*.pt\n*.log\n")
    user.commit(cwd=top)
    user.git("tag", "-am", "first", "v1", cwd=top)
    user.git("pack-refs", "--all", cwd=top)
    user.write(Path(top, "code"), "two\n")
    user.commit(cwd=top)
    user.git("tag", "light", cwd=top)
    user.git("remote", "add", "origin", "../nowhere", cwd=top)
    user.git("update-ref", "refs/remotes/origin/main", "v1^{}", cwd=top)
    user.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/main", cwd=top)
    user.git("branch", "-qu", "origin/main", cwd=top)


def make_edits(user, top=""):
    for name in (
        "code",
        "staged",
        "other/file",
        "sub/deep/file",
        "sub/new",
        "sub/data/x",
        "sub/a.log",
    ):
        user.write(Path(top, name), "edited\n")
    user.git("add", "staged", cwd=top)
    for name in ("gone", "other/gone"):
        (user.project / top / name).unlink()
