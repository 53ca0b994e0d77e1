"""The exponential of TensorFlow Lite's int8 Softmax. It has only 256 possible arguments, so it is tabulated."""

import math

import numpy as np

from emx.ir.fixed_point import INT32_MAX, Factor, doubling_high_multiply, rounding_shift_right
from emx.ir.types import Array

_FRACTION_BITS = 26  # of the argument


def _q31(value: float) -> int:
    return round(value * 2**31)


def softmax_exponentials(factor: Factor, diff_min: int) -> Array:
    """`exp(-d * scale)` with 31 fraction bits, for each distance `d` below the maximum that counts at all."""
    distance = np.arange(min(-diff_min, 255) + 1, dtype=np.int64)
    argument = doubling_high_multiply(-distance << factor.shift, factor.multiplier)

    # The part of the argument within the last quarter: a Taylor series round -1/8.
    quarter = 1 << (_FRACTION_BITS - 2)
    within = (argument & (quarter - 1)) - quarter
    x = (within << (31 - _FRACTION_BITS)) + (1 << 28)
    x2 = doubling_high_multiply(x, x)
    x3, x4 = doubling_high_multiply(x2, x), doubling_high_multiply(x2, x2)
    higher = rounding_shift_right(doubling_high_multiply(rounding_shift_right(x4, 2) + x3, _q31(1 / 3)) + x2, 1)
    centre = _q31(math.exp(-1 / 8))
    result = centre + doubling_high_multiply(centre, x + higher)

    # The whole quarters: one factor for each of their bits.
    quarters = (within - argument) >> (_FRACTION_BITS - 2)
    for bit in range(7):
        scaled = doubling_high_multiply(result, _q31(math.exp(-(2.0**bit) / 4)))
        result = np.where(quarters >> bit & 1, scaled, result)
    return np.where(argument == 0, INT32_MAX, result).astype(np.int32)
