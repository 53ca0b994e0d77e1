"""Reads the results file of the harness; boards/harness/emx-harness.h defines it."""

import struct
from collections.abc import Iterator
from enum import IntEnum, auto
from typing import NamedTuple

_HEADER = struct.Struct("<IiIII")


class Kind(IntEnum):
    SAMPLE = 1
    OUTPUT = auto()
    DIMS = auto()
    TRACE = auto()
    TICKS = auto()
    SELF_TEST = auto()
    GUARD = auto()
    OVERFLOW = auto()
    FAULT = auto()
    END = auto()


class Record(NamedTuple):
    kind: int
    values: tuple[int, int, int]  # the first is signed
    payload: bytes


def read_records(data: bytes) -> Iterator[Record]:
    """Stops quietly where the firmware was cut short."""
    position = 0
    while position + _HEADER.size <= len(data):
        kind, first, second, third, size = _HEADER.unpack_from(data, position)
        position += _HEADER.size + size
        if position <= len(data):
            yield Record(kind, (first, second, third), data[position - size : position])
