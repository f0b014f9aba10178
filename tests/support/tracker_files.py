"""W&B's run file and MLflow's database, made by hand where a test must know what is in them."""

import contextlib
import json
import sqlite3
import struct
import zlib

from .event_files import nested

BLOCK = 32768
HEADER = 7
WHOLE, FIRST, MIDDLE, LAST = 1, 2, 3, 4


def wandb_items(values):
    pairs = (
        nested(1, name.encode()) + nested(16, json.dumps(value).encode())
        for name, value in values.items()
    )
    return b"".join(nested(1, pair) for pair in pairs)


def wandb_history(**values):
    return nested(2, wandb_items(values))


def wandb_file(records):
    data = bytearray(b":W&B\xe1\xbe\0")
    for record in records:
        at = 0
        while at < len(record):
            if -len(data) % BLOCK < HEADER:
                data += bytes(-len(data) % BLOCK)
            part = record[at : at + BLOCK - len(data) % BLOCK - HEADER]
            ends = at + len(part) == len(record)
            body = bytes([(LAST if ends else MIDDLE) if at else (WHOLE if ends else FIRST)]) + part
            data += struct.pack("<IH", zlib.crc32(body), len(part)) + body
            at += len(part)
    return bytes(data)


def mlflow_database(path, rows):
    """Adds rows of a name, a value and a step, and gives the file's bytes."""
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        columns = "key, value, step, timestamp, run_uuid, is_nan"
        database.execute(f"CREATE TABLE IF NOT EXISTS metrics ({columns})")
        database.executemany("INSERT INTO metrics VALUES (?1, ?2, ?3, ?2 + ?3, 'a', 0)", rows)
    return path.read_bytes()
