"""The int8 form of each float primitive whose operands are quantized.

Each function returns None when integers could not stay within one code of the real result; the step then stays float.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from emx.builder import Builder
from emx.ir.compute import AveragePool, Conv, MatMul, Reduce, Resample, Softmax, Taps
from emx.ir.elementwise import Dequantize
from emx.ir.fixed_point import INT32_MAX, MAX_SHIFT, Factor, to_factor, to_factors
from emx.ir.graph import Quantization, Tensor
from emx.ir.quantized import (
    ADD_LEFT_SHIFT,
    POOL_FRACTION_BITS,
    RESAMPLE_DROPPED_BITS,
    RESAMPLE_WEIGHT_BITS,
    OutputCodes,
    QuantizedAveragePool,
    QuantizedBinary,
    QuantizedConv,
    QuantizedMatMul,
    QuantizedResample,
    QuantizedSoftmax,
    RescaledSoftmax,
    weight_zero_points,
)
from emx.ir.types import INT8, Array
from emx.passes.pools import pool_over
from emx.passes.rewrite import made_by

_LONGEST_TFLITE_SOFTMAX = 511  # past this, its sum of exponentials breaks a shift


class Codes(NamedTuple):
    tensor: Tensor
    scale: float
    zero_point: int


class Goal(NamedTuple):
    """The quantization that a result is wanted in, with the clamp of any Relu or Clip before it."""

    scale: float
    output: OutputCodes

    @property
    def quantization(self) -> Quantization:
        return Quantization(self.scale, self.output.zero_point)


def codes_behind(b: Builder, x: Tensor) -> Codes | None:
    """The int8 tensor that a float one stands for exactly."""
    if source := made_by(x, Dequantize):
        return Codes(source.inputs[0], *source.op.quantization)
    if x.grid and x.size and (x.grid.scales == x.grid.scales.flat[0]).all() and np.ptp(x.grid.levels) <= 255:
        zero_point = int(weight_zero_points(x.grid.levels.reshape(1, -1))[0])
        if -128 <= zero_point <= 127:
            return Codes(b.constant(x.grid.levels + zero_point, INT8), float(x.grid.scales.flat[0]), zero_point)
    return None


def filter_levels(weights: Tensor) -> tuple[Array, Array] | None:
    """The levels, and one scale for each filter, when the weights came from 8-bit codes in that way."""
    if weights.grid is None:
        return None
    levels, scales = (part.reshape(weights.shape[0], -1) for part in weights.grid)
    if np.abs(levels).max() > 255 or np.ptp(levels, axis=1).max() > 255 or (scales != scales[:, :1]).any():
        return None
    return np.ascontiguousarray(weights.grid.levels, np.int16), scales[:, 0].astype(np.float64)


def conv(b: Builder, op: Conv, x: Codes, weights: Tensor, bias: Tensor, goal: Goal) -> Tensor | None:
    if not (filters := filter_levels(weights)) or bias.data is None or not np.isfinite(bias.data).all():
        return None
    levels, scales = filters
    units = x.scale * scales
    if not ((units > 1e-200) & (units < 1e200)).all():
        return None
    if op.from_matmul and (scales == scales[0]).all() and 1e-30 < units[0] < 1e30:
        units = units.astype(np.float32).astype(np.float64)  # as TensorFlow Lite's dense layer does
    factors, exact = units / goal.scale, bias.data / units
    if bias.grid:
        exact = np.where(np.isclose(bias.grid.scales, units, rtol=1e-6, atol=0), bias.grid.levels, exact)
    # Beside weights too small to move the result, a channel is its bias alone, which may need a unit of its own.
    reach = 255 * np.abs(levels).sum(axis=(1, 2, 3))
    misfits = (np.abs(exact) > INT32_MAX) | (np.abs(exact - np.rint(exact)) * factors > 0.1)
    alone = misfits & (reach * factors < 0.05)
    exact, factors = (
        np.where(alone, np.clip(exact * factors, -512, 512) * 256, exact),
        np.where(alone, 1 / 256, factors),
    )
    multipliers, shifts = to_factors(factors)
    lost = np.where(multipliers == 0, np.abs(exact) + reach, np.abs(exact - np.rint(exact))) * factors
    if lost.max() > 0.5 or np.abs(exact).max() > 2**52:
        return None
    quantized = QuantizedConv(
        rows=op.rows, columns=op.columns, groups=op.groups, weights=levels * ~alone[:, None, None, None],
        bias=np.rint(exact).astype(np.int64), multipliers=multipliers, shifts=shifts, input_zero_point=x.zero_point,
        output=goal.output,
    )  # fmt: skip
    return b.emit(quantized, x.tensor)


def binary(b: Builder, kind: Any, left: Codes, right: Codes, goal: Goal) -> Tensor | None:
    input_factors: tuple[Factor, ...] = ()
    if kind == "mul":
        factor, largest_shift = to_factor(left.scale * right.scale / goal.scale), 14
    else:
        common = 2 * max(left.scale, right.scale)
        input_factors = (to_factor(left.scale / common), to_factor(right.scale / common))
        factor, largest_shift = to_factor(common / (2**ADD_LEFT_SHIFT * goal.scale)), -2
    if factor.multiplier and factor.shift > largest_shift:
        return None
    zero_points = (left.zero_point, right.zero_point)
    op = QuantizedBinary(
        kind=kind, zero_points=zero_points, input_factors=input_factors, factor=factor, output=goal.output
    )
    return b.elementwise(op, left.tensor, right.tensor)


def _pool_attributes(
    x: Codes, goal: Goal, cells: int, *, count_padding: bool = False, gain: float = 1
) -> dict[str, Any] | None:
    factor: Factor | None = None
    if count_padding or gain != 1 or (x.scale, x.zero_point) != goal.quantization:
        real = gain * x.scale / goal.scale
        factor = to_factor(real) if real >= 2**-9 else Factor(0, 0)  # less than that cannot reach half a code
    if cells >= 2**POOL_FRACTION_BITS:
        return None
    return {"count_padding": count_padding, "input_zero_point": x.zero_point, "factor": factor, "output": goal.output}


def average_pool(b: Builder, op: AveragePool, x: Codes, goal: Goal) -> Tensor | None:
    has_empty = not all(axis.cell_counts(with_padding=False).all() for axis in op.window)
    cells = math.prod(axis.kernel for axis in op.window)
    attributes = _pool_attributes(x, goal, cells, count_padding=op.count_padding)
    if not attributes or (has_empty and not attributes["factor"]):
        return None
    return b.emit(QuantizedAveragePool(window=op.window, **attributes), x.tensor)


def reduction(b: Builder, op: Reduce, x: Codes, goal: Goal) -> Tensor | None:
    cells = math.prod(x.tensor.shape[axis] for axis in op.axes)
    attributes = _pool_attributes(x, goal, cells, gain=cells if op.kind == "sum" else 1)
    if not attributes or op.kind not in ("sum", "mean"):
        return None
    return pool_over(b, x.tensor, op.axes, partial(QuantizedAveragePool, **attributes))


def softmax(b: Builder, op: Softmax, x: Codes, goal: Goal) -> Tensor | None:
    factor, length = to_factor(x.scale * 2**26), x.tensor.shape[op.axis]
    if (
        goal == Goal(1 / 256, OutputCodes(-128))
        and length <= _LONGEST_TFLITE_SOFTMAX
        and 1 <= x.scale * 2**26 < 2**MAX_SHIFT - 1
    ):
        return b.emit(QuantizedSoftmax(axis=op.axis, factor=factor, diff_min=-(31 * 2**26 >> factor.shift)), x.tensor)
    if not 2**-24 <= goal.scale <= 2 or length > 2**20:
        return None
    exponentials = np.rint(np.exp(-x.scale * np.arange(256)) * 2**30).astype(np.int32)
    rescaled = RescaledSoftmax(
        axis=op.axis, exponentials=exponentials, factor=to_factor(1 / goal.scale), output=goal.output
    )
    return b.emit(rescaled, x.tensor)


def matmul(b: Builder, op: MatMul, left: Codes, right: Codes, goal: Goal) -> Tensor | None:
    factor, zero_points = to_factor(left.scale * right.scale / goal.scale), (left.zero_point, right.zero_point)
    largest = left.tensor.shape[2] * math.prod(max(127 - zero, zero + 128) for zero in zero_points)
    if largest > INT32_MAX:
        return None
    quantized = QuantizedMatMul(transposed=op.transposed, zero_points=zero_points, factor=factor, output=goal.output)
    return b.emit(quantized, left.tensor, right.tensor)


def _fixed_taps(taps: Taps) -> Taps:
    """Rounds the running sums, so that each output's weights still add up to one."""
    running = np.rint(np.cumsum(taps.weights, axis=1, dtype=np.float64) * 2**RESAMPLE_WEIGHT_BITS)
    return Taps(taps.indices, np.diff(running, axis=1, prepend=0).astype(np.int16))


