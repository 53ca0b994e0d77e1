"""The broadcast map: a short program of scalar functions, run once for each element."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from emx.ir.graph import Op, Quantization, Tensor, TensorType
from emx.ir.types import FLOAT32, INT8, Array, DType, InvalidOperationError, Shape, describe_shape, require

FLOAT_FUNCTIONS = frozenset({
    "acos", "acosh", "asin", "asinh", "atan", "atanh", "ceil", "cos", "cosh", "erf", "exp", "expm1", "floor", "log",
    "log1p", "round", "sigmoid", "sin", "sinh", "sqrt", "tan", "tanh",
})  # fmt: skip
INTEGER_FUNCTIONS = frozenset({"and", "or", "xor", "shift_left", "shift_right"})
COMPARISONS = frozenset({"equal", "less", "less_equal"})
# Integers wrap, and division by zero gives 0. `div` and `fmod` truncate; `mod` has the divisor's sign.
# `min` and `max` pass NaN on.
ARITHMETIC = frozenset({"abs", "add", "div", "fmod", "max", "min", "mod", "mul", "neg", "pow", "sign", "sub"})
# where(condition, a, b)
# cast(x)                  to an integer, a float is truncated and saturated, and NaN gives 0
# bitcast(x)
# flip_sign(x)             uint8 code to int8 code, and back
# quantize(x, zero_point)  float to integer: round with ties to even, add, saturate
# index(i, size)           wraps a negative index; one out of range fails the run and gives 0


class Term(NamedTuple):
    function: str
    operands: tuple[int, ...]  # positions in: the node's inputs, then the earlier terms
    dtype: DType


def broadcast_shape(*inputs: Tensor) -> Shape:
    try:
        return tuple(np.broadcast_shapes(*(x.shape for x in inputs)))
    except ValueError:
        shapes = " and ".join(describe_shape(x.shape) for x in inputs)
        raise InvalidOperationError(f"shapes {shapes} do not broadcast") from None


@dataclass(frozen=True, eq=False)
class Elementwise(Op):
    """Each output element depends only on the input elements at its place. Inputs of equal rank broadcast."""


@dataclass(frozen=True, eq=False)
class Map(Elementwise):
    """The last term is the result."""

    terms: tuple[Term, ...]

    def infer(self, *inputs: Tensor) -> list[TensorType]:
        return [TensorType(broadcast_shape(*inputs), self.terms[-1].dtype)]

    @property
    def function(self) -> str | None:
        """The function's name, when the map is just that function of its inputs."""
        return self.terms[0].function if len(self.terms) == 1 else None

    @property
    def can_fail(self) -> bool:
        return any(term.function == "index" for term in self.terms)


@dataclass(frozen=True, eq=False)
class Quantize(Elementwise):
    quantization: Quantization

    def infer(self, *inputs: Tensor) -> list[TensorType]:
        require(inputs[0].dtype == FLOAT32, f"cannot quantize {inputs[0].dtype}")
        return [TensorType(inputs[0].shape, INT8)]


@dataclass(frozen=True, eq=False)
class Dequantize(Elementwise):
    quantization: Quantization

    def infer(self, *inputs: Tensor) -> list[TensorType]:
        require(inputs[0].dtype == INT8, f"cannot dequantize {inputs[0].dtype}")
        return [TensorType(inputs[0].shape, FLOAT32)]


@dataclass(frozen=True, eq=False)
class Table(Elementwise):
    """Any function from int8 to int8: `y = entries[x + 128]`."""

    entries: Array

    def infer(self, *inputs: Tensor) -> list[TensorType]:
        return [TensorType(inputs[0].shape, INT8)]
