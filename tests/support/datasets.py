"""What the tests of data staging share."""

import hashlib
import json
import random
from pathlib import Path

KB = 1024
MB = 1024 * KB

# Prints the digest and the kind of every file in dataset "set".
SURVEY = """
survey() (
    cd "$STINT_DATA_SET" || exit 9
    find -L . -type f | sort | while IFS= read -r name; do
        [ -L "$name" ] && kind=link || kind=copy
        echo "seen $(md5sum <"$name" | cut -c-32) $kind ${name#./}"
    done
)
await() { until [ -e "$STINT_PROJECT_DIR/$1" ]; do sleep 0.1; done; }
"""


def make_files(folder, sizes, seed=0):
    chance = random.Random(seed)
    for name, size in sizes.items():
        path = Path(folder) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(chance.randbytes(size))
    return Path(folder)


def digests(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(p.relative_to(folder)): hashlib.md5(p.read_bytes()).hexdigest() for p in files}


def configure(user, dataset, script="survey", **settings):
    """Defines the task "read", with one dataset."""
    data = {"set": dataset}
    task = {"run": SURVEY + script, "data": data, "snapshot": False, **settings}
    user.configure(json.dumps({"tasks": {"read": task}}, default=str, ensure_ascii=False))


def surveyed(output):
    """Each name's digest, and the names that were links."""
    rows = [line.split(" ", 3)[1:] for line in output.splitlines() if line.startswith("seen ")]
    links = {name for _, kind, name in rows if kind == "link"}
    return {name: digest for digest, _, name in rows}, links


def read(user, *words, **options):
    return surveyed(user.stint("run", "read", *words, **options).stdout)


def counts(run, attempt=-1, node=0):
    return run["attempts"][attempt]["nodes"][node]["data.set"]


def moved(run, **which):
    found = counts(run, **which)
    return found["copied"], found["reused"], found["linked"]


def leftovers(disk):
    return [path for path in Path(disk).rglob("*") if path.is_symlink() or not path.is_dir()]
