"""The wheel of the binary under test, and a Python that has it."""

import os
import subprocess
import sys
from pathlib import Path

from .tools import conda_forge

ROOT = Path(__file__).parents[2]


def oldest_python():
    return conda_forge("python=3.9", "pip", "cloudpickle", "hydra-core") / "bin/python"


def make_wheel(binary, folder):
    env = {**os.environ, "STINT": str(binary)}
    tarball = subprocess.check_output([ROOT / "scripts/dist", folder], env=env, text=True).strip()
    backend = [sys.executable, ROOT / "python/wheel_backend.py", folder, tarball]
    return Path(subprocess.check_output(backend, text=True).strip())


def python_with_stint(binary, folder, base=None):
    """A virtual environment's, which sees the packages of `base` too."""
    python = folder / "venv/bin/python"
    venv = ["-m", "venv", "--system-site-packages", "--without-pip", folder / "venv"]
    subprocess.run([base or oldest_python(), *venv], check=True)
    install = ["-m", "pip", "install", "-q", "--no-index", make_wheel(binary, folder)]
    subprocess.run([python, *install], check=True, env={"PIP_ROOT_USER_ACTION": "ignore"})
    return python