def resample(b: Builder, op: Resample, x: Codes, goal: Goal) -> Tensor | None:
    ratio, gain = x.scale / goal.scale, max(np.abs(taps.weights).sum(axis=1).max() for taps in (op.rows, op.columns))
    if gain > 1.9:
        return None
    rows, columns = _fixed_taps(op.rows), _fixed_taps(op.columns)
    # The errors of an output's weights add up to zero, so each meets at most half the range of the codes.
    errors = (
        np.abs(fixed.weights / 2**RESAMPLE_WEIGHT_BITS - real.weights).sum(axis=1).max()
        for fixed, real in ((rows, op.rows), (columns, op.columns))
    )
    if ratio * (128 * gain * sum(errors) + 2.0 ** (RESAMPLE_DROPPED_BITS - 2 * RESAMPLE_WEIGHT_BITS)) > 0.9:
        return None
    multiplier, shift = to_factor(ratio) if ratio >= 2**-11 else Factor(0, 0)  # less cannot reach half a code
    quantized = QuantizedResample(
        rows=rows, columns=columns, input_zero_point=x.zero_point, output=goal.output,
        multiplier=multiplier, right_shift=31 - shift + 2 * RESAMPLE_WEIGHT_BITS - RESAMPLE_DROPPED_BITS,
    )  # fmt: skip
    return b.emit(quantized, x.tensor)
