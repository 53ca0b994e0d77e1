"""Int8 primitives. Each holds the integers that define its arithmetic, so every backend starts from the same ones."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from emx.ir.compute import AlongAxis, Convolution, MatMul, Pooling, Resample
from emx.ir.elementwise import Elementwise, broadcast_shape
from emx.ir.fixed_point import INT32_MAX, Factor
from emx.ir.graph import Tensor, TensorType
from emx.ir.types import INT8, Array

ADD_LEFT_SHIFT = 20
POOL_FRACTION_BITS = 23
RESAMPLE_WEIGHT_BITS = 14
RESAMPLE_DROPPED_BITS = 8


class OutputCodes(NamedTuple):
    """The last stage of most operations: add the zero point, then clamp."""

    zero_point: int
    low: int = -128
    high: int = 127


@dataclass(frozen=True, eq=False, kw_only=True)
class QuantizedConv(Convolution):
    """`requantize(bias + sum(weights * (x - input_zero_point)), multipliers, shifts)`, then `output`."""

    weights: Array  # int16 [O, kh, kw, C / groups]: each code less its zero point
    bias: Array  # int64 [O]
    multipliers: Array  # int32 [O]
    shifts: Array  # int32 [O], in -31..30
    input_zero_point: int
    output: OutputCodes

    def infer(self, *inputs: Tensor) -> list[TensorType]:
        return [TensorType(self.output_shape(inputs[0].shape, self.weights.shape), INT8)]

    @cached_property
    def has_int8_weights(self) -> bool:
        """Whether the weights can be stored with zero point 0."""
        return bool(self.weights.min() >= -128 and self.weights.max() <= 127)

    @cached_property
    def accumulator_bounds(self) -> Array:
        """`[O]`: no partial sum exceeds this in magnitude, whether or not the zero point is folded into the bias."""
        return np.asarray(np.abs(self.bias) + 256 * np.abs(self.weights).sum(axis=(1, 2, 3), dtype=np.int64))

    @cached_property
    def fits_int32(self) -> bool:
        """Whether every accumulator fits an int32, also after its left shift and with the output's zero point."""
        return bool((self.accumulator_bounds <= (INT32_MAX - 128) >> np.maximum(self.shifts, 0)).all())


@dataclass(frozen=True, eq=False, kw_only=True)
class QuantizedBinary(Elementwise):
    """TensorFlow Lite's arithmetic, on each input less its zero point. No intermediate overflows an int32.

    add, sub: shift each left by ADD_LEFT_SHIFT, requantize by `input_factors`, combine, and requantize by `factor`.
    mul: requantize the product by `factor`.
    """

    kind: Literal["add", "sub", "mul"]
    zero_points: tuple[int, int]
    input_factors: tuple[Factor, ...]
    factor: Factor
    output: OutputCodes

    def infer(self, *inputs: Tensor) -> list[TensorType]:
        return [TensorType(broadcast_shape(*inputs), INT8)]


@dataclass(frozen=True, eq=False, kw_only=True)
class QuantizedAveragePool(Pooling):
    """With no `factor`: TensorFlow Lite's mean of the raw codes, ties away from code 0, then the clamp.

    With one: the sum of the codes less their zero point, scaled by `factor / count` with one rounding, where
    that quotient is `(multiplier << POOL_FRACTION_BITS) // count`; then `output`.
    """

    count_padding: bool
    input_zero_point: int
    factor: Factor | None
    output: OutputCodes


@dataclass(frozen=True, eq=False, kw_only=True)
class QuantizedSoftmax(AlongAxis):
    """TensorFlow Lite's Softmax: the output has scale 1/256 and zero point -128, and a line at most 511 elements."""

    factor: Factor  # the input scale times 2**26
    diff_min: int


@dataclass(frozen=True, eq=False, kw_only=True)
class RescaledSoftmax(AlongAxis):
    """Softmax for any output scale and length, rounded once.

    With `e = exponentials[max - x]`: `e * ((multiplier << 31) // sum(e))`, scaled down by `2**(62 - shift)`.
    """

    exponentials: Array  # int32 [256], with 30 fraction bits
    factor: Factor  # one over the output scale; its shift is not negative
    output: OutputCodes


@dataclass(frozen=True, eq=False, kw_only=True)
class QuantizedMatMul(MatMul):
    """The product of the codes less their zero points, requantized by `factor`. The sums fit an int32, though
    perhaps not after a left shift."""

    zero_points: tuple[int, int]
    factor: Factor
    output: OutputCodes


@dataclass(frozen=True, eq=False, kw_only=True)
class QuantizedResample(Resample):
    """Tap weights are int16 with RESAMPLE_WEIGHT_BITS fraction bits.

    The weighted sum of the codes less their zero point is floored by RESAMPLE_DROPPED_BITS, far below one code,
    and scaled by `multiplier / 2**right_shift` with one rounding.
    """

    input_zero_point: int
    multiplier: int
    right_shift: int
    output: OutputCodes


def weight_zero_points(levels: Array) -> Array:
    """For each filter, the zero point nearest to 0 that makes its levels int8 codes."""
    flat = levels.reshape(len(levels), -1).astype(np.int32)
    return np.asarray(np.maximum(-128 - flat.min(axis=1), 0) + np.minimum(127 - flat.max(axis=1), 0))
