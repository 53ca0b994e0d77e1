"""Overlap: one task in bands of rows, so that its output overwrites the input rows that it has finished with.

An output below its input is written from the first row on. An output above its input is written from the last row
back. A chain of layers can thus swing between the two ends of the arena, where one direction alone would drift.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from operator import sub

from emx.memory.lifetimes import footprint
from emx.memory.problem import Buffer, round_up
from emx.memory.rows import Run, Slices, call_cycles
from emx.memory.stage import Stage, cycles_of, shared_bytes


class _Sweep:
    """One direction. With the buffers `gap` apart, a call on the slices `a..b` needs
    `written[b - 1] <= needed[a] + gap`. Going backwards is the same, with the slices and the addresses mirrored."""

    def __init__(self, slices: Slices, source: Buffer, target: Buffer, *, backwards: bool) -> None:
        read, write = slices.reads[source], slices.writes[target]
        self.slices = slices
        self.backwards = backwards
        self.pair = (source, target) if backwards else (target, source)
        self.written = [-low for low in write.low[-2::-1]] if backwards else write.high
        self.needed = [-high for high in read.high[::-1]] if backwards else read.low
        self.align = max(source.align, target.align)
        # Never 0, so that the offsets always tell which buffer is the lower.
        self.least_gap = round_up(max(1, *map(sub, self.written, self.needed)), self.align)

    def gap_within(self, extent: int) -> int:
        return (extent - footprint(self.pair[1])) // self.align * self.align

    def runs(self, gap: int) -> list[Run]:
        count = self.slices.count
        bands = self._bands(gap)
        return [self.slices.run(*((count - b, count - a) if self.backwards else (a, b))) for a, b in bands]

    def cycles(self, gap: int) -> float:
        cost, height = self.slices.task.cost, self.slices.height
        return sum([call_cycles(cost, (stop - start) * height) for start, stop in self._bands(gap)])

    def tightest(self, gap: int) -> int:
        """The least gap that is as fast as this one."""
        cycles = self.cycles(gap) * (1 + 1e-9)
        while True:
            used = max(self.written[stop - 1] - self.needed[start] for start, stop in self._bands(gap))
            gap = max(min(round_up(used, self.align), gap), self.least_gap)
            if gap - self.align < self.least_gap or self.cycles(gap - self.align) > cycles:
                return gap
            gap -= self.align

    def _bands(self, gap: int) -> list[tuple[int, int]]:
        count = self.slices.count
        tile = self.slices.task.cost.row_tile if self.slices.height == 1 else 1
        bands, start = [], 0
        while start < count:
            stop = bisect_right(self.written, self.needed[start] + gap, start)
            assert stop > start, "the buffers are closer than the least gap"
            if start + tile < stop < count:
                stop -= (stop - start) % tile
            bands.append((start, stop))
            start = stop
        return bands


class Overlap:
    """The ways in which one task's output may share bytes with an input that dies in it."""

    def __init__(self, slices: Slices, source: Buffer, target: Buffer) -> None:
        task = slices.task
        self.sweeps = [_Sweep(slices, source, target, backwards=False)]
        if not task.keeps_scratch and all(write.rows for write in task.writes):
            self.sweeps.append(_Sweep(slices, source, target, backwards=True))
        self.apart = footprint(source) + footprint(target)
        self.most_saved = shared_bytes({sweep.pair: sweep.least_gap for sweep in self.sweeps})

    def saving(self, whole: Stage, saved: int) -> Stage:
        """The stage with at least `saved` bytes shared, in whichever direction the placement picks."""
        wanted = [(sweep, sweep.gap_within(self.apart - saved)) for sweep in self.sweeps]
        gaps = {sweep.pair: max(gap, sweep.least_gap) for sweep, gap in wanted}
        sweep, gap = max(wanted, key=lambda pair: pair[1] - pair[0].least_gap)
        runs = sweep.runs(gap)
        return replace(whole, runs=runs, cycles=cycles_of(runs), load=whole.load - saved, gaps=gaps)

    def settled(self, whole: Stage, offsets: dict[Buffer, int]) -> Stage:
        """The stage with the fewest calls that these offsets allow."""
        for sweep in self.sweeps:
            lower, upper = sweep.pair
            gap = offsets[upper] - offsets[lower]
            if 0 < gap < lower.size:
                gaps = {sweep.pair: sweep.tightest(gap)}
                runs = sweep.runs(gaps[sweep.pair])
                return replace(
                    whole, runs=runs, cycles=cycles_of(runs), load=whole.load - shared_bytes(gaps), gaps=gaps
                )
        return whole


def best_overlap(slices: Slices, dying: Sequence[Buffer], born: Sequence[Buffer]) -> Overlap | None:
    overlaps = [
        Overlap(slices, source, target)
        for source in dying
        if source.size and source not in slices.writes
        for target in born
        if target.size and target not in slices.reads
    ]
    return max((o for o in overlaps if o.most_saved), key=lambda overlap: overlap.most_saved, default=None)
