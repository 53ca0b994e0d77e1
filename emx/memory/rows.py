"""A task cut into slices of rows, and the bytes of each buffer that each slice touches."""

from __future__ import annotations

import sys
from functools import cache
from typing import NamedTuple

from emx.memory.problem import Access, Buffer, Cost, Task, round_up

# A slice is one row, unless that would give more than this many. Every call costs flash.
MAX_SLICES = 256
FINISHED = sys.maxsize
_DISPATCH_CYCLES = 40


class Run(NamedTuple):
    """A call that has no addresses yet."""

    task: Task
    first_row: int
    rows: int


class Reach(NamedTuple):
    """Slice `s` touches the bytes from `low[s]` up to `high[s]`. `low` ends with one more entry, `FINISHED`."""

    low: list[int]
    high: list[int]


def call_cycles(cost: Cost, rows: int) -> float:
    return _DISPATCH_CYCLES + cost.per_call + cost.per_row * round_up(rows, cost.row_tile)


def byte_range(access: Access, first_row: int, rows: int) -> tuple[int, int]:
    """The bytes of the buffer that one call touches."""
    if access.rows is None:
        return access.offset, access.offset + access.size
    row_bytes = access.rows.row_bytes
    high = min(access.rows.stop[first_row + rows - 1] * row_bytes, access.size)
    return access.offset + access.rows.first[first_row] * row_bytes, access.offset + high


class Slices:
    def __init__(self, task: Task) -> None:
        rows = task.rows or 1
        self.task = task
        self.height = -(-rows // MAX_SLICES)
        self.edges = [*range(0, rows, self.height), rows]
        self.count = len(self.edges) - 1
        self.run = cache(self._run)
        self.reads = self._by_buffer(task.reads)
        self.writes = self._by_buffer(task.writes)

    def _run(self, start: int, stop: int) -> Run:
        return Run(self.task, self.edges[start], self.edges[stop] - self.edges[start])

    def _by_buffer(self, accesses: tuple[Access, ...]) -> dict[Buffer, Reach]:
        reaches: dict[Buffer, Reach] = {}
        for access in accesses:
            reach = self._reach(access)
            if other := reaches.get(access.buffer):
                reach = Reach(list(map(min, reach.low, other.low)), list(map(max, reach.high, other.high)))
            reaches[access.buffer] = reach
        return reaches

    def _reach(self, access: Access) -> Reach:
        offset, size = access.offset, access.size
        if access.rows is None:
            return Reach([offset] * self.count + [FINISHED], [offset + size] * self.count)
        first, stop, row_bytes = access.rows.first, access.rows.stop, access.rows.row_bytes
        low = [offset + first[row] * row_bytes for row in self.edges[:-1]]
        return Reach([*low, FINISHED], [offset + min(stop[row - 1] * row_bytes, size) for row in self.edges[1:]])
