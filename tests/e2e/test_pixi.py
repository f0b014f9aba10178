"""pixi projects, with the real pixi and a channel that the tests make."""

import platform
import shutil

import pytest
from support.python_packages import debian_index, give_pixi
from support.uv_projects import fingerprint

PLATFORM = "linux-64" if platform.machine() == "x86_64" else "linux-aarch64"
MANIFEST = """
    [workspace]
    name = "mine"
    channels = ["{channel}"]
    platforms = ["linux-64", "linux-aarch64"]
    [dependencies]
    greeter = "{version}.*"
    [activation]
    scripts = ["code.sh"]
    [tasks]
    train = "greet && printenv CODE"
    [feature.two]
    dependencies = {{greeter = "2.*"}}
    tasks = {{special = "greet"}}
    [environments]
    two = {{features = ["two"], no-default-feature = true}}
"""


def describe(user, version):
    user.write("pixi.toml", MANIFEST.format(channel=user.channel, version=version))


def make_project(user, ignored=".pixi/*\n!.pixi/config.toml\n", install=True):
    describe(give_pixi(user), 1)
    user.write("code.sh", "export CODE=old\n")
    user.write(".gitignore", ignored)
    user.configure("tasks: {}")
    user.command("pixi", "install" if install else "lock")
    user.commit()
    return user


def builds(user):
    return list(user.store.glob("environments/*/*/code/.pixi/envs/*"))


@pytest.mark.parametrize(
    "words",
    [["--", "pixi", "run", "train"], ["--pixi", "true", "--", "sh", "-c", "greet; echo $CODE"]],
    ids=["no setting", "setting"],
)
def test_runs_get_frozen_code_and_the_users_environment_is_untouched(anywhere, words):
    user = make_project(anywhere)
    before = fingerprint(user.project / ".pixi")
    assert user.stint("run", *words).stdout == "greeter 1 active\nold\n"
    user.write("code.sh", "export CODE=new\n")
    for folder in (user.folder / "channel", user.home / ".cache"):
        shutil.rmtree(folder)
    assert user.stint("run", "-N", "2", *words).stdout.count("new\n") == 2
    assert user.stint("rerun", 1, "--wait").stdout == "greeter 1 active\nold\n"
    assert len(builds(user)) == 1
    assert fingerprint(user.project / ".pixi") == before


@pytest.mark.parametrize("ignored", [".pixi\n", ""])
def test_another_lock_file_or_environment_never_reaches_the_users(user, ignored):
    before = fingerprint(make_project(user, ignored).project / ".pixi")
    describe(user, 2)
    assert "pixi install exited" in user.refused("run", "--pixi", "pixi.lock", "--", "greet")
    for script in ("pixi run greet", "pixi run special", "pixi install; pixi run greet"):
        assert user.stint("run", "--", "sh", "-c", script).stdout == "greeter 2 active\n"
    status = user.stint("run", "--ref", "main", "--", "pixi", "run", "git", "status", "-s")
    assert status.stdout == "" and "warning" not in status.stderr
    hidden = ["--ref", "main", "--", "sh", "-c", 'p=pixi; $p install; $p run greet']
    assert user.stint("run", *hidden).stdout == "greeter 1 active\n"
    assert fingerprint(user.project / ".pixi") == before


def test_an_environment_behind_a_link_is_untouched(user):
    own = make_project(user).home / "scratch"
    (user.project / ".pixi").rename(own)
    (user.project / ".pixi").symlink_to(own)
    before = fingerprint(own)
    describe(user, 2)
    assert user.stint("run", "--", "pixi", "run", "greet").stdout == "greeter 2 active\n"
    assert fingerprint(own) == before


def test_a_sweep_shares_the_environment_that_it_names(user):
    make_project(user, install=False)
    user.write(user.home / ".pixi/config.toml", "detached-environments = true\n")
    id = user.submit("seed=1..8", "--", "pixi", "run", "-e", "two", "greet", "{seed}")
    runs = user.finish(id)
    assert {user.output(run["id"]) for run in runs} == {"greeter 2 active\n"}
    named = ["--pixi", "true", "--pixi-env", "two"]
    assert user.stint("run", *named, "--", "greet").stdout == "greeter 2 active\n"
    assert [path.name for path in builds(user)] == ["two"]
    assert user.stint("shell", *named, "--", "greet").stdout == "greeter 2 active\n"
    assert not (user.project / ".pixi/envs").exists()


def test_a_project_with_no_lock_file_is_solved_once(user):
    make_project(user, install=False)
    (user.project / "pixi.lock").unlink()
    assert user.stint("run", "--", "pixi", "run", "train").stdout == "greeter 1 active\nold\n"
    assert not (user.project / "pixi.lock").exists()


@pytest.mark.heavy
def test_an_editable_package_imports_each_runs_code(user):
    give_pixi(user).configure("tasks: {}")
    user.write(
        "pyproject.toml",
        f"""
        [project]
        name = "mine"
        version = "1"
        [build-system]
        requires = ["setuptools", "wheel"]
        build-backend = "setuptools.build_meta"
        [tool.pixi.workspace]
        channels = ["{user.channel}"]
        platforms = ["{PLATFORM}"]
        conda-pypi-map = {{}}
        pypi-options = {{index-url = "{debian_index(user.folder / "index")}"}}
        [tool.pixi.pypi-dependencies]
        mine = {{path = ".", editable = true}}
    """,
    )
    for version in ("old", "new"):
        user.write("src/mine/__init__.py", f"print({version!r})\n")
        result = user.stint("run", "--", "pixi", "run", "python", "-I", "-c", "import mine")
        assert result.stdout == f"{version}\n"
    assert user.stint("rerun", 1, "--wait").stdout == "old\n"
    assert len(builds(user)) == 1 and not list(user.project.glob("src/*.egg-info"))
