"""Primitives that only move elements."""

import math
from dataclasses import dataclass

from emx.ir.graph import Op, Tensor, TensorType
from emx.ir.types import INT32, INT64, Array, Shape, describe_shape, require


@dataclass(frozen=True, eq=False)
class View(Op):
    """The same bytes under another shape. Costs nothing."""

    moves_data = True
    shape: Shape

    def infer(self, *inputs: Tensor) -> list[TensorType]:
        (x,) = inputs
        fits = math.prod(self.shape) == x.size and min(self.shape, default=0) >= 0
        require(fits, f"cannot reshape {describe_shape(x.shape)} to {describe_shape(self.shape)}")
        return [TensorType(self.shape, x.dtype)]


@dataclass(frozen=True, eq=False)
class Transpose(Op):
    moves_data = True
    perm: tuple[int, ...]

    def infer(self, *inputs: Tensor) -> list[TensorType]:
        (x,) = inputs
        require(sorted(self.perm) == list(range(x.rank)), f"{list(self.perm)} is no permutation of {x.rank} axes")
        return [TensorType(tuple(x.shape[axis] for axis in self.perm), x.dtype)]

    def matrix_height(self, shape: Shape) -> int | None:
        """If it only moves the first axes of that input to the end, as for a matrix: the product of their sizes."""
        order = [axis for axis in self.perm if shape[axis] > 1]
        turn = order.index(min(order)) if order else 0
        if 0 in shape or not turn or order[turn:] + order[:turn] != sorted(order):
            return None
        return math.prod(shape[axis] for axis in order[turn:])


@dataclass(frozen=True, eq=False)
class Slice(Op):
    """Along each axis, `shape` elements from `starts`, `steps` apart. A step of 0 repeats one element."""

    moves_data = True
    starts: tuple[int, ...]
    steps: tuple[int, ...]
    shape: Shape

    def infer(self, *inputs: Tensor) -> list[TensorType]:
        (x,) = inputs
        for size, start, step, count in zip(x.shape, self.starts, self.steps, self.shape, strict=True):
            inside = count > 0 and 0 <= start < size and 0 <= start + (count - 1) * step < size
            require(inside or count == 0, f"{count} elements from {start} in steps of {step} leave an axis of {size}")
        return [TensorType(self.shape, x.dtype)]


@dataclass(frozen=True, eq=False)
class Concat(Op):
    moves_data = True
    axis: int

    def infer(self, *inputs: Tensor) -> list[TensorType]:
        others = {(x.shape[: self.axis], x.shape[self.axis + 1 :], x.rank, x.dtype) for x in inputs}
        require(len(others) == 1, f"cannot join {list(inputs)} along axis {self.axis}")
        before, after, _, dtype = others.pop()
        return [TensorType((*before, sum(x.shape[self.axis] for x in inputs), *after), dtype)]


@dataclass(frozen=True, eq=False)
class Pad(Op):
    """Inputs: the tensor, and the scalar that surrounds it."""

    moves_data = True
    before: tuple[int, ...]
    after: tuple[int, ...]

    def infer(self, *inputs: Tensor) -> list[TensorType]:
        x, value = inputs
        require(value.size == 1 and value.dtype == x.dtype, f"the padding value is {value}; needs one {x.dtype}")
        require(len(self.before) == len(self.after) == x.rank, f"needs padding for {x.rank} axes")
        require(min(self.before + self.after, default=0) >= 0, "padding is negative")
        return [TensorType(tuple(map(sum, zip(self.before, x.shape, self.after, strict=True))), x.dtype)]


@dataclass(frozen=True, eq=False)
class Gather(Op):
    """Inputs: the tensor, and 1-D indices into one axis. Negative ones count from the end; others fail the run."""

    moves_data = True
    data_inputs = 1
    axis: int

    def infer(self, *inputs: Tensor) -> list[TensorType]:
        x, indices = inputs
        require(indices.rank == 1 and indices.dtype in (INT32, INT64), f"indices are {indices}; needs int32 or int64")
        return [TensorType((*x.shape[: self.axis], indices.size, *x.shape[self.axis + 1 :]), x.dtype)]


@dataclass(frozen=True, eq=False)
class SelectPixels(Op):
    """Nearest-neighbour resizing, channels last: `y[n, i, j] = x[n, rows[i], columns[j]]`."""

    moves_data = True
    rows: Array
    columns: Array

    def infer(self, *inputs: Tensor) -> list[TensorType]:
        (x,) = inputs
        return [TensorType((x.shape[0], len(self.rows), len(self.columns), x.shape[3]), x.dtype)]
