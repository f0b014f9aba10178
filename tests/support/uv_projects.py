"""Real uv with no network: its index is a folder of wheels that the test makes."""

import json
import zipfile
from pathlib import Path

from .python_packages import wheel
from .tools import conda_forge
from .user import PYTHON


def give_uv(user, python=PYTHON):
    """Puts uv on PATH, with this one Python and no packages but those in `user.wheels`."""
    (user.bin / "uv").symlink_to(conda_forge("uv", "pixi") / "bin/uv")
    user.wheels = user.folder / "wheels"
    user.wheels.mkdir(exist_ok=True)
    index = f"no-index = true\nfind-links = [{json.dumps(str(user.wheels))}]\n"
    user.write(user.home / ".config/uv/uv.toml", index)
    user.env.update(UV_OFFLINE="1", UV_PYTHON=str(python), UV_PYTHON_DOWNLOADS="never")
    return user


def lend_packages(user, prefix, *names):
    """Offers packages of a conda prefix as wheels that only point at it.

    uv must have been given that prefix's Python. A name is the distribution's: hydra-core.
    """
    (site,) = {path.resolve() for path in Path(prefix).glob("lib/python3.*/site-packages")}
    for name in names:
        name = name.replace("-", "_")
        (info,) = site.glob(f"{name}-*.dist-info")
        path = wheel(user.wheels, name, info.stem.split("-")[1], module=False)
        with zipfile.ZipFile(path, "a") as archive:
            archive.writestr(f"lent_{name}.pth", f"import site; site.addsitedir({str(site)!r})\n")


def fingerprint(folder):
    """Every name, link and content below the folder, but for what Python caches."""
    return {
        path: path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()
        for path in Path(folder).rglob("*")
        if "__pycache__" not in path.parts
    }


def pyproject(name, *dependencies, packaged=True, more=""):
    """A packaged one has its code in src/NAME, and uv builds it with no other package."""
    text = f'[project]\nname = "{name}"\nversion = "1"\nrequires-python = ">=3.9"\n'
    text += f"dependencies = {json.dumps(dependencies)}\n{more}\n"
    backend = '[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n'
    return text + backend if packaged else text
