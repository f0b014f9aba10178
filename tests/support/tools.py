"""Programs from conda-forge and Debian that are fetched once, and kept between test runs."""

import fcntl
import hashlib
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

FOLDER = Path(os.environ.get("STINT_TEST_TOOLS", f"/var/tmp/stint-test-tools-{os.geteuid()}"))
TRACKERS_OFFLINE = dict(
    WANDB_MODE="offline", WANDB_ERROR_REPORTING="false", MLFLOW_DISABLE_TELEMETRY="true"
)


def unavailable(reason):
    """Skips aloud. CI has everything, so there it is a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def made_once(key, make):
    """A folder that every user can read, which `make` has filled."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    assert FOLDER.stat().st_uid == os.geteuid(), f"{FOLDER} belongs to someone else"
    prefix = FOLDER / hashlib.sha256(" ".join(key).encode()).hexdigest()[:12]
    with open(f"{prefix}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "complete").exists():
            shutil.rmtree(prefix, ignore_errors=True)
            make(prefix)
            (prefix / "complete").touch()
    return prefix


def conda_forge(*packages):
    """The prefix of an environment with these packages."""

    def create(prefix):
        words = ["micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge"]
        subprocess.run([*words, *packages], check=True, stdout=subprocess.DEVNULL)

    if not shutil.which("micromamba"):
        unavailable(f"micromamba is needed to install {' '.join(packages)}")
    return made_once(packages, create)


def debian_files(group):
    """The files of a list in scripts/packages, unpacked and not installed."""
    text = (Path(__file__).parents[2] / f"scripts/packages/{group}.txt").read_text()
    packages = re.sub("#.*", "", text).split()

    def unpack(prefix):
        prefix.mkdir()
        # A machine that had all else installed may have no lists of packages, or old ones.
        download = f"apt-get download -qq {' '.join(packages)}"
        script = f"{download} || {{ apt-get update -qq && {download}; }}"
        got = subprocess.run(script, shell=True, cwd=prefix, capture_output=True, text=True)
        if got.returncode:
            unavailable(f"cannot download {group}: {got.stderr}")
        for package in prefix.glob("*.deb"):
            subprocess.run(["dpkg", "-x", package, prefix], check=True)
            package.unlink()

    return made_once([Path("/etc/debian_version").read_text(), *packages], unpack)


def frameworks():
    trainers = ["pytorch-cpu", "lightning", "accelerate", "jax", "transformers", "hydra-core"]
    loggers = ["tensorboard", "wandb", "mlflow-skinny"]
    # LightningCLI needs the first. With an older httpcore, Transformers cannot be imported.
    return conda_forge("python=3.12", *trainers, *loggers, "jsonargparse", "httpcore>=1")


def trackers():
    """W&B, MLflow with what its database needs, and pandas."""
    return conda_forge("python=3.12", "wandb", "mlflow-skinny", "sqlalchemy", "alembic", "pandas")
