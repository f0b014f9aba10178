"""uv projects, with the real uv and wheels that the tests make."""

import json
import shutil

import pytest
from support.python_packages import wheel
from support.uv_projects import fingerprint, give_uv, pyproject

MORE = """
[project.optional-dependencies]
more = ["beta"]
[project.scripts]
mine = "mine:main"
"""
SHOW = ["python", "-c", "import mine; mine.main()"]


def write_code(user, version, path="src/mine"):
    text = f"def main():\n    import alpha\n    print({version!r}, alpha.VERSION)\n"
    user.write(f"{path}/__init__.py", text)


def make_project(user, sync=True):
    give_uv(user)
    for name, version in (("alpha", "1"), ("alpha", "2"), ("beta", "1")):
        wheel(user.wheels, name, version)
    user.write("pyproject.toml", pyproject("mine", "alpha==1", more=MORE))
    user.write(".gitignore", ".venv\n__pycache__\n")
    user.configure("tasks: {}")
    write_code(user, "old")
    user.command("uv", "sync" if sync else "lock")
    user.commit()
    return user


def builds(user):
    return list(user.store.glob("environments/*/*/venv"))


@pytest.mark.parametrize(
    "words",
    [["--", "uv", "run", "mine"], ["--uv", "true", "--", "mine"]],
    ids=["no setting", "setting"],
)
def test_runs_import_frozen_code_and_the_users_venv_is_untouched(anywhere, words):
    user = make_project(anywhere)
    before = fingerprint(user.project / ".venv")
    assert user.stint("run", *words).stdout == "old 1\n"
    write_code(user, "new")
    # Nodes have neither the index nor a cache.
    for folder in (user.wheels, user.home / ".cache"):
        shutil.rmtree(folder)
    assert user.stint("run", *words).stdout == "new 1\n"
    assert user.stint("rerun", 1, "--wait").stdout == "old 1\n"
    assert len(builds(user)) == 1
    assert fingerprint(user.project / ".venv") == before
    assert user.command(".venv/bin/mine").stdout == "new 1\n"


def test_each_lock_file_has_one_environment_whoever_asks(user):
    make_project(user, sync=False)
    user.write("pyproject.toml", pyproject("mine", "alpha==2", more=MORE))
    assert "uv sync exited" in user.refused("run", "--uv", "uv.lock", "--", "mine")
    user.command("uv", "lock")
    assert "would be built" in user.stint("submit", "--dry-run", "--", "uv", "run", "mine").stderr
    assert user.stint("run", "--uv", "uv.lock", "--", "uv", "run", "mine").stdout == "old 2\n"
    assert user.stint("run", "--", "uv", "run", "mine").stdout == "old 2\n"
    assert user.stint("run", "--ref", "main", "--", "uv", "run", "mine").stdout == "old 1\n"
    assert len(builds(user)) == 2 and not (user.project / ".venv").exists()


@pytest.mark.heavy
def test_a_hundred_runs_of_five_submitters_share_one_build(user):
    make_project(user, sync=False)
    real = (user.bin / "uv").readlink()
    (user.bin / "uv").unlink()
    user.wrap("uv", f'[[ $1 != sync ]] || echo build >>~/builds\nexec {real} "$@"')
    command = ["stint", "submit", "seed=1..20", "--", "uv", "run", "mine", "{seed}"]
    submitters = [user.start(*command) for _ in range(5)]
    runs = [run for each in submitters for run in user.finish(int(each.communicate()[0]))]
    assert [run["state"] for run in runs] == ["completed"] * 100
    assert (user.home / "builds").read_text() == "build\n"
    assert len(list(user.store.rglob("pyvenv.cfg"))) == 1


@pytest.mark.parametrize(
    "script, shared",
    [
        ("cd src && uv --offline run --extra more python -c 'import beta' && uv run mine", True),
        ("bash train.sh", True),
        ("PYTHONPATH=/nowhere uv run python -I -c 'import mine; mine.main()'", True),
        ("uv run --with beta python -c 'import beta, mine; mine.main()'", True),
        ("uv run --no-sync mine", False),
        ("python3 hidden.py", False),
        ("uv sync --extra more && . .venv/bin/activate && mine", False),
        ('extra=more; uv run --extra "$extra" mine', False),
        ("uv run --isolated mine", False),
        ("unset UV_PYTHON; uv pip install -e . && uv run mine", True),
        ("unset UV_PYTHON; . .venv/bin/activate && uv pip install -e . && mine", False),
    ],
)
@pytest.mark.heavy
def test_every_way_to_call_uv_is_frozen_and_harmless(user, script, shared):
    make_project(user)
    user.write("train.sh", "set -e\nsh -c 'exec uv run \"$@\"' sh mine\n")
    user.write("hidden.py", "import os\nos.system('uv sync && uv run mine')\n")
    user.write("stint.yaml", f"tasks:\n  t:\n    run: >-\n      {script}\n")
    user.commit()
    write_code(user, "live")
    before = fingerprint(user.project / ".venv")
    assert user.stint("run", "t", "--ref", "main").stdout == "old 1\n"
    assert fingerprint(user.project / ".venv") == before
    assert len(builds(user)) == shared


