"""Streaming: the calls of consecutive tasks interleaved, so that the buffers between them hold only a few rows.

The schedule is driven by demand. A task whose output nothing in the chain reads runs one band, and first has its
producers make exactly the rows that the band needs, in bands of their own.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from emx.memory.lifetimes import Lifetimes, footprint, round_up
from emx.memory.problem import Buffer
from emx.memory.rows import Reach, Slices
from emx.memory.stage import Slide, Stage, cycles_of, pack_workspace, shared_bytes

_MOVE_CYCLES = 60
_MOVE_CYCLES_PER_BYTE = 0.7
_WORD = 4


class _Band(NamedTuple):
    member: int
    start: int
    stop: int


class _User(NamedTuple):
    member: int
    reach: Reach
    writes: bool


class _Window(NamedTuple):
    """The bytes of a buffer that matter during one call: from `low`, and as far as has been written."""

    call: int
    low: int
    high_before: int
    high: int
    empty_after: bool


class Chain:
    """The tasks at the positions from `start`, each in a form that has rows."""

    def __init__(self, lifetimes: Lifetimes, start: int, members: Sequence[Slices]) -> None:
        self.start, self.stop = start, start + len(members)
        self.members = members
        self.users: dict[Buffer, list[_User]] = defaultdict(list)
        # For each member: a producer, and how many of its slices each slice needs.
        self.needs: list[list[tuple[int, list[int]]]] = []
        for member, slices in enumerate(members):
            needs = [
                (user.member, [bisect_left(user.reach.low, high) for high in reach.high])
                for buffer, reach in slices.reads.items()
                for user in self.users[buffer]
                if user.writes and user.reach.high[-1] > reach.low[0] and user.reach.low[0] < reach.high[-1]
            ]
            # The longest branch goes first; it makes what the shortcuts need on its way.
            self.needs.append(sorted(needs, reverse=True))
            for writes, reaches in ((False, slices.reads), (True, slices.writes)):
                for buffer, reach in reaches.items():
                    self.users[buffer].append(_User(member, reach, writes))
        new = [buffer for buffer in self.users if lifetimes.first[buffer] >= start]
        self.lines = [buffer for buffer in new if lifetimes.last[buffer] < self.stop]
        self.born = [buffer for buffer in new if lifetimes.last[buffer] >= self.stop]
        self.dying = [b for b in self.users if lifetimes.first[b] < start and lifetimes.last[b] < self.stop]
        self.whole_bytes = lifetimes.held[start] + sum(map(footprint, self.born))

    def stage(self, band: int) -> Stage:
        """With at most `band` slices to a call."""
        bands = self._schedule(band)
        calls: list[list[int]] = [[] for _ in self.members]
        for call, (member, _, _) in enumerate(bands):
            calls[member].append(call)

        needs = []
        slides: dict[int, list[Slide]] = defaultdict(list)
        runs = [self.members[member].run(start, stop) for member, start, stop in bands]
        cycles = cycles_of(runs)
        for buffer in self.lines:
            windows = self._windows(buffer, bands, calls)
            capacity, line_slides = _slide(buffer, windows)
            needs.append((buffer, capacity, _busy(windows)))
            for call, slide in line_slides:
                slides[call].append(slide)
                cycles += slide.kept and _MOVE_CYCLES + _MOVE_CYCLES_PER_BYTE * slide.kept
        for slices, own in zip(self.members, calls, strict=True):
            if slices.task.scratch:
                busy = _bits(own[0], own[-1]) if slices.task.keeps_scratch else sum(1 << call for call in own)
                needs += [(buffer, buffer.size, busy) for buffer in slices.task.scratch]
        workspace = pack_workspace(needs)

        gaps = {}
        for source in self.dying:
            reads = self._windows(source, bands, calls)
            read_calls = [window.call for window in reads]
            for target in self.born:
                gap = 0
                for write in self._windows(target, bands, calls):
                    if (at := bisect_left(read_calls, write.call)) < len(reads):
                        gap = max(gap, write.high - reads[at].low)
                gaps[target, source] = min(round_up(gap, max(source.align, target.align)), target.size)
        load = self.whole_bytes + workspace.size - shared_bytes(gaps)
        return Stage(self.start, self.stop, runs, cycles, workspace, load, gaps, slides)

    def _schedule(self, band: int) -> list[_Band]:
        counts = [slices.count for slices in self.members]
        done = [0] * len(counts)
        bands = []

        def advance(member: int, goal: int) -> None:
            while done[member] < goal:
                stop = min(done[member] + band, goal)
                for producer, needed in self.needs[member]:
                    advance(producer, needed[stop - 1])
                bands.append(_Band(member, done[member], stop))
                done[member] = stop

        producers = {producer for needs in self.needs for producer, _ in needs}
        sinks = [member for member in range(len(counts)) if member not in producers]
        while sinks:
            behind = min(sinks, key=lambda member: done[member] / counts[member])
            advance(behind, min(done[behind] + band, counts[behind]))
            if done[behind] == counts[behind]:
                sinks.remove(behind)
        # Rows that no consumer reads are still computed, so that every step can be verified whole.
        for member in reversed(range(len(counts))):
            advance(member, counts[member])
        return bands

    def _windows(self, buffer: Buffer, bands: list[_Band], calls: list[list[int]]) -> list[_Window]:
        users = self.users[buffer]
        lows = [user.reach.low[0] for user in users]
        low, high = min(lows), 0
        windows = []
        for call in sorted({call for user in users for call in calls[user.member]}):
            member, _, stop = bands[call]
            low_before, high_before = low, high
            for at, (user, reach, writes) in enumerate(users):
                if user == member:
                    lows[at] = reach.low[stop]
                    if writes and reach.high[stop - 1] > high:
                        high = reach.high[stop - 1]
            low = min(lows)
            windows.append(_Window(call, low_before, high_before, high, high <= low))
        return windows


def _slide(buffer: Buffer, windows: list[_Window]) -> tuple[int, list[tuple[int, Slide]]]:
    """The bytes that a line buffer needs, and its slides: each as late as it can be."""
    # An aligned origin keeps every row as aligned as it is in the whole buffer, and lets moves copy words.
    align = max(buffer.align, _WORD)
    capacity = max(0, *(window.high - window.low // align * align for window in windows))
    slides, origin = [], 0
    for call, low, high_before, high, _ in windows:
        is_empty = high_before <= low
        if low < high and (is_empty or high - origin > capacity):
            origin = low // align * align
            slides.append((call, Slide(buffer, origin, 0 if is_empty else high_before - origin)))
    return capacity, slides


def _bits(first: int, last: int) -> int:
    return (2 << last) - (1 << first)


def _busy(windows: list[_Window]) -> int:
    """A bit for each call during which the buffer holds anything."""
    busy, since = 0, None
    for window in windows:
        since = window.call if since is None else since
        if window.empty_after:
            busy |= _bits(since, window.call)
            since = None
    return busy
