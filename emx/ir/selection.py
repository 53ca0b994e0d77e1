"""Primitives that choose or place elements by their values or by index."""

from dataclasses import dataclass
from typing import Literal

from emx.ir.graph import Op, Tensor, TensorType
from emx.ir.types import BOOL, FLOAT32, INT32, require

ScatterKind = Literal["none", "add", "mul", "max", "min"]


@dataclass(frozen=True, eq=False)
class Scatter(Op):
    """Inputs: a table `[N, C]`, int32 rows `[K]`, and updates `[K, C]`, which are combined into those rows in order.

    A row outside `0..N` fails the run.
    """

    kind: ScatterKind

    def infer(self, *inputs: Tensor) -> list[TensorType]:
        table, rows, updates = inputs
        fits = rows.dtype == INT32 and updates.type == ((rows.size, table.shape[1]), table.dtype)
        require(fits, f"cannot write {updates} into {table}")
        require(self.kind == "none" or table.dtype != BOOL, f"{self.kind} needs numbers, not bool")
        return [table.type]


@dataclass(frozen=True, eq=False)
class TopK(Op):
    """The `k` extremes along the middle axis of `[A, N, B]`, in order, and their int32 positions.

    Equal values keep their order, and NaN counts as the largest.
    """

    k: int
    largest: bool

    def infer(self, *inputs: Tensor) -> list[TensorType]:
        (x,) = inputs
        outer, size, inner = x.shape
        require(0 <= self.k <= size, f"cannot take {self.k} of {size} elements")
        return [TensorType((outer, self.k, inner), x.dtype), TensorType((outer, self.k, inner), INT32)]


@dataclass(frozen=True, eq=False)
class TruePositions(Op):
    """From bools `[N]`: the int32 positions of the true ones followed by zeros `[N]`, and their count."""

    def infer(self, *inputs: Tensor) -> list[TensorType]:
        (mask,) = inputs
        require(mask.dtype == BOOL and mask.rank == 1, f"the condition is {mask}; needs a list of bools")
        return [TensorType(mask.shape, INT32), TensorType((), INT32)]


@dataclass(frozen=True, eq=False)
class SuppressBoxes(Op):
    """Non-maximum suppression, keeping at most `limit` boxes for each image and class.

    Inputs: boxes `[B, N, 4]` as two opposite corners, scores `[B, C, N]`, the overlap (intersection over union) above
    which a box is dropped, and the score that a box must exceed.
    Outputs: int32 rows of (image, class, box), followed by zeros, and their count.
    """

    limit: int

    def infer(self, *inputs: Tensor) -> list[TensorType]:
        boxes, scores, overlap, floor = inputs
        require(all(x.dtype == FLOAT32 for x in inputs) and overlap.size == floor.size == 1, "needs float thresholds")
        require(scores.rank == 3 and boxes.shape == (*scores.shape[::2], 4), f"{boxes} boxes do not fit {scores}")
        return [TensorType((scores.shape[0] * scores.shape[1] * self.limit, 3), INT32), TensorType((), INT32)]
