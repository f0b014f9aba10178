"""A pytest plug-in that gives the conformance suite the scheduler which this shell reaches."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from . import guest
from .platforms import settle_in
from .user import User


def pytest_addoption(parser):
    parser.addoption("--stint", required=True, help="the binary under test")
    parser.addoption("--folder", required=True, help="one that the nodes share")
    parser.addoption("--settings", default="", help="for every run, as in YAML: 'qos: a, mem: 1G'")
    parser.addoption("--patience", type=int, default=10, help="lengthens each wait of 200 s or so")


def pytest_configure(config):
    guest.PATIENCE = config.getoption("--patience")


@pytest.fixture
def site(request):
    option = request.config.getoption
    folder = Path(tempfile.mkdtemp(prefix="stint-test-", dir=option("--folder"))).resolve()
    user = User(folder, shutil.copy(option("--stint"), folder / "stint"))
    own = {name: user.env[name] for name in ("HOME", "STINT_HOME")}
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("STINT_", "XDG_"))}
    user.env = {**inherited, **own, "PATH": f"{user.bin}:{os.environ['PATH']}"}
    failures = request.session.testsfailed
    name = "machines" if "machines:" in option("--settings") else user.json("info")["backend"]
    yield settle_in(user, name, option("--settings"))
    user.cancel_all()
    if request.session.testsfailed > failures:
        print(f"Its logs are kept in {folder}")
    else:
        shutil.rmtree(folder, ignore_errors=True)
