"""conda, venv and requirements, with the real tools and packages that the tests make."""

import json
import os
import shutil
import signal

import pytest
from support.python_packages import SITE, give_conda, pip_files, wheel
from support.user import PYTHON
from support.waiting import wait_until

VERSIONS = [
    "python",
    "-c",
    "import sys; print(*(__import__(name).VERSION for name in sys.argv[1:]))",
]
GREET = ["run", "--conda", "environment.yml", "--", "greet"]


def describe(user, *dependencies):
    content = {"name": "x", "channels": [user.channel, "nodefaults"], "dependencies": dependencies}
    user.write("environment.yml", json.dumps(content))


def offer_wheels(user):
    for name, version in (("alpha", "1"), ("alpha", "2"), ("beta", "1")):
        wheel(user.folder / "wheels", name, version)
    user.env.update(PIP_NO_INDEX="1", PIP_FIND_LINKS=str(user.folder / "wheels"))


def make_venv(user, path=".venv"):
    user.command(PYTHON, "-m", "venv", "--without-pip", path)
    user.write(f"{path}/{SITE}/pip.pth", pip_files()[f"{SITE}/pip.pth"])
    user.write(f"{path}/{SITE}/own.py", "VERSION = 'own'\n")


def built(user):
    return sorted(path.parent for path in user.store.glob("environments/*/*/bin"))


def hold_builds(user):
    """micromamba does its work, and then waits for the file `go` before it returns."""
    (user.bin / "micromamba").unlink()
    script = f"""
        {shutil.which("micromamba")} "$@" || exit
        [[ $1 == env ]] || exit 0
        echo build >>~/builds
        until [[ -e ~/go ]]; do sleep 0.05; done
    """
    user.wrap("micromamba", script)


def test_a_venv_is_active_in_the_job(anywhere):
    make_venv(anywhere)
    anywhere.configure("defaults: {venv: .venv}")
    anywhere.write("sub/keep", "")
    assert anywhere.stint("run", "--", *VERSIONS, "own", cwd="sub").stdout == "own\n"


def test_a_moved_venv_is_used_where_it_is_now(user):
    make_venv(user, "old")
    (user.project / "old").rename(user.project / "new")
    assert user.stint("run", "--venv", "new", "--", *VERSIONS, "own").stdout == "own\n"


def test_a_venv_that_the_node_lacks_stops_the_run_before_training(on_cluster):
    result = on_cluster.stint("run", "--venv", "/mnt/gone", "--", "echo", "trained", status=1)
    assert "trained" not in result.stdout and "cannot run /mnt/gone/bin/python" in result.stderr
    assert "venv: activating gone" in on_cluster.run(1)["reason"]


@pytest.mark.parametrize(
    "words, message",
    [
        (["--venv", "nope"], "no virtual environment at"),
        (["--conda", "./nope"], "no conda environment at"),
        (["--conda", "nope.yml"], "nope.yml"),
        (["--conda", "broken.yml"], "broken.yml:"),
        (["--venv", "$NOT_SET/x"], "$NOT_SET"),
        (["--requirements", "nested.txt"], "absent.txt"),
        (["--requirements", "self.txt"], "write '-e .'"),
    ],
)
def test_a_bad_environment_is_refused_at_submission(user, words, message):
    user.configure("tasks: {}")
    user.write("broken.yml", "dependencies: [")
    user.write("nested.txt", "-r nested.txt\n-r absent.txt  # gone\n")
    user.write("self.txt", ".\n")
    assert message in user.refused("submit", *words, "--", "true")


@pytest.mark.parametrize("tool", ["micromamba", pytest.param("conda", marks=pytest.mark.heavy)])
def test_conda_by_name_runs_its_activation_scripts(user, tool):
    give_conda(user, tool)
    user.command(tool, "create", "-y", "-n", "speech", "greeter=1")
    assert user.stint("run", "--conda", "speech", "--", "greet").stdout == "greeter 1 active\n"
    user.stint("run", "--conda", "speach", "--", "true", status=1)
    assert "conda: activating speach" in user.run(2)["reason"]


def test_conda_works_in_setup_and_by_prefix_without_any_tool(user):
    give_conda(user).command("micromamba", "create", "-y", "-p", "./env", "greeter=2")
    by_setup = user.stint(
        "run", "--setup", "conda activate absent || conda activate ./env", "--", "greet"
    )
    (user.bin / "micromamba").unlink()
    by_prefix = user.stint("run", "--conda", "./env", "--", "greet")
    assert by_setup.stdout == by_prefix.stdout == "greeter 2 active\n"


@pytest.mark.heavy
def test_conda_itself_builds_a_file(user):
    describe(give_conda(user, "conda"), "greeter=2")
    assert user.stint(*GREET).stdout == "greeter 2 active\n"


def test_a_conda_file_is_built_once_on_the_login_host(on_cluster):
    user = give_conda(on_cluster)
    describe(user, "greeter=1")
    user.configure("defaults: {conda: environment.yml}")
    first = user.stint("submit", "-N", "2", "--", "greet")
    shutil.rmtree(user.folder / "channel")
    second = user.stint("run", "--", "greet")
    assert "building" in first.stderr and "building" not in second.stderr
    assert first.stdout == "1\n" and second.stdout == "greeter 1 active\n"
    user.finish(1)
    assert user.output(1).count("greeter 1 active") == 2
    assert len(built(user)) == 1


