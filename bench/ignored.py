"""What a dataset in an ignored folder adds to a submission and to a start."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from measure import STINT, compare, medians, timed
from support.user import User

ROUNDS = 11
NAMES_FOR_AN_INODE = 50_000


def many_files(corpus: Path, folders: int, files: int) -> None:
    """Hard links, since they are quick to make and list like any other file."""
    for number in range(folders * files):
        path = f"{corpus}/{number // files}/{number}.jpg"
        if number % files == 0:
            os.mkdir(os.path.dirname(path))
        if number % NAMES_FOR_AN_INODE == 0:
            first = path
            Path(first).write_bytes(b"x" * 10_000)
        else:
            os.link(first, path)


def terabyte(corpus: Path, files: int) -> None:
    for number in range(files):
        with open(corpus / f"{number}.bin", "wb") as file:
            file.truncate((1 << 40) // files)


SHAPES: dict[str, Callable[[Path], None]] = {
    "a million files in one folder": partial(many_files, folders=1, files=1_000_000),
    "a million files in 1,000 folders": partial(many_files, folders=1000, files=1000),
    "a terabyte in one file": partial(terabyte, files=1),
    "a terabyte in 1,000 files": partial(terabyte, files=1000),
}


def ignored_folders(folder: Path) -> None:
    user = User(folder, STINT)
    user.configure("")
    user.write(".gitignore", "corpus/\n")
    for number in range(1000):
        user.write(f"part{number % 20}/module{number}.py", f"value = {number}\n")
    user.commit()
    user.stint("run", "--", "true")
    idle = partial(user.stint, "wait")
    for number, (shape, make) in enumerate(SHAPES.items()):
        corpus = user.project / "corpus"
        corpus.mkdir()
        make(corpus)
        os.sync()
        for what, words in (("Submitting", ["submit"]), ("A whole run", ["run"])):
            own, linked = (
                timed(partial(user.stint, *words, *flags, "--", "true"), idle)
                for flags in (["--snapshot"], ["--links=corpus"])
            )
            compare(f"{what} beside {shape}", medians(ROUNDS, stint=own, linked=linked), linked=3)
        corpus.rename(user.home / f"corpus-{number}")


PARTS = (ignored_folders,)
