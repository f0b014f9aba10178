"""Usage: make_shards.py SOURCE DESTINATION. Cuts a folder's files into equal shards."""

import sys
from pathlib import Path

SHARDS = 1282
SMALLEST_SHARD = 16


def main(source: Path, destination: Path) -> None:
    if not source.is_dir():
        sys.exit(f"{source} is not a folder; name one with source=FOLDER")
    text = b"".join(path.read_bytes() for path in sorted(source.rglob("*")) if path.is_file())
    size = len(text) // SHARDS
    if size < SMALLEST_SHARD:
        sys.exit(f"{source} has {len(text)} bytes, and {SHARDS * SMALLEST_SHARD} are needed")
    destination.mkdir(exist_ok=True)
    for number in range(SHARDS):
        start, end = number * size, (number + 1) * size
        (destination / f"train-{number:04}.bin").write_bytes(text[start:end])
    print(f"wrote {SHARDS} shards of {size} bytes")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