def test_ref_and_rerun_build_from_the_frozen_file(user):
    give_conda(user).configure("tasks: {greet: {conda: environment.yml, run: greet}}")
    describe(user, "greeter=1")
    user.commit()
    describe(user, "greeter=2")
    assert "would be built" in user.stint("submit", "greet", "--dry-run").stderr
    assert not built(user)
    assert user.stint("run", "greet", "--ref", "main").stdout == "greeter 1 active\n"
    assert user.stint("run", "greet").stdout == "greeter 2 active\n"
    for prefix in built(user):
        shutil.rmtree(prefix)
    assert user.stint("rerun", 1, "--wait").stdout == "greeter 1 active\n"
    make_venv(user)
    user.stint("rerun", 1, "--wait", "--venv", ".venv", status=127)


def test_a_failed_build_submits_nothing_and_leaves_nothing(user):
    describe(give_conda(user), "greeter=9")
    assert "creating it from environment.yml exited" in user.refused(*GREET)
    assert not list(user.store.glob("environments/*/*"))


def test_two_submitters_share_one_build(user):
    describe(give_conda(user), "greeter=1")
    hold_builds(user)
    with user.start("stint", *GREET) as first:
        wait_until((user.home / "builds").exists, "the first build")
        with user.start("stint", *GREET) as second:
            waiting = second.stderr.readline()
            (user.home / "go").touch()
            assert "waiting for process" in waiting
            assert first.communicate()[0] == second.communicate()[0] == "greeter 1 active\n"
    assert (user.home / "builds").read_text() == "build\n"


def test_the_work_of_a_killed_builder_is_never_used(user):
    describe(give_conda(user), "greeter=1")
    hold_builds(user)
    with user.start("stint", *GREET, start_new_session=True) as first:
        wait_until((user.home / "builds").exists, "the first build")
        os.killpg(first.pid, signal.SIGKILL)
    (partial,) = built(user)
    (user.home / "go").touch()
    assert user.stint(*GREET).stdout == "greeter 1 active\n"
    assert len(built(user)) == 1 and not partial.exists()


@pytest.mark.heavy
def test_a_conda_file_takes_its_pip_section_and_requirements(user):
    offer_wheels(give_conda(user))
    wheel(user.project / "vendor", "gamma", "3")
    describe(user, "snake", {"pip": ["-r more.txt", "./vendor/gamma-3-py3-none-any.whl"]})
    user.write("more.txt", "alpha==1\n")
    user.write("requirements.txt", "beta\n")
    user.configure("defaults: {conda: environment.yml, requirements: requirements.txt}")
    assert user.stint("run", "--", *VERSIONS, "alpha", "beta", "gamma").stdout == "1 1 3\n"


@pytest.mark.heavy
def test_requirements_lie_over_a_named_conda_environment(user):
    offer_wheels(give_conda(user))
    user.write("list.txt", "snake\ngreeter=1\n")
    assert user.stint("run", "--conda", "list.txt", "--", "greet").stdout == "greeter 1 active\n"
    user.command("micromamba", "create", "-y", "-n", "lab", "snake", "greeter=2")
    user.write("requirements.txt", "beta\n")
    user.configure("defaults: {conda: lab, requirements: requirements.txt}")
    result = user.stint("run", "--", "sh", "-c", 'greet; "$@"', "sh", *VERSIONS, "beta")
    assert result.stdout == "greeter 2 active\n1\n"


@pytest.mark.heavy
def test_an_editable_requirement_imports_each_runs_frozen_code(user):
    make_venv(user)
    user.env.update(PIP_NO_INDEX="1", PIP_FIND_LINKS="/usr/share/python-wheels")
    user.write("pyproject.toml", '[project]\nname = "mine"\nversion = "1"\n')
    user.write("requirements.txt", "-e .\n")
    user.write(".gitignore", "*.egg-info\n")
    user.configure("defaults: {venv: .venv, requirements: requirements.txt}")
    for version in ("first", "second"):
        user.write("src/mine/__init__.py", f"VERSION = '{version}'\n")
        assert user.stint("run", "--", *VERSIONS, "mine").stdout == f"{version}\n"
    assert user.stint("rerun", 1, "--wait").stdout == "first\n"
    assert len(built(user)) == 1


@pytest.mark.heavy
def test_requirements_alone_get_a_venv_that_ignores_the_shells_packages(on_cluster):
    user = on_cluster
    offer_wheels(user)
    user.write("requirements.txt", "alpha\n")
    user.write(user.home / "leak/alpha-9.dist-info/METADATA", "Name: alpha\nVersion: 9\n")
    words = ["--requirements", "requirements.txt", "--", *VERSIONS, "alpha"]
    assert user.stint("run", *words, env={"PYTHONPATH": f"{user.home}/leak"}).stdout == "2\n"
    assert "building" not in user.stint("run", *words).stderr


@pytest.mark.heavy
def test_requirements_lie_over_a_venv_and_follow_included_files(user):
    offer_wheels(user)
    make_venv(user)
    user.configure("defaults: {venv: .venv, requirements: [needs/all.txt]}")
    user.write("needs/all.txt", "-r ../pins.txt\n")
    for version in "12":
        user.write("pins.txt", f"alpha=={version}\n")
        assert user.stint("run", "--", *VERSIONS, "alpha", "own").stdout == f"{version} own\n"
    assert not list(user.project.glob(f".venv/{SITE}/alpha*"))
    user.write("pins.txt", "alpha==7\n")
    assert "pip install of all.txt exited 1" in user.refused("submit", "--", "true")
