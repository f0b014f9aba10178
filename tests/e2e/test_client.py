"""The client for a Mac, by its build for Linux. The tests over SSH run on that too."""

import os
import struct
import subprocess
import unicodedata
from pathlib import Path

import pytest
from support import fuse
from support.tools import unavailable

ROOT = Path(__file__).parents[2]
CONFIG = "defaults: {host: box}"


@pytest.fixture
def mac_disk(folder):
    """Asked for before `network`, whose hosts then inherit it."""
    if os.geteuid() != 0:
        unavailable("mounting the file system needs root")
    (folder / "backing").mkdir()
    with fuse.mounted(fuse.build("mac_disk", folder), folder / "backing", folder / "mac") as path:
        yield path


@pytest.mark.client
@pytest.mark.parametrize("words", ["run -- true", "submit -P slurm -- true", "info", "cancel 1"])
def test_a_client_runs_no_jobs_and_says_so(me, words):
    me.configure("")
    assert "is a client, which runs no jobs" in me.stint(*words.split(), status=2).stderr
    assert me.json("ls") == []


@pytest.mark.client
def test_a_host_gets_the_carried_build_and_never_the_client(network, me, binary):
    box = network.workstation("box")
    carried = next((network.folder / "prefix/lib/stint").iterdir())
    carried.rename(carried.with_name("away"))
    assert carried.name in me.stint("run", "--", "true", status=2).stderr
    assert not list(box.home.glob(".cache/stint/*/stint"))
    carried.with_name("away").rename(carried)
    me.stint("run", "--", "true")
    assert next(box.home.glob(".cache/stint/*/stint")).read_bytes() == binary.read_bytes()


@pytest.mark.client
def test_a_macs_names_arrive_as_programs_spell_them(mac_disk, network, me):
    network.workstation("box")
    (mac_disk / "stint.yaml").write_text(CONFIG)
    (mac_disk / ".DS_Store").write_text("the Finder's")
    (mac_disk / unicodedata.normalize("NFD", "café.txt")).write_text("crème")
    me.project = mac_disk
    listed = me.stint("run", "--", "sh", "-c", "cat café.txt; ls -A").stdout
    assert "crème" in listed and ".DS_Store" not in listed


@pytest.mark.client
@pytest.mark.parametrize("other", ["CAFÉ.pt", unicodedata.normalize("NFD", "café.pt")])
def test_fetch_never_lets_one_name_replace_another(mac_disk, network, me, other):
    network.workstation("box")
    me.stint("run", "--", "sh", "-c", f"echo one >café.pt; echo other >{other}")
    for _ in range(2):
        said = me.stint("fetch", "box:1", "--to", mac_disk / "both", status=2).stderr
        assert "for one name" in said and other in said and "café.pt" in said
    for name, text in (("café.pt", "one\n"), (other, "other\n")):
        me.stint("fetch", "box:1", name, "--to", mac_disk / text.strip())
        assert (mac_disk / text.strip() / name).read_text() == text


@pytest.mark.heavy
def test_the_client_links_for_macos():
    if subprocess.run(["which", "micromamba"], capture_output=True).returncode:
        unavailable("micromamba is needed to install zig")
    subprocess.run([ROOT / "scripts/mac-build"], check=True)
    program = (ROOT / "build/macos/stint").read_bytes()
    mach_o_64, arm64, executable = 0xFEEDFACF, 0x0100000C, 2
    assert struct.unpack_from("<II4xI", program) == (mach_o_64, arm64, executable)
    assert b"runs no jobs" in program and b"internal-agent" not in program
