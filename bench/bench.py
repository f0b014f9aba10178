"""Measures stint beside its peers and prints ratios. Run it as root, with `make bench`."""

import argparse
import tempfile
from pathlib import Path

import handover
import health
import history
import ignored
import live_page
import local
import matrix
import metrics
import on_slurm
import over_ssh
import places
import python_calls
import search
import shared_code
import skipping
import staging
import workers

MODULES = (
    on_slurm,
    workers,
    handover,
    health,
    over_ssh,
    places,
    python_calls,
    local,
    matrix,
    history,
    shared_code,
    ignored,
    skipping,
    staging,
    metrics,
    live_page,
    search,
)
USUAL = {part.__name__: part for module in MODULES for part in module.PARTS}
PARTS = USUAL | {part.__name__: part for part in (*places.BY_NAME, *workers.BY_NAME)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--folder", default="/var/tmp", help="a place on the disk to test")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {', '.join(unknown)}")
    for name in options.parts or USUAL:
        with tempfile.TemporaryDirectory(prefix="stint-bench-", dir=options.folder) as folder:
            Path(folder).chmod(0o755)
            PARTS[name](Path(folder))


if __name__ == "__main__":
    main()