def test_a_venv_that_the_user_keeps_elsewhere_is_untouched_too(user):
    user.env["UV_PROJECT_ENVIRONMENT"] = str(user.home / "own")
    before = fingerprint(make_project(user).home / "own")
    for script in ("uv run mine", "uv sync; uv run mine"):
        assert user.stint("run", "--", "sh", "-c", script).stdout == "old 1\n"
    assert before and fingerprint(user.home / "own") == before


def test_a_run_cannot_install_into_the_shared_environment(user):
    make_project(user).configure("defaults: {uv: true, uv_args: [--extra=more]}")
    user.stint("run", "--", "python", "-c", "import beta")
    before = fingerprint(builds(user)[0])
    script = "import os; os.system('uv sync; uv pip install alpha==2; mine')"
    result = user.stint("run", "--", "python", "-c", script)
    assert result.stdout == "old 1\n" and 'skipped "uv pip install"' in result.stderr
    assert fingerprint(builds(user)[0]) == before


def test_workspace_members_and_local_packages(user):
    make_project(user, sync=False)
    sources = """
        [tool.uv.workspace]
        members = ["libs/member"]
        [tool.uv.sources]
        member = { workspace = true }
        copied = { path = "libs/copied" }
        beside = { path = "../beside", editable = true }
        gamma = { path = "vendor/gamma-3-py3-none-any.whl" }
    """
    names = ("member", "copied", "beside")
    user.write("pyproject.toml", pyproject("mine", "gamma", *names, more=sources))
    user.write(".gitignore", "vendor\n__pycache__\n")
    wheel(user.project / "vendor", "gamma", "3")

    def write(name, version):
        folder = user.home / name if name == "beside" else user.project / "libs" / name
        user.write(folder / "pyproject.toml", pyproject(name))
        user.write(folder / f"src/{name}/__init__.py", f"VERSION = {version}\n")

    def versions():
        show = "import sys; print(*(__import__(name).VERSION for name in sys.argv[1:]))"
        return user.stint("run", "--", "uv", "run", "python", "-c", show, *names, "gamma").stdout

    for name in names:
        write(name, 1)
    user.command("uv", "lock")
    assert versions() == "1 1 1 3\n"
    write("member", 2)
    assert (versions(), len(builds(user))) == ("2 1 1 3\n", 1)
    write("copied", 2)
    assert (versions(), len(builds(user))) == ("2 2 1 3\n", 2)


@pytest.mark.heavy
def test_a_flat_setuptools_project_in_a_subfolder_with_no_lock(user):
    give_uv(user).configure("tasks: {}")
    wheel(user.wheels, "alpha", "1")
    shutil.copytree("/usr/share/python-wheels", user.wheels, dirs_exist_ok=True)
    backend = '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"'
    user.write("app/pyproject.toml", pyproject("mine", "alpha", packaged=False, more=backend))
    for version in ("old", "new"):
        write_code(user, version, "app/mine")
        result = user.stint("run", "--", "uv", "run", "--project", "app", *SHOW)
        assert result.stdout == f"{version} 1\n"
    assert len(builds(user)) == 1
    assert sorted(path.name for path in (user.project / "app").iterdir()) == [
        "mine",
        "pyproject.toml",
    ]


@pytest.mark.heavy
def test_a_build_may_ask_git_for_the_version(user):
    give_uv(user).configure("tasks: {}")
    shutil.copytree("/usr/share/python-wheels", user.wheels, dirs_exist_ok=True)
    backend = '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"'
    user.write("pyproject.toml", f'[project]\nname = "mine"\ndynamic = ["version"]\n{backend}')
    ask = "subprocess.getoutput('git describe --tags')"
    user.write("setup.py", f"import setuptools, subprocess\nsetuptools.setup(version={ask})\n")
    user.commit()
    user.git("tag", "4.2")
    show = "from importlib.metadata import version; print(version('mine'))"
    assert user.stint("run", "--", "uv", "run", "python", "-c", show).stdout == "4.2\n"


