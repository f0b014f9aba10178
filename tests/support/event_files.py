"""TensorBoard's records, written by hand where a test must know the place of each byte."""

import struct


def _table_entry(value):
    for _ in range(8):
        value = value >> 1 ^ 0x82F63B78 * (value & 1)
    return value


TABLE = [_table_entry(byte) for byte in range(256)]


def _with_sum(data):
    value = 0xFFFFFFFF
    for byte in data:
        value = value >> 8 ^ TABLE[(value ^ byte) & 0xFF]
    value ^= 0xFFFFFFFF
    return data + struct.pack("<I", (value >> 15 | value << 17) + 0xA282EAD8 & 0xFFFFFFFF)


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def nested(number, data):
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def record(event):
    return _with_sum(struct.pack("<Q", len(event))) + _with_sum(event)


def scalar(tag, value, step, time=4e9):
    entry = nested(1, tag.encode()) + b"\x15" + struct.pack("<f", value)
    head = b"\x09" + struct.pack("<d", time) + b"\x10" + _varint(step)
    return record(head + nested(5, nested(1, entry)))
