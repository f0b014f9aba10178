"""Tiny wheels and conda packages, so that real installers can run with no network."""

import hashlib
import io
import json
import platform
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

from .tools import conda_forge, unavailable
from .user import PYTHON

SITE = f"lib/python3.{sys.version_info.minor}/site-packages"


def wheel(folder, name, version, module=True):
    """A wheel whose one module has VERSION."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    info = f"{name}-{version}.dist-info"
    path = Path(folder) / f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        if module:
            archive.writestr(f"{name}.py", f"VERSION = '{version}'\n")
        archive.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        )
        archive.writestr(
            f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        archive.writestr(f"{info}/RECORD", "")
    return path


def debian_index(folder):
    """The URL of a package index with Debian's wheels of pip, setuptools and wheel."""
    for path in Path("/usr/share/python-wheels").glob("*.whl"):
        page = folder / path.name.split("-")[0] / "index.html"
        page.parent.mkdir(parents=True, exist_ok=True)
        page.write_text(f'<a href="{path.as_uri()}">{path.name}</a>')
    return folder.as_uri()


def pip_files():
    """What makes a prefix a Python installation of its own, which borrows Debian's pip."""
    (pip,) = Path("/usr/share/python-wheels").glob("pip-*.whl")
    return {
        "pyvenv.cfg": b"home = /usr/bin\n",
        "bin/python": Path(PYTHON).resolve(),
        "bin/python3": Path(PYTHON).resolve(),
        f"bin/python3.{sys.version_info.minor}": Path(PYTHON).resolve(),
        f"{SITE}/pip.pth": f"{pip}\n".encode(),
    }


def conda_channel(folder):
    """The URL of a channel with `greeter` 1 and 2, and `snake` or `python` for a Python."""
    packages = {("snake", "1"): pip_files(), ("python", platform.python_version()): pip_files()}
    for version in "12":
        packages["greeter", version] = {
            "bin/greet": f"#!/bin/sh\necho greeter {version} $GREETER_ACTIVE\n".encode(),
            "etc/conda/activate.d/greeter.sh": b"export GREETER_ACTIVE=active$NOT_SET\n",
        }
    index = {}
    for subdir in ("noarch", "linux-64", "linux-aarch64"):
        (folder / subdir).mkdir(parents=True)
        (folder / subdir / "repodata.json").write_text(json.dumps({"packages": {}}))
    for (name, version), files in packages.items():
        facts = dict(name=name, version=version, build="0", build_number=0, depends=[])
        facts.update(subdir="noarch", noarch="generic")
        path = folder / "noarch" / f"{name}-{version}-0.tar.bz2"
        about = {"info/index.json": json.dumps(facts).encode()}
        about["info/files"] = "\n".join(files).encode()
        _write_tar(path, {**files, **about})
        content = path.read_bytes()
        sums = {kind: hashlib.new(kind, content).hexdigest() for kind in ("md5", "sha256")}
        index[path.name] = {**facts, **sums, "size": len(content)}
    (folder / "noarch/repodata.json").write_text(json.dumps({"packages": index}))
    return folder.as_uri()


def give_conda(user, tool="micromamba"):
    """Puts the tool on PATH, and shows it no channel but the one that the test made."""
    real = conda_forge("conda") / "bin/conda" if tool == "conda" else shutil.which(tool)
    if not real:
        unavailable("micromamba is not installed")
    (user.bin / tool).symlink_to(real)
    user.channel = conda_channel(user.folder / "channel")
    user.write(user.home / ".condarc", f"channels: [{user.channel}] #!final\n")
    user.env.update(CONDA_OFFLINE="true", CONDA_NO_PLUGINS="true", CONDA_SOLVER="classic")
    user.env.update(CONDA_PKGS_DIRS=f"{user.home}/pkgs", CONDA_ENVS_DIRS=f"{user.home}/envs")
    user.env.update(CONDA_NUMBER_CHANNEL_NOTICES="0")
    return user


def give_pixi(user):
    (user.bin / "pixi").symlink_to(conda_forge("uv", "pixi") / "bin/pixi")
    user.channel = conda_channel(user.folder / "channel")
    return user


def _write_tar(path, files):
    with tarfile.open(path, "w:bz2") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.mode = 0o755
            if isinstance(content, Path):
                entry.type, entry.linkname = tarfile.SYMTYPE, str(content)
                archive.addfile(entry)
            else:
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))
