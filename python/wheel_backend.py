"""Makes a wheel of a tarball from scripts/dist and the packages in this folder.

pip and uv call it as a build backend. `make wheel` runs it with a folder and the tarballs.
"""

from __future__ import annotations

import base64
import hashlib
import re
import stat
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
METADATA = """\
Metadata-Version: 2.1
Name: stint
Version: {version}
Summary: Runs a training command on a workstation or a cluster until it is done
Requires-Python: >=3.9
Requires-Dist: cloudpickle>=2
Description-Content-Type: text/markdown

"""
# A text may stand for a number too, as in gpus="a100:2" and nodes="{n}".
PYTHON_TYPES = {
    "bool": "SWITCH",
    "float | str": "NUMBER POSITIVE LARGE HOURS DURATION SIZE GPUS RANKS SIGNAL",
    "str | os.PathLike[str]": "PATH",
    "str | Sequence[str]": "HOSTS MAIL WORDS LINES ARGUMENTS OPTIONS",
    "Mapping[str, Any]": "ENV PARAMS PER_HOST DATA METRICS",
}


def settings_stub() -> str:
    """The keywords that stint.submit takes, for type checkers and editors."""
    types = {kind: name for name, kinds in PYTHON_TYPES.items() for kind in kinds.split()}
    table = (ROOT / "src/core/setting_list.h").read_text()
    lines = ["import os", "from typing import Any, Mapping, Sequence, TypedDict", ""]
    lines.append("class Settings(TypedDict, total=False):")
    row = r'^SETTING\((\w+), "[^"]*", (\w+),.*((?:\n .*)+)'
    for name, kind, rest in re.findall(row, table, re.MULTILINE):
        help = "".join(re.findall(r'"((?:[^"\\]|\\.)*)"', rest))
        lines += [f"    {name}: {types.get(kind, 'Any')} | None", f'    "{help}"']
    return "\n".join(lines) + "\n"


def wheel_files(tarball: Path, name: str) -> Iterator[tuple[str, int, bytes]]:
    with tarfile.open(tarball) as archive:
        for member in archive:
            if member.isfile() and (content := archive.extractfile(member)):
                path = member.name.split("/", 1)[1]
                place = "scripts/stint" if path == "bin/stint" else f"data/{path}"
                yield f"{name}.data/{place}", member.mode, content.read()
    for source in sorted(HERE.glob("*/**/*.py")):
        yield str(source.relative_to(HERE)), 0o644, source.read_bytes()
    yield "stint/py.typed", 0o644, b""
    yield "stint/settings.pyi", 0o644, settings_stub().encode()


def write_wheel(tarball: Path, folder: Path) -> str:
    _, version, system, cpu = tarball.name.removesuffix(".tar.gz").split("-")
    name = f"stint-{version}"
    # The binary is static, so either C library will do.
    platforms = [f"manylinux_2_17_{cpu}", f"musllinux_1_1_{cpu}"]
    if system == "macos":
        platforms = [f"macosx_13_0_{cpu}"]
    about = "Wheel-Version: 1.0\nGenerator: stint\nRoot-Is-Purelib: false\n"
    about += "".join(f"Tag: py3-none-{platform}\n" for platform in platforms)
    metadata = METADATA.format(version=version).encode() + (ROOT / "README.md").read_bytes()
    files = list(wheel_files(tarball, name))
    files.append((f"{name}.dist-info/METADATA", 0o644, metadata))
    files.append((f"{name}.dist-info/WHEEL", 0o644, about.encode()))
    record = f"{name}.dist-info/RECORD,,\n"
    for path, _, content in files:
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
        record += f"{path},sha256={digest},{len(content)}\n"
    files.append((f"{name}.dist-info/RECORD", 0o644, record.encode()))

    wheel = folder / f"{name}-py3-none-{'.'.join(platforms)}.whl"
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, mode, content in files:
            entry = zipfile.ZipInfo(path)
            entry.external_attr = (stat.S_IFREG | mode) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return wheel.name


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    if sys.platform != "linux":
        sys.exit("stint is built on Linux; for a Mac, use what 'make dist' makes there")
    subprocess.run(["make", "-C", ROOT], check=True)
    with tempfile.TemporaryDirectory() as folder:
        tarball = subprocess.check_output([ROOT / "scripts/dist", folder], text=True)
        return write_wheel(Path(tarball.strip()), Path(wheel_directory))


if __name__ == "__main__":
    for tarball in sys.argv[2:]:
        print(Path(sys.argv[1], write_wheel(Path(tarball), Path(sys.argv[1]))))
