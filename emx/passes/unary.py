"""A float function of one int8 tensor has only 256 arguments, so it is evaluated at compile time."""

import numpy as np

from emx.builder import Builder
from emx.ir.elementwise import Dequantize, Map, Quantize, Table
from emx.ir.graph import Node, Origin, Tensor
from emx.ir.types import INT8, INT32, Array
from emx.passes.int8_forms import Goal
from emx.reference.run import apply

ALL_CODES = np.arange(-128, 128, dtype=np.int8)
_MAX_CHAIN = 64
_MAX_CHANNELS = 1 << 14
_MIN_FRACTION_BITS = 11  # rounding a slope then costs under 0.1 code


def _chain(y: Tensor) -> list[Node] | None:
    """A Dequantize, then the maps from it to `y`, if they read nothing else but constants."""
    ordered: dict[Node, None] = {}

    def visit(x: Tensor, depth: int) -> bool:
        node = x.producer
        if x.is_constant or node in ordered:
            return True
        if node is None or x.shape != y.shape or max(depth, len(ordered)) > _MAX_CHAIN:
            return False
        if isinstance(node.op, Dequantize):
            known = not ordered
        else:
            known = isinstance(node.op, Map) and not node.op.can_fail and all(visit(z, depth + 1) for z in node.inputs)
        ordered[node] = None
        return known

    return list(ordered) if visit(y, 0) else None


def tabulate(b: Builder, y: Tensor, goal: Goal) -> Tensor | None:
    """The codes of `y`: by one table, or in integers when constants make the function differ by channel."""
    if not (nodes := _chain(y)):
        return None
    channels = np.broadcast_shapes((1,) * y.rank, *(x.shape for node in nodes for x in node.inputs if x.is_constant))
    if np.prod(channels) > _MAX_CHANNELS:
        return None
    source = nodes[0]
    values = {source.input: ALL_CODES.reshape(-1, *[1] * y.rank)}
    for node in nodes:
        values[node.output] = apply(node.op, [x.value if x.is_constant else values[x] for x in node.inputs])[0]
    origins: list[Origin] = [origin for node in nodes[1:] for origin in node.origins]
    with b.attributed_to(origins, b.origins if not origins else ()):
        if values[y].size == len(ALL_CODES):
            codes = np.clip(
                apply(Quantize(goal.quantization), [values[y].ravel()])[0], goal.output.low, goal.output.high
            )
            return source.input if (codes == ALL_CODES).all() else b.emit(Table(codes.astype(np.int8)), source.input)
        assert isinstance(source.op, Dequantize)
        return _two_slopes(
            b, source.input, source.op.quantization.zero_point, values[y].astype(np.float64) / goal.scale, goal
        )


def _two_slopes(b: Builder, x: Tensor, zero_point: int, steps: Array, goal: Goal) -> Tensor | None:
    """For PRelu and for a scale or shift by channel: a line on each side of zero, in fixed point."""
    if not np.isfinite(steps).all():
        return None
    levels = (ALL_CODES.astype(np.int32) - zero_point).reshape(-1, *[1] * x.rank)
    offset = steps[zero_point + 128]
    below, above = (offset - steps[0]) / max(zero_point + 128, 1), (steps[-1] - offset) / max(127 - zero_point, 1)
    bits = min(29 - int(np.frexp(np.abs(steps).max() + 256)[1]), 22)
    if bits < _MIN_FRACTION_BITS or np.abs(offset + levels * np.where(levels < 0, below, above) - steps).max() > 0.1:
        return None
    below, above, offset = (np.rint(part * 2**bits) for part in (below, above, offset + goal.output.zero_point + 0.5))
    level = b.sub(b.cast(x, INT32), zero_point)
    slope = b.constant(above, INT32)
    if np.abs(below - above).max() * 256 > 0.05 * 2**bits:
        slope = b.where(b.less(level, 0), b.constant(below, INT32), slope)
    rounded = b.apply("shift_right", b.add(b.mul(level, slope), b.constant(offset, INT32)), bits)
    return b.cast(b.clip(rounded, goal.output.low, goal.output.high), INT8)
