"""What calibration remembers about a tensor. The size of each record is fixed, however many samples pass."""

import heapq

import numpy as np

from emx.data.spec import Array

_KEPT_EXTREMES = 9
_BINS = 2048
_CODES = 256


class Extremes:
    """The highest few of the samples' maxima, and the lowest few of their minima, negated."""

    def __init__(self) -> None:
        self.samples = 0
        self.highest: list[float] = []
        self.lowest: list[float] = []
        self._is_finite = True

    def add(self, values: Array) -> None:
        self.samples += 1
        low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
        self._is_finite &= low <= high
        for heap, value in ((self.highest, high), (self.lowest, -low)):
            (heapq.heappush if len(heap) < _KEPT_EXTREMES else heapq.heappushpop)(heap, value)

    @property
    def extent(self) -> tuple[float, float]:
        return (-max(self.lowest), max(self.highest)) if self._is_finite else (np.nan, np.nan)


class Histogram:
    """Of the values other than zero, which every scale holds exactly."""

    def __init__(self, low: float, high: float) -> None:
        self._low, self._width = low, (high - low) / _BINS
        self.counts = np.zeros(_BINS, np.int64)
        self.total = 0

    def add(self, values: Array) -> None:
        self.total += values.size
        bins = (values[values != 0].astype(np.float64) - self._low) / (self._width or 1)
        self.counts += np.bincount(bins.astype(np.int64).clip(0, _BINS - 1), minlength=_BINS)

    @property
    def centres(self) -> Array:
        return self._low + (np.arange(_BINS) + 0.5) * self._width


class Levels:
    """Notices data that has been quantized before, as pixels have."""

    def __init__(self) -> None:
        self._seen: Array = np.empty(0)

    def add(self, values: Array) -> None:
        if len(self._seen) <= _CODES:
            self._seen = np.union1d(self._seen, values)[: _CODES + 1]

    @property
    def step(self) -> float | None:
        """The distance between levels, where there are many and they are evenly spaced."""
        if not _CODES // 4 <= len(self._seen) <= _CODES:
            return None
        span = self._seen[-1] - self._seen[0]
        step = span / np.round(span / np.diff(self._seen).min())
        places = (self._seen - self._seen[0]) / step
        return float(step) if np.abs(places - places.round()).max() < 0.01 else None


class ChannelStatistics:
    """Each channel's peak per sample, as a mean and a spread, and its power."""

    def __init__(self, axis: int) -> None:
        self._axis = axis
        self._samples = 0
        self._sums: Array = np.zeros((3, 1))

    def add(self, values: Array) -> None:
        channels = np.moveaxis(values, self._axis, 0).reshape(values.shape[self._axis], -1).astype(np.float64)
        peaks = np.abs(channels).max(axis=1)
        self._samples += 1
        self._sums = self._sums + np.stack([peaks, peaks**2, np.square(channels).mean(axis=1)])

    @property
    def reach(self) -> Array:
        """A magnitude that few samples exceed. Unlike the maximum, it hardly depends on how many were seen."""
        mean, square, _ = self._sums / self._samples
        return np.asarray(mean + 3 * np.sqrt(np.maximum(square - mean**2, 0)))

    @property
    def power(self) -> Array:
        return np.asarray(self._sums[2] / self._samples)