def test_ignored_files_count_in_any_line_ending(user):
    make_project(user, sync=False).write(".gitignore", "uv.lock\n.python-version\n")
    user.git("rm", "-q", "--cached", "uv.lock")
    user.stint("run", "--uv", "true", "--", "mine")
    lock = (user.project / "uv.lock").read_bytes()
    user.write("uv.lock", b"\xef\xbb\xbf" + lock.replace(b"\n", b"\r\n"))
    assert "building" not in user.stint("run", "--uv", "true", "--", "mine").stderr
    user.write(".python-version", "3.99\n")
    assert "3.99" in user.refused("run", "--uv", "true", "--", "mine", env={"UV_PYTHON": None})


def test_in_place_the_setting_gives_live_code(user):
    make_project(user, sync=False).configure("defaults: {uv: true}")
    assert user.stint("run", "--no-snapshot", "--", "mine").stdout == "old 1\n"
    write_code(user, "live")
    assert user.stint("shell", "--", "uv", "run", "mine").stdout == "live 1\n"
    assert len(builds(user)) == 1 and not (user.project / ".venv").exists()


def test_gc_keeps_what_a_run_may_resume_in_and_a_missing_one_is_named(user):
    make_project(user, sync=False).stint("run", "--", "uv", "run", "false", status=1)
    age = ["-exec", "touch", "-hd", "2001-01-01", "{}", "+"]
    user.command("find", user.store / "environments", *age)
    user.stint("gc")
    assert builds(user)
    shutil.rmtree(user.store / "environments")
    user.stint("resume", 1)
    assert "'stint rerun' builds it again" in user.finish(1)[0]["reason"]


def test_what_cannot_work_is_refused_with_its_cause(user):
    make_project(user, sync=False)
    for words, message in [
        (["--uv", "true", "--venv", "x", "--", "true"], "venv and uv are both set"),
        (["--uv", "true", "--requirements", "r.txt", "--", "true"], "'uv add'"),
        (["--uv", "other/uv.lock", "--", "true"], "has no other/uv.lock"),
        (["--uv", "true", "--", "sh", "-c", "uv sync; mine"], "the command installs"),
        (["--", "uv", "run", "--extra", "absent", "mine"], "uv sync exited"),
    ]:
        assert message in user.refused("submit", *words)
    (user.project / "uv.lock").unlink()
    assert "'uv lock' writes one" in user.refused("submit", "--uv", "true", "--", "true")
    assert not builds(user)


def test_the_warning_waits_for_a_handler_under_uv_run(user):
    make_project(user, sync=False).write(
        "late.py",
        """
        import os, signal, sys, time
        while not os.path.exists(os.environ["STINT_STOP_FILE"]):
            time.sleep(0.01)
        time.sleep(0.5)  # Several of the agent's looks.
        signal.signal(signal.SIGUSR1, lambda *_: sys.exit(print("saved")))
        while True:
            time.sleep(0.05)
    """,
    )
    words = ["-t", "60s", "--warn", "59s", "--", "uv", "run", "late.py"]
    assert user.stint("run", *words, status=None).stdout == "saved\n"


@pytest.mark.parametrize(
    "script",
    [
        "PYTHONPATH=. python t.py",
        "export PYTHONPATH=; . .venv/bin/activate; mine",
        "env PYTHONPATH=/nowhere .venv/bin/mine",
        ["env", "PYTHONPATH=.", "mine"],
        "unset PYTHONPATH; python t.py",
        "bash train.sh",
        "make -s",
    ],
    ids=str,
)
def test_setting_pythonpath_keeps_an_editable_install_frozen(user, script):
    make_project(user).write("t.py", "import mine\nmine.main()\n")
    user.write("train.sh", "export PYTHONPATH=$PWD\npython3 t.py\n")
    user.write("Makefile", "all:\n\tPYTHONPATH=. python t.py\n")
    user.configure(json.dumps({"tasks": {"t": {"venv": ".venv", "run": script}}}))
    user.commit()
    write_code(user, "live")
    assert user.stint("run", "t", "--ref", "main").stdout == "old 1\n"


def test_a_script_that_would_drop_the_hook_is_warned_of(user):
    make_project(user).write("train.sh", ". .venv/bin/activate\nPYTHONPATH=. mine\n")
    notes = user.stint("submit", "--dry-run", "--", "sh", "train.sh").stderr
    assert "would import live code" in notes
    said = user.stint("run", "--", "sh", "-c", "echo PYTHONPATH=. 'PYTHONPATH=a'").stdout
    assert said == "PYTHONPATH=. PYTHONPATH=a\n"
