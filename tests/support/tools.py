"""Programs from conda-forge, installed once by micromamba and kept between test runs."""

import fcntl
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

FOLDER = Path(os.environ.get("STINT_TEST_TOOLS", f"/var/tmp/stint-test-tools-{os.geteuid()}"))


def unavailable(reason):
    """Skips aloud. CI has everything, so there it is a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def conda_forge(*packages):
    """The prefix of an environment with these packages, which every user can read."""
    if not shutil.which("micromamba"):
        unavailable(f"micromamba is needed to install {' '.join(packages)}")
    FOLDER.mkdir(parents=True, exist_ok=True)
    assert FOLDER.stat().st_uid == os.geteuid(), f"{FOLDER} belongs to someone else"
    prefix = FOLDER / hashlib.sha256(" ".join(packages).encode()).hexdigest()[:12]
    with open(f"{prefix}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "complete").exists():
            shutil.rmtree(prefix, ignore_errors=True)
            create = ["micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge"]
            subprocess.run([*create, *packages], check=True, stdout=subprocess.DEVNULL)
            (prefix / "complete").touch()
    return prefix


def frameworks():
    trainers = ["pytorch-cpu", "lightning", "accelerate", "jax", "transformers", "hydra-core"]
    loggers = ["tensorboard", "wandb", "mlflow-skinny"]
    # LightningCLI needs the first. With an older httpcore, Transformers cannot be imported.
    return conda_forge("python=3.12", *trainers, *loggers, "jsonargparse", "httpcore>=1")
