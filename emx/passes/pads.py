"""A Pad before a convolution or a pool becomes that operation's own padding. One that mirrors picks pixels."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from emx.ir.compute import AveragePool, Conv, MaxPool, split_at
from emx.ir.elementwise import Dequantize, Map
from emx.ir.graph import Graph, Node, Op, Origin, Tensor
from emx.ir.movement import Gather, Pad, SelectPixels, Transpose, View
from emx.ir.quantized import QuantizedAveragePool, QuantizedConv
from emx.ir.types import lowest
from emx.ir.window import Axis
from emx.passes.rewrite import Made, Rewriter, made_by, rewrite

_MAX_PICKED_ROWS = 512  # each costs two entries of a table


class _Padded(NamedTuple):
    inner: Tensor
    margins: list[tuple[int, int]]
    value: float
    origins: tuple[Origin, ...]


def _padding_of(b: Rewriter, x: Tensor, depth: int = 0) -> _Padded | None:
    """Looks through changes of layout, and repeats them on the unpadded tensor."""
    if (pad := made_by(x, Pad)) and pad.inputs[1].is_constant:
        margins = list(zip(pad.op.before, pad.op.after, strict=True))
        return _Padded(pad.inputs[0], margins, pad.inputs[1].value.item(), pad.origins)
    node = x.producer
    if not node or not isinstance(node.op, Transpose | View | Dequantize) or depth > 4 or b.is_shared(x):
        return None
    if not (found := _padding_of(b, node.input, depth + 1)):
        return None
    with b.attributed_to(node.origins):
        if isinstance(node.op, Dequantize):
            scale, zero_point = node.op.quantization
            return found._replace(inner=b.emit(node.op, found.inner), value=scale * (found.value - zero_point))
        if isinstance(node.op, Transpose):
            margins = [found.margins[axis] for axis in node.op.perm]
            return found._replace(inner=b.transpose(found.inner, node.op.perm), margins=margins)
        if [size for size in x.shape if size > 1] != [size for size in node.input.shape if size > 1]:
            return None
        real = iter(margin for margin, size in zip(found.margins, node.input.shape, strict=True) if size > 1)
        margins = [next(real) if size > 1 else (0, 0) for size in x.shape]
        shape = [size - sum(margin) for size, margin in zip(x.shape, margins, strict=True)]
        return found._replace(inner=b.reshape(found.inner, shape), margins=margins)


def _widened(window: tuple[Axis, ...], margins: list[tuple[int, int]]) -> tuple[Axis, ...]:
    return tuple(
        replace(
            axis, size=axis.size - before - after, pad_before=axis.pad_before + before, pad_after=axis.pad_after + after
        )
        for axis, (before, after) in zip(window, margins[1:-1], strict=True)
    )


def _least(x: Tensor) -> float:
    """No element is smaller; after a Relu, that is 0."""
    while x.producer and isinstance(x.producer.op, Transpose | View):
        x = x.producer.input
    clamp = made_by(x, Map)
    bounds = (
        [z.value.min().item() for z in clamp.inputs if z.is_constant] if clamp and clamp.op.function == "max" else []
    )
    return max(bounds, default=lowest(x.dtype))


def _with_padding(op: Op, padded: _Padded) -> Op | None:
    if isinstance(op, Conv | QuantizedConv):
        rows, columns = _widened((op.rows, op.columns), padded.margins)
        zero: int | None = op.input_zero_point if isinstance(op, QuantizedConv) else 0
        return replace(op, rows=rows, columns=columns) if padded.value == zero else None
    assert isinstance(op, MaxPool | AveragePool | QuantizedAveragePool)
    window = _widened(op.window, padded.margins)
    if isinstance(op, MaxPool):
        touches_input = all(axis.cell_counts(with_padding=False).all() for axis in window)
        return replace(op, window=window) if touches_input and padded.value <= _least(padded.inner) else None
    if not op.count_padding and any(axis.pad_before or axis.pad_after for axis in op.window):
        return None
    # Without a factor, the int8 pool rounds in another way than it would with counted padding.
    zero = (op.input_zero_point if op.factor else None) if isinstance(op, QuantizedAveragePool) else 0
    return replace(op, window=window, count_padding=True) if padded.value == zero else None


def _rule(b: Rewriter, node: Node, inputs: list[Tensor]) -> Tensor | None:
    if not isinstance(node.op, Conv | QuantizedConv | MaxPool | AveragePool | QuantizedAveragePool):
        return None
    padded = _padding_of(b, inputs[0])
    if not padded or any(padded.margins[0] + padded.margins[-1]) or not (op := _with_padding(node.op, padded)):
        return None
    with b.attributed_to(node.origins, padded.origins):
        return b.emit(op, padded.inner, *inputs[1:])


def fold_pads(graph: Graph) -> Graph:
    return rewrite(graph, _rule)


def _picking_rule(b: Rewriter, node: Node, inputs: list[Tensor]) -> Tensor | None:
    if not isinstance(node.op, Gather) or not inputs[1].is_constant:
        return None
    x, indices, axis = inputs[0], inputs[1].value, node.op.axis
    outer, length, inner = split_at(x.shape, axis)
    rows = len(indices) if outer == 1 else outer
    if len(indices) <= length or rows > _MAX_PICKED_ROWS or x.size == length:
        return None
    if outer == 1:
        y = b.emit(SelectPixels(indices, np.zeros(1, np.int32)), b.reshape(x, (1, length, 1, inner)))
    elif earlier := _picked_rows(b, x, outer):
        y = b.emit(SelectPixels(earlier.op.rows, indices), b.reshape(earlier.inputs[0], (1, -1, length, inner)))
    else:
        y = b.emit(SelectPixels(np.arange(outer), indices), b.reshape(x, (1, outer, length, inner)))
    return b.reshape(y, node.output.shape)


def _picked_rows(b: Rewriter, x: Tensor, rows: int) -> Made[SelectPixels] | None:
    """The step that gave `x` by picking that many whole rows, if nothing else needs it."""
    view = made_by(x, View)
    source = view.inputs[0] if view else x
    made = made_by(source, SelectPixels)
    is_free = not b.is_shared(x) and not b.is_shared(source)
    return made if made and is_free and source.shape[:3] == (1, rows, 1) and made.inputs[0].shape[2] == 1 else None


def gathers_to_pixels(graph: Graph) -> Graph:
    """Padding that mirrors, repeats or wraps is a Gather for each axis. Picked as pixels, it is one step, by rows."""
    return rewrite(graph, _picking_rule)
