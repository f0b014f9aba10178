"""The tarball, the wheel, an installation from a clone, and the binary with nothing around it."""

import shutil
import subprocess
from pathlib import Path

import pytest
from support.containers import make_root
from support.examples import install_example
from support.tools import conda_forge, made_once
from support.wheels import make_wheel, oldest_python

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.static


def assert_installed(user, prefix):
    (user.bin / "stint").unlink()
    user.env["PATH"] += f":{prefix}/bin"
    install_example(user, "demo").stint("run", "train", "lr=0.1,0.2", "epochs=10")
    assert user.states(1) == ["completed"] * 2
    assert "--max-parallel" in user.command("man", "stint-submit").stdout
    assert (prefix / "share/bash-completion/completions/stint").stat().st_size
    assert (prefix / "share/zsh/site-functions/_stint").stat().st_size


def test_the_tarball_works_for_an_ordinary_user(on_cluster, binary):
    user = on_cluster
    env = {**user.env, "STINT": str(binary)}
    tarball = subprocess.check_output([ROOT / "scripts/dist", user.folder], env=env, text=True)
    user.command("tar", "-xf", tarball.strip(), "--strip-components=1", cwd=user.home)
    assert_installed(user, user.home)


def give_npm_cache(user):
    """The tests' users have no network, so the page's libraries come from npm's cache."""
    source = subprocess.check_output(["npm", "config", "get", "registry"], text=True).strip()

    def fill(prefix):
        words = [ROOT / "scripts/install-npm", prefix, "--omit=dev", f"--cache={prefix}/cache"]
        subprocess.run(words, check=True)

    filled = made_once([source, (ROOT / "web/package-lock.json").read_text()], fill)
    user.own(shutil.copytree(filled / "cache", user.home / ".npm"))
    user.env.update(npm_config_offline="true", npm_config_registry=source)


def repository_of(user):
    origin = user.home / "origin"
    left_out = shutil.ignore_patterns("build", "*.whl", ".git", "tests", "node_modules")
    shutil.copytree(ROOT, origin, ignore=left_out)
    give_npm_cache(user)
    user.own(origin)
    user.commit(cwd=origin)
    return origin


@pytest.mark.heavy
@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.exhaustive)])
@pytest.mark.parametrize("tool", ["pip", "uv"])
def test_a_python_installer_puts_the_binary_itself_on_the_path(user, binary, tool, source):
    prefix = user.home / "venv"
    python = prefix / "bin/python"
    user.command(oldest_python(), "-m", "venv", "--system-site-packages", "--without-pip", prefix)
    # No index is at hand, and uv does not count the cloudpickle of the base environment.
    installer = {
        "pip": [python, "-m", "pip", "install"],
        "uv": [conda_forge("uv", "pixi") / "bin/uv", "pip", "install", "--no-deps", "-p", python],
    }[tool]
    if source == "git":
        what = f"git+{repository_of(user).as_uri()}"
    else:
        what = make_wheel(binary, user.folder)
    user.command(*installer, "--no-index", what, timeout=1500)
    assert (prefix / "bin/stint").read_bytes().startswith(b"\x7fELF")
    assert_installed(user, prefix)
    user.command(python, "-c", "import stint; assert len(stint.runs(1)) == 2")


@pytest.mark.heavy
@pytest.mark.exhaustive
def test_a_clone_installs_without_root(on_cluster):
    user = on_cluster
    origin = repository_of(user)
    user.git("clone", origin.as_uri(), user.home / "clone")
    user.command("make", "install", f"PREFIX={user.home}/my prefix", cwd=user.home / "clone")
    shutil.rmtree(user.home / "clone")
    assert_installed(user, user.home / "my prefix")


def test_the_binary_runs_a_sweep_in_a_busybox_root(user, binary):
    root = make_root(user.folder / "root", bash=False)
    shutil.copy(binary, root / "bin/stint")
    (root / "root/stint.yaml").write_text("tasks: {hello: {run: [echo, '{n}'], params: {n: 1}}}")
    inside = "cd; stint run hello n=1..3 >/dev/null && stint logs 1.3 --stdout"
    script = f"mount -t proc proc proc; mount --rbind /dev dev; chroot . sh -c '{inside}'"
    sealed = ["unshare", "--mount", "--pid", "--fork", "sh", "-ec", script]
    env = {"HOME": "/root", "STINT_HOME": None, "PATH": "/usr/sbin:/bin"}
    assert user.command(*sealed, cwd=root, env=env).stdout == "3\n"


def test_the_layer_check_catches_an_include_from_below(user):
    user.write("base/text.c", '#include "base/text.h"\n')
    user.write("os/file.c", '#include "base/text.h"\n')
    user.command(ROOT / "scripts/check-layers", user.project)
    user.write("base/text.c", '#include "os/file.h"\n')
    assert "src/base" in user.command(ROOT / "scripts/check-layers", user.project, status=1).stderr


def test_the_layer_check_catches_a_name_of_the_store_outside_its_list(user):
    user.write("client/cli/gc.c", "store_path(store, STORE_CACHE);\n")
    user.command(ROOT / "scripts/check-layers", user.project)
    user.write("client/cli/gc.c", 'path_join(run->records, "filled");\n')
    assert "layout.h" in user.command(ROOT / "scripts/check-layers", user.project, status=1).stderr


def test_the_layer_check_keeps_slurm_in_its_folder(user):
    user.write("platform/slurm/step.c", 'run("srun");\n')
    user.write("client/cli/help.c", 'puts("It runs here or on Slurm.");\n')
    user.command(ROOT / "scripts/check-layers", user.project)
    for line in 'run("srun");', "slurm_ask();", 'run("echo $SLURM_JOB_ID");':
        user.write("node/agent.c", line + "\n")
        refusal = user.command(ROOT / "scripts/check-layers", user.project, status=1)
        assert "node/agent.c" in refusal.stderr
