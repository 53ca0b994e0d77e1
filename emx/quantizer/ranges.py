"""Chooses the scale and the zero point of each tensor of codes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from emx.data import Samples
from emx.data.spec import Array
from emx.quantizer import Method
from emx.quantizer.network import Network, attribute, operator
from emx.quantizer.placement import Placement
from emx.quantizer.progress import Progress, counted
from emx.quantizer.runner import observe
from emx.quantizer.statistics import Extremes, Histogram, Levels

_SMALLEST_SPAN = 1e-12


class Grid(NamedTuple):
    scale: float
    zero_point: int

    @classmethod
    def covering(cls, low: float, high: float) -> "Grid":
        low, high = min(low, 0.0), max(high, 0.0)
        scale = float(np.float32((high - low if high - low > _SMALLEST_SPAN else 1.0) / 255))
        return cls(scale, int(np.clip(round(-128 - low / scale), -128, 127)))

    def encode(self, values: Array) -> Array:
        return np.asarray((np.rint(values / np.float32(self.scale)) + self.zero_point).clip(-128, 127))

    def snap(self, values: Array) -> Array:
        return np.asarray((self.encode(values) - self.zero_point) * np.float32(self.scale))


SOFTMAX_GRID = Grid(1 / 256, -128)


def measure_extremes(network: Network, samples: Samples, progress: Progress) -> dict[str, Extremes]:
    """Of every float tensor, constants too."""
    extremes = {name: Extremes() for name in network.shapes}
    for values in counted(observe(network, list(extremes), samples), len(samples), "Measuring ranges", progress):
        for name, record in extremes.items():
            record.add(values[name])
    for name in filter(network.is_float, network.constants):
        extremes[name] = Extremes()
        extremes[name].add(network.constants[name])
    return extremes


def choose_grids(
    network: Network,
    placement: Placement,
    extremes: Mapping[str, Extremes],
    samples: Samples,
    method: Method,
    percentile: float,
    progress: Progress,
) -> dict[str, Grid]:
    names = [name for group in placement.groups for name in group if name not in network.constants]
    histograms = {name: Histogram(*extremes[name].extent) for name in names}
    levels = {name: Levels() for name in names if name not in placement.int8_results}
    if method != "minmax":
        for values in counted(observe(network, names, samples), len(samples), "Choosing ranges", progress):
            for name in names:
                histograms[name].add(values[name])
            for name, record in levels.items():
                record.add(values[name])

    producers, grids = network.producers(), {}
    for group in placement.groups:
        exact = [extremes[name].extent for name in group if name in network.constants or method == "minmax"]
        exact += [(fill, fill) for name in group if (fill := _fill_value(network, name))]
        varying = [name for name in group if name in histograms]
        if any(name in producers and operator(producers[name]) == "Softmax" for name in group):
            grid = SOFTMAX_GRID
        elif method == "minmax" or not varying:
            grid = _covering(exact)
        elif method == "percentile":
            grid = _covering(exact + [_percentiles(histograms[name], percentile) for name in varying])
        else:
            grid = _covering([*exact, _least_error([(extremes[name], histograms[name]) for name in varying])])
            if group[0] in levels and (step := levels[group[0]].step):
                grid = _on_levels(step, [extremes[name].extent for name in group] + exact) or grid
        grids.update(dict.fromkeys(group, grid))
    return grids


def _fill_value(network: Network, name: str) -> float:
    node = next((node for node in network.nodes if name in node.output), None)
    if node is None or operator(node) != "Pad" or attribute(node, "mode", b"constant") != b"constant":
        return 0.0
    return (
        float(network.constants[node.input[2]].item()) if node.input[2:] and node.input[2] in network.constants else 0.0
    )


def _covering(extents: Sequence[tuple[float, float]]) -> Grid:
    return Grid.covering(min(low for low, _ in extents), max(high for _, high in extents))


def _on_levels(step: float, extents: Sequence[tuple[float, float]]) -> Grid | None:
    """A grid with a code for each level, and the spare codes shared between the signs in use."""
    low, high = min(0.0, *(low for low, _ in extents)), max(0.0, *(high for _, high in extents))
    span = 255 * step
    if not span / 2 < high - low < span * 1.0001:
        return None
    stretch = span / (high - low)
    return Grid.covering(low * stretch, high * stretch)


def _percentiles(histogram: Histogram, percentile: float) -> tuple[float, float]:
    allowed = histogram.total * (1 - percentile / 100)
    above_low = histogram.centres[np.cumsum(histogram.counts) > allowed]
    below_high = histogram.centres[np.cumsum(histogram.counts[::-1])[::-1] > allowed]
    if not len(above_low):  # Nearly all zeros: the few others are the signal.
        return histogram.centres[0], histogram.centres[-1]
    return above_low[0], below_high[-1]


def _least_error(tensors: Sequence[tuple[Extremes, Histogram]]) -> tuple[float, float]:
    """The range with the least expected squared error on a new sample."""
    size = min(histogram.total / extremes.samples for extremes, histogram in tensors)
    # As multiples of the extreme that was seen. In a large tensor a few clipped values matter little.
    candidates = np.geomspace(1 / 16, min(1.7, 1.2 + 8 / np.sqrt(max(size, 1))), 145)
    lows = max(0.0, *(max(extremes.lowest) for extremes, _ in tensors)) * candidates
    highs = max(0.0, *(max(extremes.highest) for extremes, _ in tensors)) * candidates
    rounding = np.square((lows[:, None] + highs) / 255) / 12
    error = np.zeros_like(rounding)
    for extremes, histogram in tensors:
        below = _clipping(lows, -histogram.centres, histogram.counts, extremes.lowest)
        above = _clipping(highs, histogram.centres, histogram.counts, extremes.highest)
        error += (histogram.counts.sum() * rounding + below[:, None] + above) / (histogram.total or 1)
    low, high = np.unravel_index(error.argmin(), error.shape)
    return -lows[low], highs[high]


def _clipping(limits: Array, values: Array, counts: Array, peaks: Sequence[float]) -> Array:
    """The summed squared error of clipping at each limit.

    As many new samples again would break the record about once. The excess is taken as exponential, with the mean
    by which the highest peaks exceed the next. So few samples, or small tensors, get a range wider than was seen.
    """
    seen = np.square(np.maximum(values - limits[:, None], 0)) @ counts
    excess = (np.mean(peaks) - min(peaks)) * len(peaks) / max(1, len(peaks) - 1)
    if excess <= 0:
        return np.asarray(seen)
    short, spare = np.maximum(max(peaks) - limits, 0), np.maximum(limits - max(peaks), 0)
    return np.asarray(seen + (short**2 + 2 * short * excess + 2 * excess**2) * np.exp(-spare / excess))
